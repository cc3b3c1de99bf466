// The library as an external delegate of LiteRT, which takes over the nodes of its ops.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

#include "attrs.h"
#include "tf_build_ext/core/call.h"
#include "tf_build_ext/core/register.h"
#include "tf_build_ext/core/report.h"

TFOP_BEGIN_DETAIL
namespace litert {

// Returns why LiteRT can never run an op, or nothing if it can.
TFOP_COLD inline std::string LiteRtObstacle(const Op& op, const Kernel&) {
  // The converter reorders and merges calls, and turns a variable into a constant.
  if (op.variables) return "it updates a variable";
  if (op.stateful) return "it is stateful";
  for (const Argument& argument : op.arguments) {
    if (argument.dtype == DType::kString) return Concat({argument.name, " holds strings"});
  }
  for (const AttrDef& attr : op.attrs) {
    if (!IsConverted(attr)) return Concat({"the converter drops its attr ", attr.name});
  }
  for (const Kernel* other = op.kernels; other; other = other->next) {
    if (!other->on_gpu) return {};
  }
  return "it has no CPU kernel";
}

[[noreturn]] TFOP_COLD inline void CannotRun(const std::string& why) {
  Fail(Code::kUnimplemented, {"LiteRT cannot run it, because ", why, "."});
}

// What is kept for a node that the delegate has taken.
struct Step {
  TFOP_COLD ~Step() { delete bound; }

  const Op* op;
  BoundKernel* bound = nullptr;
  std::string error;  // why there is none
  Span<int> tensors;  // the index of each input and output, or kNone for an output that is unused
  Arena arena;
};

class StepCall final : public Call {
 public:
  TFOP_COLD StepCall(Context& context, const Step& step)
      : Call(*step.bound, kOnCpu), context_(context), step_(step) {
    for (TensorOrAttr& tensor : tensors) {
      if (tensor.dtype == DType::kString) CannotRun(Concat({NameOf(op, tensor), " holds strings"}));
      const Tensor* given = Find(tensor);
      if (given && DTypeOf(given->type) != tensor.dtype) {
        Invalid({NameOf(op, tensor), " should have the dtype ", InfoOf(tensor.dtype).name, "."});
      }
    }
    for (TensorOrAttr& input : Inputs()) {
      const Tensor& given = *Find(input);
      int64_t* dims = arena.Uninitialized<int64_t>(input.rank = given.dims->count);
      for (int axis = 0; axis < input.rank; ++axis) dims[axis] = given.dims->begin()[axis];
      input.dims = dims;
      input.size = CountElements(input);
      input.data = given.data;
    }
  }

  TFOP_COLD void Prepare() {
    InferShapes(/*is_static=*/false);
    for (TensorOrAttr& output : Outputs()) {
      Tensor* tensor = Find(output);
      if (!tensor) continue;
      if (!step_.bound->kernel->function.parameters[output.place.argument].dynamic) {
        output.size = CountElements(output);
        Resize(*tensor, output);
      } else if (tensor->memory != kDynamicMemory) {
        tensor->memory = kDynamicMemory;
        tensor->data = nullptr;
      }
    }
  }

  TFOP_COLD void Execute() {
    for (const TensorOrAttr& input : Inputs()) DataOf(*Find(input), input);
    Run();
  }

  TFOP_COLD ThreadPool Threads() override {
    return OwnThreads::Pool(context_.threads > 0 ? context_.threads : 1);
  }

 private:
  TFOP_COLD Tensor* Find(const TensorOrAttr& tensor) const {
    const int index = step_.tensors[static_cast<int>(&tensor - tensors.data)];
    return index == kNone ? nullptr : context_.tensors + index;
  }

  TFOP_COLD void* DataOf(const Tensor& given, const TensorOrAttr& tensor) const {
    if (tensor.size == 0 || (given.data && given.bytes == ByteSize(tensor))) return given.data;
    Fail(Code::kInternal, {"LiteRT holds ", NameOf(op, tensor), " in a form that is not dense."});
  }

  TFOP_COLD void Resize(Tensor& tensor, const TensorOrAttr& output) const {
    bool fits = true;
    for (int axis = 0; axis < output.rank; ++axis) fits &= output.dims[axis] <= INT32_MAX;
    int* list = fits ? static_cast<int*>(std::malloc(sizeof(int) * (1 + output.rank))) : nullptr;
    for (int i = 0; list && i <= output.rank; ++i) {
      list[i] = i ? static_cast<int>(output.dims[i - 1]) : output.rank;
    }
    if (list && context_.resize(&context_, &tensor, reinterpret_cast<Ints*>(list)) == kOk) return;
    Fail(Code::kResourceExhausted, {"LiteRT cannot give ", NameOf(op, output), " the shape ",
                                    ShapeText(output.dims, output.rank), "."});
  }

  TFOP_COLD void* NewOutput(const TensorOrAttr& output, const TensorOrAttr*) override {
    Tensor* tensor = Find(output);
    if (!tensor) return NewTemporary(output);
    if (tensor->memory == kDynamicMemory) Resize(*tensor, output);
    return DataOf(*tensor, output);
  }
  TFOP_COLD void* NewTemporary(const TensorOrAttr& x) override { return host_memory.Allocate(x); }
  TFOP_COLD CUstream_st* FindStream() override { return nullptr; }

  Context& context_;
  const Step& step_;
};

// The delegate's own node has its tensors sorted and without repeats, so this reads the original.
TFOP_COLD inline void Bind(Step& step, const Context& context, const Node& node, const Ints& used) {
  const Op& op = *step.op;
  if (const std::string why = FindObstacle(op, LiteRtObstacle); !why.empty()) CannotRun(why);
  const int inputs = node.inputs->count;
  const Span<DType> dtypes = step.arena.New<DType>(inputs);
  step.tensors = step.arena.New<int>(inputs + node.outputs->count);
  for (int i = 0; i < inputs; ++i) {
    dtypes[i] = DTypeOf(context.tensors[step.tensors[i] = node.inputs->begin()[i]].type);
  }
  // LiteRT gives no memory to an output that nothing reads, such as a saved value.
  for (int i = inputs; i < step.tensors.size; ++i) {
    step.tensors[i] = kNone;
    for (const int index : used) {
      if (index == node.outputs->begin()[i - inputs]) step.tensors[i] = index;
    }
  }
  const std::string_view attrs = {node.options, static_cast<size_t>(node.options_size)};
  step.bound = new BoundKernel(op, {ReadAttrs, attrs, {dtypes.data, inputs}}, /*on_gpu=*/false);
  const detail::Node& bound = step.bound->node;
  if (bound.starts[op.inputs] != inputs || bound.tensors.size != step.tensors.size) {
    Invalid({"The node has other tensors than this build of the op. Convert the model again."});
  }
}

TFOP_COLD inline void* NewStep(Context* context, const char* buffer, size_t) {
  const Partition& partition = *reinterpret_cast<const Partition*>(buffer);
  Node* node;
  Registration* original;
  context->get_node(context, *partition.nodes->begin(), &node, &original);
  Step* step = new Step;
  step->op = TheRegistry().Find(original->custom_name);
  try {
    Bind(*step, *context, *node, *partition.outputs);
  } catch (...) {  // This function cannot fail, so the next one does.
    step->error = Report(step->op->name.data()).text;
  }
  return step;
}

template <void (StepCall::*kAction)()>
TFOP_COLD int RunStep(Context* context, Node* node) {
  const Step& step = *static_cast<const Step*>(node->user_data);
  try {
    if (step.error.empty()) return (StepCall(*context, step).*kAction)(), kOk;
    context->report(context, "%s", step.error.c_str());
  } catch (...) {
    context->report(context, "%s", Report(step.op->name.data()).text);
  }
  return kError;
}

// Returns whether LiteRT's structs are as expected. `taken` gets an int for each node of our ops.
TFOP_COLD inline bool FindNodes(Context& context, std::string& taken) {
  Ints* plan = nullptr;
  if (!HasKnownFields(context) || !HasKnownTensors(context)) return false;
  if (context.get_plan(&context, &plan) != kOk || !IsList(plan, INT32_MAX)) return false;
  for (const int index : *plan) {
    Node* node = nullptr;
    Registration* original = nullptr;
    context.get_node(&context, index, &node, &original);
    if (!IsReadable(node) || !IsReadable(original)) return false;
    if (original->builtin_code != kCustomOp || !original->custom_name) continue;
    if (!IsReadable(original->custom_name)) return false;
    const Op* op = TheRegistry().Find(original->custom_name);
    if (!op || !op->valid) continue;
    if (!HasKnownFields(*node, context)) return false;
    taken.append(reinterpret_cast<const char*>(&index), sizeof index);
  }
  return true;
}

// LiteRT calls this for each subgraph, such as the body of a loop.
TFOP_COLD inline int TakeNodes(Context* context, Delegate* delegate) {
  std::string taken;
  if (!FindNodes(*context, taken)) {
    std::fputs(
        "This LiteRT's structs are not those that the op library knows. Rebuild it with a later "
        "tf-build-ext, or install an earlier LiteRT.\n",
        stderr);
    return kError;
  }
  Registration steps = {};
  steps.init = NewStep;
  steps.free = [](Context*, void* step) { delete static_cast<Step*>(step); };
  steps.prepare = RunStep<&StepCall::Prepare>;
  steps.invoke = RunStep<&StepCall::Execute>;
  steps.custom_name = "tf-build-ext";
  // Given several nodes, LiteRT would merge neighbours, and not allocate the tensors between them.
  for (size_t i = 0; i < taken.size(); i += sizeof(int)) {
    int one[2] = {1};
    std::memcpy(one + 1, &taken[i], sizeof(int));
    if (context->replace_nodes(context, steps, reinterpret_cast<Ints*>(one), delegate) != kOk) {
      return kError;
    }
  }
  return kOk;
}

}  // namespace litert
TFOP_END_DETAIL

TFOP_EXPORT TFOP_COLD inline void* tflite_plugin_create_delegate(const char* const*,
                                                                 const char* const*, size_t,
                                                                 void (*)(const char*)) {
  using namespace tfop::detail::litert;
  return new (std::nothrow) Delegate{nullptr, TakeNodes, {}, kAllowsDynamicTensors, {}};
}

TFOP_EXPORT TFOP_COLD inline void tflite_plugin_destroy_delegate(void* delegate) {
  delete static_cast<tfop::detail::litert::Delegate*>(delegate);
}

TFOP_BEGIN_DETAIL

TFOP_COLD inline void AddLiteRtRuntime() {
  TheRegistry().Export(tflite_plugin_create_delegate);
  TheRegistry().Export(tflite_plugin_destroy_delegate);
  AddRuntime({"litert", litert::LiteRtObstacle, nullptr, nullptr, nullptr});
}

TFOP_END_DETAIL
