// Adding StableHLO to the computation that TensorFlow is compiling, by running the kernel of its
// own op XlaCallModule in the context of ours.
//
// The C API cannot make a kernel, so this calls C++ functions that TensorFlow exports and does
// not promise. Their mangled names fix their parameters.
#pragma once

#include <cstdio>
#include <string>

#include "c_api.h"
#include "frame.h"
#include "symbols.h"

TFOP_BEGIN_DETAIL

namespace c {

struct Graph;
struct ImportGraphDefOptions;
struct Operation;

// These are not in libtensorflow_framework, and only XLA needs them.
// clang-format off
#define TFOP_GRAPH_API(X)                                                                          \
  X(NewGraph, Graph*())                                                                            \
  X(DeleteGraph, void(Graph*))                                                                     \
  X(NewImportGraphDefOptions, ImportGraphDefOptions*())                                            \
  X(DeleteImportGraphDefOptions, void(ImportGraphDefOptions*))                                     \
  X(GraphImportGraphDef, void(Graph*, const Buffer*, const ImportGraphDefOptions*, Status*))       \
  X(GraphOperationByName, Operation*(Graph*, const char*))
// clang-format on

struct GraphApi {
#define TFOP_DECLARE(name, signature) Pointer<signature> name;
  TFOP_GRAPH_API(TFOP_DECLARE)
#undef TFOP_DECLARE
};

}  // namespace c

// These write one field of a protobuf message.
TFOP_COLD inline std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes += static_cast<char>(value);
}
TFOP_COLD inline std::string IntegerField(unsigned number, int64_t value) {
  return Concat({Varint(number << 3), Varint(static_cast<uint64_t>(value))});
}
TFOP_COLD inline std::string BytesField(unsigned number, Pieces pieces) {
  const std::string bytes = Concat(pieces);
  return Concat({Varint(number << 3 | Fields::kBytes), Varint(bytes.size()), bytes});
}

// Returns an entry of a NodeDef's attrs.
TFOP_COLD inline std::string AttrField(std::string_view name, std::string_view value) {
  return BytesField(5, {BytesField(1, {name}), BytesField(2, {value})});
}

class CallModule {
 public:
  // Returns whether this TensorFlow has all the functions.
  TFOP_COLD bool Find() {
    bool found = true;
#define TFOP_FIND(name, signature) found &= Set(api_.name, FindSymbol("TF_" #name));
    TFOP_GRAPH_API(TFOP_FIND)
#undef TFOP_FIND
    return found && Set(def_of_, FindSymbol("_ZNK10tensorflow4Node3defEv")) &&
           (Set(name_of_, FindSymbol("_ZNK10tensorflow4Node4nameB5cxx11Ev")) ||
            Set(name_of_, FindSymbol("_ZNK10tensorflow4Node4nameEv"))) &&
           Set(compute_,
               FindSymbol("_ZN10tensorflow11XlaOpKernel7ComputeEPNS_15OpKernelContextE")) &&
           Set(create_, FindCreateOpKernel());
  }

  // The frame's tensors all have their shapes.
  TFOP_COLD void Run(c::OpKernelContext* context, const Frame& frame, std::string_view module,
                     bool on_gpu, c::Status* status) const {
    const char* device = on_gpu ? "XLA_GPU_JIT" : "XLA_CPU_JIT";
    const std::string graph_def = GraphDef(frame, module, on_gpu ? "CUDA" : "CPU", device);
    const c::Buffer buffer = {graph_def.data(), graph_def.size(), nullptr};
    const c::Owned<c::Graph> graph(api_.NewGraph(), api_.DeleteGraph);
    const c::Owned<c::ImportGraphDefOptions> options(api_.NewImportGraphDefOptions(),
                                                     api_.DeleteImportGraphDefOptions);
    api_.GraphImportGraphDef(graph, &buffer, options, status);
    ThrowIfFailed(status);
    // A DeviceType is a std::string of TensorFlow's C++ library, which may not be ours. The name of
    // a node serves as one. A TF_Operation is a Node, and a TF_Status is an absl::Status.
    const Kernel kernel =
        create_(name_of_(api_.GraphOperationByName(graph, device)), nullptr, nullptr,
                def_of_(api_.GraphOperationByName(graph, "call")), kGraphDefVersion, status);
    ThrowIfFailed(status);
    compute_(kernel.object, context);
    if (frame.Outputs().size > 1) AddBarriers(context, frame);
  }

 private:
  static constexpr int kGraphDefVersion = 1900;  // XlaCallModule does not read it.
  static constexpr int kCallingConvention = 9;

  // A std::unique_ptr<OpKernel>. The vtable's second function is the deleting destructor.
  struct Kernel {
    TFOP_COLD ~Kernel() {
      if (object) (*static_cast<void (***)(void*)>(object))[1](object);
    }
    void* object;
  };

  // XLA tries to compute a size while it compiles, and aborts if that is one of several results of
  // a call. At a barrier it raises an error. It sees the module's own barriers only if the call has
  // one input, so these follow the call. TensorFlow cannot be asked for the members of a list.
  TFOP_COLD static void AddBarriers(c::OpKernelContext* context, const Frame& frame) {
    struct XlaOp {
      int64_t handle;
      void* builder;
    };
    struct Expression {  // the start of an XlaExpression
      int kind;
      DType dtype;
      XlaOp op;
    };
    struct Status {
      TFOP_INLINE ~Status() {}  // With a destructor it is returned in memory, as absl's is.
      uintptr_t representation;
    };
    constexpr int kIsXlaOp = 2;
    Status (*output_named)(c::OpKernelContext*, std::string_view, void** tensor);
    Expression* (*expression_of)(void* tensor);
    XlaOp (*barrier)(XlaOp);
#if defined(_LIBCPP_VERSION)
    const char* const kOutputNamed =
        "_ZN10tensorflow15OpKernelContext14mutable_outputENSt3__117basic_string_viewIcNS1_11char_"
        "traitsIcEEEEPPNS_6TensorE";
#else
    const char* const kOutputNamed =
        "_ZN10tensorflow15OpKernelContext14mutable_outputESt17basic_string_viewIcSt11char_"
        "traitsIcEEPPNS_6TensorE";
#endif
    if (!Set(output_named, FindSymbol(kOutputNamed)) ||
        !Set(
            expression_of,
            FindSymbol("_ZN10tensorflow13XlaExpression24CastExpressionFromTensorERKNS_6TensorE")) ||
        !Set(barrier, FindSymbol("_ZN3xla19OptimizationBarrierENS_5XlaOpE"))) {
      return;
    }
    for (const Value& output : frame.Outputs()) {
      const Argument& argument = frame.op.arguments[output.place.argument];
      void* tensor = nullptr;
      if (!argument.list) output_named(context, argument.name, &tensor);
      Expression* expression = tensor ? expression_of(tensor) : nullptr;
      if (expression && expression->kind == kIsXlaOp && expression->dtype == output.dtype) {
        expression->op = barrier(expression->op);
      }
    }
  }

  template <class Function>
  TFOP_INLINE static bool Set(Function*& function, void* address) {
    return (function = reinterpret_cast<Function*>(address)) != nullptr;
  }

  // The name has absl's namespace, which is the date of that library's release.
  TFOP_COLD static void* FindCreateOpKernel() {
    void* const library = FindLibrary(kTensorFlowFiles[0]);
    for (int date = 20230101; library && date < 20400000; ++date) {
      if (date % 10000 > 1231 || date % 100 > 31) continue;
      char name[160];
      std::snprintf(name, sizeof name,
                    "_ZN10tensorflow14CreateOpKernelEN3tsl10DeviceTypeEPNS_10DeviceBaseEPNS0_"
                    "9AllocatorERKNS_7NodeDefEiPN4absl12lts_%d6StatusE",
                    date);
      if (void* found = SymbolOf(library, name)) return found;
    }
    return nullptr;
  }

  TFOP_COLD static std::string Placeholder(std::string_view name, DType dtype) {
    return BytesField(1, {BytesField(1, {name}), BytesField(2, {"Placeholder"}),
                          AttrField("dtype", IntegerField(6, static_cast<int>(dtype)))});
  }

  TFOP_COLD static std::string GraphDef(const Frame& frame, std::string_view module,
                                        const char* platform, const char* device) {
    std::string graph = Placeholder(device, DType::kFloat32), inputs, types[2], shapes;
    for (const Value& tensor : frame.tensors) {
      const bool is_input = tensor.place.argument < frame.op.inputs;
      types[is_input] += IntegerField(6, static_cast<int>(tensor.dtype));
      if (is_input) {
        const std::string name = Concat({"input", &tensor - frame.tensors.data});
        graph += Placeholder(name, tensor.dtype);
        inputs += BytesField(3, {name});
      } else {
        std::string dims;
        for (int axis = 0; axis < tensor.rank; ++axis) {
          dims += BytesField(2, {IntegerField(1, tensor.dims[axis])});
        }
        shapes += BytesField(7, {dims});
      }
    }
    return graph +=
           BytesField(1, {BytesField(1, {"call"}), BytesField(2, {"XlaCallModule"}), inputs,
                          AttrField("version", IntegerField(3, kCallingConvention)),
                          AttrField("module", BytesField(2, {module})),
                          AttrField("platforms", BytesField(1, {BytesField(2, {platform})})),
                          AttrField("Tin", BytesField(1, {types[true]})),
                          AttrField("Tout", BytesField(1, {types[false]})),
                          AttrField("Sout", BytesField(1, {shapes}))});
  }

  c::GraphApi api_;
  const void* (*def_of_)(const c::Operation*);
  const void* (*name_of_)(const c::Operation*);
  Kernel (*create_)(const void* device_type, void* device, void* allocator, const void* node_def,
                    int graph_def_version, c::Status*);
  void (*compute_)(void* kernel, c::OpKernelContext*);
};

TFOP_END_DETAIL
