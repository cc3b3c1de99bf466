// The kernel through which TensorFlow compiles an op for XLA. It sees the inputs' shapes, infers
// those of the outputs, and emits a custom call for xla_call.h. So a graph holds only the plain op.
#pragma once

#include <cstdio>
#include <string>

#include "call_module.h"
#include "op_kernel.h"
#include "xla_call.h"

TFOP_BEGIN_DETAIL

class Xla {
 public:
  TFOP_COLD static Xla& Get() {
    static Xla* const instance = new Xla;
    return *instance;
  }

  TFOP_COLD void RegisterHandlers(std::string_view name) {
    const std::string target = TargetOf(name);
    for (const std::string_view platform : {"Host", "CUDA"}) {
      if (obstacle) return;
      ffi::Register arguments = {};
      arguments.name = {target.data(), target.size()};
      arguments.platform = {platform.data(), platform.size()};
      arguments.execute = platform == "Host" ? HandleXlaCall<false> : HandleXlaCall<true>;
      if (!api_->Succeeded(api_->register_handler(&arguments))) obstacle = kUnknownTensorFlow;
    }
  }

  TFOP_COLD static std::string TargetOf(std::string_view name) { return Concat({"tfop.", name}); }

  const char* obstacle = nullptr;  // why no op can run under this process's XLA
  CallModule call_module;

 private:
  static constexpr const char* kUnknownTensorFlow =
      "this TensorFlow lacks a function that the op needs for that. Rebuild the op with a later "
      "tf-build-ext";

  TFOP_COLD Xla() {
#if defined(_WIN32)
    obstacle = "TensorFlow for Windows does not export XLA's interface for custom calls. Use WSL";
#else
    int major = 0, minor = 0;
    if (void* version = FindSymbol("TF_Version")) {
      std::sscanf(reinterpret_cast<const char* (*)()>(version)(), "%d.%d", &major, &minor);
    }
    // 2.17 exports the interface, but with other structures, and crashes if it is used.
    if (major == 2 && minor < 18) {
      obstacle = "that needs TensorFlow 2.18 or later. Upgrade it";
      return;
    }
    ffi_counts_threads = !(major == 2 && minor == 18);
    if (void* get_api = FindSymbol("_ZN3xla3ffi12GetXlaFfiApiEv")) {
      api_ = reinterpret_cast<const ffi::Api* (*)()>(get_api)();
    }
    if (!major || !api_ || api_->version.major_version != 0 || !call_module.Find()) {
      obstacle = kUnknownTensorFlow;
      return;
    }
    // XLA refuses versions that are later than its own, and in time drops old ones.
    ffi_minor = api_->version.minor_version;
    if (ffi_minor > ffi::kLatestMinor) ffi_minor = ffi::kLatestMinor;
#endif
  }

  const ffi::Api* api_ = nullptr;
};

// Returns why XLA cannot run a kernel on any TensorFlow, or nothing if it can.
TFOP_COLD inline std::string XlaObstacle(const Op& op, const Kernel& kernel) {
  // XLA would neither keep the order of such calls, nor tell one node's state from another's.
  if (op.stateful) return "it is stateful";
  for (int i = 0; i < op.arguments.size; ++i) {
    const Argument& argument = op.arguments[i];
    const Parameter& parameter = kernel.function.parameters[i];
    if (argument.dtype == DType::kString || parameter.dtype == DType::kString) {
      return Concat({argument.name, " holds strings"});
    }
    if (parameter.dynamic)
      return Concat({"the size of its output ", argument.name, " depends on values"});
  }
  return {};
}

[[noreturn]] TFOP_COLD inline void RefuseXla(const Op& op, std::string_view why, bool is_fixable) {
  // Automatic clustering takes this code to mean that it should run the graph without XLA.
  Fail(Code::kUnimplemented,
       {"XLA cannot run ", op.name, ", because ", why, is_fixable ? ", call" : ". Call",
        " the op outside the compiled function, or pass jit_compile=False."});
}

// Returns the part of a NodeDef that tells instances apart, in a fixed order.
TFOP_COLD inline std::string InstanceKey(const Op& op, std::string_view node_def) {
  std::string key = BytesField(2, {Node::OpName(node_def)});
  for (const Attr& attr : op.attrs) key += AttrField(attr.name, FindAttrValue(node_def, attr.name));
  return key;
}

// The lists that StableHLO needs of the inputs or of the outputs.
struct TensorLists {
  TFOP_COLD TensorLists(Span<Value> tensors, const char* prefix) {
    for (int i = 0; i < tensors.size; ++i) {
      const Value& tensor = tensors[i];
      std::string type = "tensor<", minor_to_major;
      for (int axis = 0; axis < tensor.rank; ++axis) {
        type += Concat({tensor.dims[axis], "x"});
        minor_to_major += Concat({axis ? ", " : "[", tensor.rank - 1 - axis});
      }
      type += Concat({ffi::TypeOf(tensor.dtype).name, ">"});
      const char* comma = i ? ", " : "";
      names += Concat({comma, prefix, i});
      types += Concat({comma, type});
      parameters += Concat({comma, prefix, i, ": ", type});
      layouts += Concat({comma, "dense<", minor_to_major, tensor.rank ? "]" : "", "> : tensor<",
                         tensor.rank, "xindex>"});
    }
  }

  std::string names, types, parameters, layouts;
};

TFOP_COLD inline std::string CustomCallModule(const Frame& frame, std::string_view key) {
  const TensorLists in(frame.Inputs(), "%in"), out(frame.Outputs(), "%out");
  std::string escaped;
  for (const unsigned char byte : key) {
    escaped += Concat({'\\', "0123456789ABCDEF"[byte >> 4], "0123456789ABCDEF"[byte & 15]});
  }
  // CallModule::AddBarriers says what these are for.
  std::string barriers, results;
  for (int i = 0; i < frame.Outputs().size; ++i) {
    const TensorLists one({&frame.Outputs()[i], 1}, "");
    barriers +=
        Concat({"%result", i, " = stablehlo.optimization_barrier %out", i, " : ", one.types, "\n"});
    results += Concat({i ? ", " : "", "%result", i});
  }
  const bool returns = frame.Outputs().size > 0;
  // clang-format off
  return Concat({
      "func.func @main(", in.parameters, ") -> (", out.types, ") {\n",
      out.names, returns ? " = " : "", "\"stablehlo.custom_call\"(", in.names, ") {"
      "call_target_name = \"", Xla::TargetOf(Node::OpName(key)), "\", "
      "api_version = 4 : i32, backend_config = {node = \"", escaped, "\"}, "
      "operand_layouts = [", in.layouts, "], result_layouts = [", out.layouts, "]"
      "} : (", in.types, ") -> (", out.types, ")\n",
      barriers,
      "return ", results, returns ? " : " : "", out.types, "\n}"});
  // clang-format on
}

struct XlaKernel {
  TFOP_COLD void Compile(c::OpKernelContext* context, c::Status* status) const {
    const c::Owned<Instance> instance(NewXlaInstance(node_def, on_gpu),
                                      [](Instance* made) { delete made; });
    const Instance& chosen = *static_cast<Instance*>(instance);
    const Op& op = chosen.node.op;
    const std::string obstacle = XlaObstacle(op, *chosen.kernel);
    if (!obstacle.empty()) RefuseXla(op, obstacle, /*is_fixable=*/false);
    if (Xla::Get().obstacle) RefuseXla(op, Xla::Get().obstacle, /*is_fixable=*/true);
    Frame frame(chosen.node);
    for (Value& tensor : frame.tensors) {
      if (!ffi::TypeOf(tensor.dtype).code) {
        RefuseXla(op, Concat({NameOf(op, tensor), " holds strings"}), /*is_fixable=*/false);
      }
    }
    for (Value& input : frame.Inputs()) ReadInput(context, frame, input, status);
    frame.InferShapes(/*is_static=*/false);
    for (const Value& output : frame.Outputs()) CountElements(output);
    const std::string module = CustomCallModule(frame, InstanceKey(op, node_def));
    Xla::Get().call_module.Run(context, frame, module, on_gpu, status);
  }

  std::string node_def;
  bool on_gpu;
};

template <bool kOnGpu>
TFOP_COLD void* CreateXlaKernel(c::OpKernelConstruction* construction) {
  return CreateKernel(construction, [](std::string_view node_def) -> void* {
    return new XlaKernel{std::string(node_def), kOnGpu};
  });
}

TFOP_COLD inline void RegisterXlaKernels(const char* name) {
  const auto compile = [](void* kernel, c::OpKernelContext* context) TFOP_COLD {
    const c::Owned<c::Status> status(c::api.NewStatus(), c::api.DeleteStatus);
    try {
      static_cast<const XlaKernel*>(kernel)->Compile(context, status);
    } catch (...) {
      c::api.OpKernelContext_Failure(context, WithCurrentFailure(status));
    }
  };
  const auto destroy = [](void* kernel) { delete static_cast<XlaKernel*>(kernel); };
  // They are registered even where XLA cannot run the op, so that they can say why.
  Xla::Get().RegisterHandlers(name);
  const c::Owned<c::Status> status(c::api.NewStatus(), c::api.DeleteStatus);
  for (const bool on_gpu : {false, true}) {
    c::KernelBuilder* builder = c::api.NewKernelBuilder(
        name, on_gpu ? "XLA_GPU_JIT" : "XLA_CPU_JIT",
        on_gpu ? CreateXlaKernel<true> : CreateXlaKernel<false>, compile, destroy);
    c::api.RegisterKernelBuilder(name, builder, status);
    ThrowIfFailed(status);
  }
}

TFOP_END_DETAIL
