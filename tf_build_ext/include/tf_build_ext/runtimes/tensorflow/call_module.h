// Adding StableHLO to the computation that TensorFlow is compiling, by running the kernel of its
// own op XlaCallModule in the context of ours.
// The C API cannot make a kernel, so that takes unpromised functions.
#pragma once

#include <string>

#include "c_api.h"
#include "node_def.h"
#include "tf_build_ext/core/shape_context.h"
#include "unpromised.h"

TFOP_BEGIN_DETAIL

namespace tf {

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
  X(GraphOperationByName, Operation*(Graph*, const char*))                                         \
  X(GetMutableOutput, Tensor*(OpKernelContext*, int, Status*))
// clang-format on

struct GraphApi {
#define TFOP_DECLARE(name, signature) Pointer<signature> name;
  TFOP_GRAPH_API(TFOP_DECLARE)
#undef TFOP_DECLARE
};

}  // namespace tf

// Returns what the custom call returns: the outputs, and then the variables.
TFOP_COLD inline Span<TensorOrAttr> ResultsOf(ShapeContext& call) {
  Span<TensorOrAttr> results = {call.arena.Uninitialized<TensorOrAttr>(call.tensors.size), 0};
  for (const TensorOrAttr& output : call.Outputs()) results[results.size++] = output;
  for (const TensorOrAttr& input : call.Inputs()) {
    if (call.IsVariable(input)) results[results.size++] = input;
  }
  return results;
}

class CallModule {
 public:
  // Returns whether this TensorFlow has all the functions.
  TFOP_COLD bool Load() {
    bool found = true;
#define TFOP_FIND(name, signature) found &= Find(api_.name, "TF_" #name);
    TFOP_GRAPH_API(TFOP_FIND)
#undef TFOP_FIND
    return found && functions.Load();
  }

  // The context's tensors all have their shapes.
  TFOP_COLD void Run(tf::OpKernelContext* context, ShapeContext& call, std::string_view module,
                     bool on_gpu, tf::Status* status) const {
    const char* device = on_gpu ? "XLA_GPU_JIT" : "XLA_CPU_JIT";
    const std::string graph_def = GraphDef(call, module, on_gpu ? "CUDA" : "CPU", device);
    const tf::Buffer buffer = {graph_def.data(), graph_def.size(), nullptr};
    const tf::Owned<tf::Graph> graph(api_.NewGraph(), api_.DeleteGraph);
    const tf::Owned<tf::ImportGraphDefOptions> options(api_.NewImportGraphDefOptions(),
                                                       api_.DeleteImportGraphDefOptions);
    api_.GraphImportGraphDef(graph, &buffer, options, status);
    ThrowIfFailed(status);
    // A DeviceType is a std::string of TensorFlow's C++ library, which may not be ours. The name of
    // a node serves as one.
    const unpromised::OwnedOpKernel kernel = functions.create(
        functions.name_of(api_.GraphOperationByName(graph, device)), nullptr, nullptr,
        functions.def_of(api_.GraphOperationByName(graph, "call")), kGraphDefVersion, status);
    ThrowIfFailed(status);
    functions.compute(kernel.object, context);
    if (call.Outputs().size + call.op.variables > 1) AddBarriers(context, call, status);
  }

  // Returns null if the result is empty, or its expression is not as expected.
  TFOP_COLD unpromised::XlaExpression* ResultOf(tf::OpKernelContext* context, int index,
                                                const TensorOrAttr& result,
                                                tf::Status* status) const {
    // For an empty tensor the C API makes a new one, which has no expression.
    if (CountElements(result) == 0) return nullptr;
    // The output is missing if the call has failed. Only allocating it tells that with no crash.
    const tf::Owned<tf::Tensor> missing(
        tf::api.AllocateOutput(context, index, static_cast<int>(result.dtype), nullptr, 0, 0,
                               status),
        tf::api.DeleteTensor);
    if (missing) Fail(Code::kInternal, {"XLA has not compiled the op's custom call."});
    const tf::Owned<tf::Tensor> output(api_.GetMutableOutput(context, index, status),
                                       tf::api.DeleteTensor);
    ThrowIfFailed(status);
    // While XLA compiles, a tensor's data is its expression.
    auto* made = static_cast<unpromised::XlaExpression*>(tf::api.TensorData(output));
    return made && made->kind == made->kIsXlaOp && made->dtype == result.dtype ? made : nullptr;
  }

  unpromised::ForXla functions = {};

 private:
  static constexpr int kGraphDefVersion = 1900;  // XlaCallModule does not read it.
  static constexpr int kCallingConvention = 9;

  // XLA tries to compute a size while it compiles, and aborts if that is one of several results of
  // a call. At a barrier it raises an error. A barrier inside the module would not be seen.
  TFOP_COLD void AddBarriers(tf::OpKernelContext* context, const ShapeContext& call,
                             tf::Status* status) const {
    for (int i = 0; functions.barrier && i < call.Outputs().size; ++i) {
      if (auto* made = ResultOf(context, i, call.Outputs()[i], status))
        made->op = functions.barrier(made->op);
    }
  }

  TFOP_COLD static std::string Placeholder(std::string_view name, DType dtype) {
    return BytesField(1, {BytesField(1, {name}), BytesField(2, {"Placeholder"}),
                          AttrField("dtype", IntegerField(6, static_cast<int>(dtype)))});
  }

  TFOP_COLD static std::string GraphDef(ShapeContext& call, std::string_view module,
                                        const char* platform, const char* device) {
    std::string graph = Placeholder(device, DType::kFloat32), inputs, types[2], shapes;
    for (const TensorOrAttr& input : call.Inputs()) {
      const std::string name = Concat({"input", &input - call.tensors.data});
      types[true] += IntegerField(6, static_cast<int>(input.dtype));
      graph += Placeholder(name, input.dtype);
      inputs += BytesField(3, {name});
    }
    for (const TensorOrAttr& result : ResultsOf(call)) {
      types[false] += IntegerField(6, static_cast<int>(result.dtype));
      std::string dims;
      for (int axis = 0; axis < result.rank; ++axis)
        dims += BytesField(2, {IntegerField(1, result.dims[axis])});
      shapes += BytesField(7, {dims});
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

  tf::GraphApi api_;
};

TFOP_END_DETAIL
