// The kernel through which TensorFlow compiles an op for XLA. It sees the inputs' shapes, infers
// those of the outputs, and emits a custom call for XLA's adapter. So a graph holds only the plain
// op.
#pragma once

#include <cstdio>
#include <string>

#include "call_module.h"
#include "op_kernel.h"
#include "routes.h"
#include "tf_build_ext/core/json.h"
#include "tf_build_ext/runtimes/xla/adapter.h"
#include "xla_variables.h"

TFOP_BEGIN_DETAIL

inline XlaHost tensorflows_xla;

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
      arguments.execute = XlaHandler<tensorflows_xla>(platform == "CUDA");
      if (!api_->Succeeded(api_->register_handler(&arguments))) obstacle = kUnknownTensorFlow;
    }
  }

  TFOP_COLD static std::string TargetOf(std::string_view name) { return Concat({"tfop.", name}); }

  const char* obstacle = nullptr;  // why no op can run under this process's XLA
  CallModule call_module;

  static constexpr const char* kUnknownTensorFlow =
      "this TensorFlow lacks a function that the op needs for that. Rebuild the op with a later "
      "tf-build-ext";

 private:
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
    if (major && call_module.Load())
      api_ = static_cast<const ffi::Api*>(call_module.functions.ffi_api());
    if (!api_ || api_->version.major_version != 0) {
      // libtensorflow has no libtensorflow_cc, and hides XLA's functions, so no rebuild would help.
      obstacle = FindLibrary(kTensorFlowFiles[1])
                     ? kUnknownTensorFlow
                     : "this build of TensorFlow does not export XLA's interface for custom calls. "
                       "Run the model from Python";
      return;
    }
    // XLA refuses versions that are later than its own, and in time drops old ones.
    const int own = api_->version.minor_version;
    tensorflows_xla = {own < ffi::kLatestMinor ? own : ffi::kLatestMinor,
                       /*counts_threads=*/!(major == 2 && minor == 18), FindOp};
#endif
  }

  const ffi::Api* api_ = nullptr;
};

[[noreturn]] TFOP_COLD inline void RefuseXla(const Op& op, std::string_view why, bool is_fixable) {
  // Automatic clustering takes this code to mean that it should run the graph without XLA.
  Fail(Code::kUnimplemented,
       {"XLA cannot run ", op.name, ", because ", why, is_fixable ? ", call" : ". Call",
        " the op outside the compiled function, or pass jit_compile=False."});
}

// The lists that StableHLO needs of the inputs or of the outputs.
struct TensorLists {
  TFOP_COLD TensorLists(Span<TensorOrAttr> tensors, const char* prefix) {
    for (int i = 0; i < tensors.size; ++i) {
      const TensorOrAttr& tensor = tensors[i];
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

// `name` is the one by which TensorFlow knows the op.
TFOP_COLD inline std::string CustomCallModule(ShapeContext& call, std::string_view name) {
  const TensorLists in(call.Inputs(), "%in"), out(ResultsOf(call), "%out");
  Json attrs;
  for (int i = 0; i < call.op.attrs.size; ++i) {
    attrs.Set(call.op.attrs[i].name, Json::Attr(call.op.attrs[i], call.node.attrs[i]));
  }
  std::string escaped;
  for (const unsigned char byte : attrs.Object()) {
    escaped += Concat({'\\', "0123456789ABCDEF"[byte >> 4], "0123456789ABCDEF"[byte & 15]});
  }
  const bool returns = !out.names.empty(), is_tuple = call.Outputs().size + call.op.variables > 1;
  std::string aliases;
  for (int i = 0, result = call.Outputs().size; i < call.Inputs().size; ++i) {
    if (!call.IsVariable(call.tensors[i])) continue;
    aliases += Concat({aliases.empty() ? "" : ", ",
                       "#stablehlo.output_operand_alias<output_tuple_indices = [",
                       is_tuple ? Concat({result++}) : "", "], operand_index = ", i,
                       ", operand_tuple_indices = []>"});
  }
  // clang-format off
  return Concat({
      "func.func @main(", in.parameters, ") -> (", out.types, ") {\n",
      out.names, returns ? " = " : "", "\"stablehlo.custom_call\"(", in.names, ") {"
      "call_target_name = \"", Xla::TargetOf(name), "\", "
      "api_version = 4 : i32, backend_config = {op = \"", name, "\", attrs = \"", escaped, "\"}, "
      "operand_layouts = [", in.layouts, "], result_layouts = [", out.layouts, "], "
      "output_operand_aliases = [", aliases, "]"
      "} : (", in.types, ") -> (", out.types, ")\n",
      "return ", out.names, returns ? " : " : "", out.types, "\n}"});
  // clang-format on
}

struct XlaKernel {
  TFOP_COLD void Compile(tf::OpKernelContext* context, tf::Status* status) const {
    const Op& op = *FindOp(OpNameIn(node_def));
    const BoundKernel chosen(op, {ReadNodeDef, node_def}, on_gpu);
    const std::string obstacle = XlaObstacle(op, *chosen.kernel);
    if (!obstacle.empty()) RefuseXla(op, obstacle, /*is_fixable=*/false);
    if (Xla::Get().obstacle) RefuseXla(op, Xla::Get().obstacle, /*is_fixable=*/true);
    ShapeContext call(chosen.node);
    for (TensorOrAttr& tensor : call.tensors) {
      if (!ffi::TypeOf(tensor.dtype).code) {
        RefuseXla(op, Concat({NameOf(op, tensor), " holds strings"}), /*is_fixable=*/false);
      }
    }
    XlaVariables variables(context, call, status);
    if (!variables.ReplaceByValues()) RefuseXla(op, Xla::kUnknownTensorFlow, /*is_fixable=*/true);
    for (TensorOrAttr& input : call.Inputs()) {
      if (!call.IsVariable(input)) ReadInput(context, call, input, status);
    }
    call.InferShapes(/*is_static=*/false);
    for (const TensorOrAttr& output : call.Outputs()) CountElements(output);
    const std::string module = CustomCallModule(call, OpNameIn(node_def));
    Xla::Get().call_module.Run(context, call, module, on_gpu, status);
    variables.Assign(Xla::Get().call_module);
  }

  std::string node_def;
  bool on_gpu;
};

template <bool kOnGpu>
TFOP_COLD void* CreateXlaKernel(tf::OpKernelConstruction* construction) {
  return CreateKernel(construction, [](std::string_view node_def) -> void* {
    return new XlaKernel{std::string(node_def), kOnGpu};
  });
}

TFOP_COLD inline void RegisterXlaKernels(const char* name) {
  const auto compile = [](void* kernel, tf::OpKernelContext* context) TFOP_COLD {
    const tf::Owned<tf::Status> status(tf::api.NewStatus(), tf::api.DeleteStatus);
    try {
      static_cast<const XlaKernel*>(kernel)->Compile(context, status);
    } catch (...) {
      tf::api.OpKernelContext_Failure(context, WithCurrentFailure(status));
    }
  };
  const auto destroy = [](void* kernel) { delete static_cast<XlaKernel*>(kernel); };
  // They are registered even where XLA cannot run the op, so that they can say why.
  Xla::Get().RegisterHandlers(name);
  const tf::Owned<tf::Status> status(tf::api.NewStatus(), tf::api.DeleteStatus);
  for (const bool on_gpu : {false, true}) {
    tf::KernelBuilder* builder = tf::api.NewKernelBuilder(
        name, on_gpu ? "XLA_GPU_JIT" : "XLA_CPU_JIT",
        on_gpu ? CreateXlaKernel<true> : CreateXlaKernel<false>, compile, destroy);
    tf::api.RegisterKernelBuilder(name, builder, status);
    ThrowIfFailed(status);
  }
}

TFOP_END_DETAIL
