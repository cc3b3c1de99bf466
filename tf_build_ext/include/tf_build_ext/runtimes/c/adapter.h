// Describing ops, inferring their shapes and running them, for any caller that has plain tensors.
#pragma once

#include <cstdio>

#include "api.h"
#include "forced_loops.h"
#include "tf_build_ext/core/call.h"
#include "tf_build_ext/core/description.h"
#include "tf_build_ext/core/register.h"
#include "tf_build_ext/vectorize.h"

TFOP_BEGIN_DETAIL
namespace c {

constexpr int32_t kCpu = 1, kCuda = 2;

// Returns DLPack's code of a dtype, or kNone.
TFOP_COLD inline int CodeOf(DType dtype) {
  // These are indexed by DType, and "-" is none.
  const char* const kCodes = "-220100-506---4--152--11--";
  const bool is_known = static_cast<unsigned>(dtype) < kDTypeCount && kCodes[int(dtype)] != '-';
  return is_known ? kCodes[int(dtype)] - '0' : kNone;
}

TFOP_COLD inline bool HasDType(const TfopTensor& tensor, DType dtype) {
  return CodeOf(dtype) == tensor.dtype.code && 8 * InfoOf(dtype).bytes == tensor.dtype.bits &&
         tensor.dtype.lanes == 1;
}

TFOP_COLD inline DType DTypeOf(const TfopTensor& tensor) {
  for (int i = 1; i < kDTypeCount; ++i) {
    if (HasDType(tensor, DType(i))) return DType(i);
  }
  Invalid({"There is no dtype of the code ", +tensor.dtype.code, " with ", +tensor.dtype.bits,
           " bits."});
}

// A call's op, attrs and dtypes.
struct Request {
  TFOP_COLD explicit Request(const TfopCall& call)
      : op(TheRegistry().Find(call.op)), attrs(call.attrs ? call.attrs : "{}") {
    if (!op || !op->valid) Fail(Code::kNotFound, {"The library has no valid op of this name."});
    const Span<DType> found = arena.New<DType>(call.input_count);
    for (int i = 0; i < found.size; ++i) found[i] = DTypeOf(call.inputs[i]);
    dtypes = {found.data, found.size};
  }

  TFOP_COLD void ReadShapes(const TfopCall& call, ShapeContext& context) const {
    const Span<TensorOrAttr> inputs = context.Inputs();
    if (inputs.size != dtypes.size)
      Invalid({"It takes ", inputs.size, " tensors, got ", dtypes.size, "."});
    for (int i = 0; i < inputs.size; ++i) {
      if (dtypes[i] != inputs[i].dtype) {
        Invalid({NameOf(*op, inputs[i]), " has the dtype ", InfoOf(dtypes[i]).name,
                 ", but should have ", InfoOf(inputs[i].dtype).name, "."});
      }
      inputs[i].rank = call.inputs[i].ndim;
      inputs[i].dims = call.inputs[i].shape;
    }
  }

  const Op* op;
  const char* attrs;
  Span<const DType> dtypes;
  Arena arena;
};

TFOP_COLD inline void* AskToAllocate(const TfopCall& call, int output, const TensorOrAttr& wanted,
                                     bool on_gpu) {
  const DTypeInfo info = InfoOf(wanted.dtype);
  if (CodeOf(wanted.dtype) == kNone)
    Fail(Code::kUnimplemented, {"No plain tensor holds ", info.name, "."});
  TfopTensor tensor = {};
  tensor.device.device_type = on_gpu ? kCuda : kCpu;
  if (on_gpu && call.input_count) tensor.device.device_id = call.inputs[0].device.device_id;
  tensor.ndim = wanted.rank;
  tensor.dtype = {static_cast<uint8_t>(CodeOf(wanted.dtype)), static_cast<uint8_t>(8 * info.bytes),
                  1};
  tensor.shape = const_cast<int64_t*>(wanted.dims);
  return call.allocate(&call, output, &tensor);
}

class PlainCall final : public Call {
 public:
  TFOP_COLD PlainCall(BoundKernel& bound, const TfopCall& call)
      : Call(bound, call.on_gpu ? kOnGpu : kOnCpu), call_(call) {
    forces_loops = call.loops != nullptr;
  }

  TFOP_COLD void Execute(const Request& request) {
    request.ReadShapes(call_, *this);
    for (int i = 0; i < call_.input_count; ++i) ReadData(call_.inputs[i], tensors[i]);
    Run();
  }

  TFOP_COLD ThreadPool Threads() override {
    return OwnThreads::Pool(call_.threads > 0 ? call_.threads : ProcessorCount());
  }

  TFOP_COLD void ForceLoop(int64_t count, LoopBody body) override {
    loops_.Run(*call_.loops, count, body);
  }

 private:
  TFOP_COLD void ReadData(const TfopTensor& given, TensorOrAttr& input) const {
    input.size = CountElements(input);
    input.data = static_cast<char*>(given.data) + given.byte_offset;
    if (given.device.device_type != (call_.on_gpu ? kCuda : kCpu)) {
      Invalid({NameOf(op, input), " should be on the ", call_.on_gpu ? "GPU." : "CPU."});
    }
    int64_t stride = 1;
    for (int axis = input.rank; given.strides && input.size && axis-- > 0;
         stride *= input.dims[axis]) {
      if (input.dims[axis] == 1 || given.strides[axis] == stride) continue;
      Invalid({NameOf(op, input), " is not in row-major order. Pass a contiguous copy."});
    }
  }

  TFOP_COLD void* Allocate(int output, const TensorOrAttr& tensor, bool on_gpu) const {
    void* data = AskToAllocate(call_, output, tensor, on_gpu);
    if (data || tensor.size == 0) return data;
    Fail(Code::kResourceExhausted,
         {"The caller has no memory for the shape ", ShapeText(tensor.dims, tensor.rank), "."});
  }

  TFOP_COLD CUstream_st* FindStream() override { return static_cast<CUstream_st*>(call_.stream); }
  TFOP_COLD void* NewOutput(const TensorOrAttr& output, const TensorOrAttr*) override {
    const int index = static_cast<int>(&output - Outputs().data);
    if (!call_.outputs) return Allocate(index, output, call_.on_gpu);
    const TfopTensor& given = call_.outputs[index];
    bool fits = given.ndim == output.rank && HasDType(given, output.dtype);
    for (int axis = 0; fits && axis < output.rank; ++axis) {
      fits = given.shape[axis] == output.dims[axis];
    }
    if (!fits) {
      Invalid({NameOf(op, output), " should have the dtype ", InfoOf(output.dtype).name,
               " and the shape ", ShapeText(output.dims, output.rank), "."});
    }
    TensorOrAttr placed = output;
    ReadData(given, placed);
    return placed.data;
  }
  TFOP_COLD void* NewTemporary(const TensorOrAttr& tensor) override {
    return call_.on_gpu ? Allocate(kNone, tensor, /*on_gpu=*/true) : NewOnHost(tensor);
  }

  TFOP_COLD void* NewOnHost(const TensorOrAttr& tensor) override {
    return call_.loops ? Allocate(kNone, tensor, /*on_gpu=*/false) : host_memory.Allocate(tensor);
  }

  const TfopCall& call_;
  ForcedLoops loops_;
};

TFOP_COLD inline int32_t ReportFailure(const TfopCall& call) {
  const Report report(call.op);
  if (call.error) std::snprintf(call.error, call.error_size, "%s", report.text);
  return report.code;
}

}  // namespace c
TFOP_END_DETAIL

TFOP_EXPORT TFOP_COLD inline const char* tfop_describe() {
  static thread_local std::string description;
  return (description = tfop::detail::DescribeLibrary()).c_str();
}

// A size or a rank may be -1, among the inputs and the outputs. No data is read.
TFOP_EXPORT TFOP_COLD inline int32_t tfop_infer(const TfopCall* call) {
  using namespace tfop::detail;
  try {
    const c::Request request(*call);
    const Node node(*request.op, {ReadJsonAttrs, request.attrs, request.dtypes});
    ShapeContext context(node);
    request.ReadShapes(*call, context);
    InferStaticShapes(context);
    for (int i = 0; i < context.Outputs().size; ++i)
      c::AskToAllocate(*call, i, context.Outputs()[i], call->on_gpu);
    return 0;
  } catch (...) {
    return c::ReportFailure(*call);
  }
}

TFOP_EXPORT TFOP_COLD inline int32_t tfop_run(const TfopCall* call) {
  using namespace tfop::detail;
  try {
    const c::Request request(*call);
    auto* stream = static_cast<CUstream_st*>(call->stream);
    const SharedKernel bound(*request.op, request.attrs, request.dtypes, call->on_gpu, stream);
    c::PlainCall(*bound, *call).Execute(request);
    return 0;
  } catch (...) {
    return c::ReportFailure(*call);
  }
}

TFOP_BEGIN_DETAIL

TFOP_COLD inline std::string DescribeC() {
  Json json;
  json.Set("instruction_set", Json::Text(kIsaNames[static_cast<int>(BestIsa())]));
  return json.Object();
}

TFOP_COLD inline void AddCRuntime() {
  TheRegistry().Export(tfop_describe);
  TheRegistry().Export(tfop_infer);
  TheRegistry().Export(tfop_run);
  AddRuntime({"c", StringObstacle, DescribeC, nullptr, nullptr});
}

TFOP_END_DETAIL
