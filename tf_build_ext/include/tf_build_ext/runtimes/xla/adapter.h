// Running a kernel as a custom call of XLA's. The call has two attributes: `attrs`, which is JSON,
// and `op`. After the outputs, it has a result for each variable.
#pragma once

#include <cstdint>
#include <string>

#include "ffi.h"
#include "tf_build_ext/core/call.h"
#include "tf_build_ext/core/register.h"
#include "tf_build_ext/core/report.h"

TFOP_BEGIN_DETAIL

// A process can have several XLAs, of different versions.
struct XlaHost {
  int ffi_minor = ffi::kOldestMinor;
  bool counts_threads = true;
  const Op* (*find_op)(std::string_view name) = nullptr;  // if that differs from the registry's
};

// Returns why no XLA can run a kernel, or nothing if it can.
TFOP_COLD inline std::string XlaObstacle(const Op& op, const Kernel& kernel) {
  // XLA would neither keep the order of such calls, nor tell one node's state from another's.
  if (op.stateful) return "it is stateful";
  std::string why = StringObstacle(op, kernel);
  for (int i = op.inputs; i < op.arguments.size && why.empty(); ++i) {
    if (!kernel.function.parameters[i].dynamic) continue;
    why = Concat({"the size of its output ", op.arguments[i].name, " depends on values"});
  }
  return why;
}

class XlaCall final : public Call {
 public:
  // The stream is null on the CPU.
  TFOP_COLD XlaCall(BoundKernel& bound, const ffi::CallFrame& frame, const XlaHost& host,
                    CUstream_st* stream)
      : Call(bound, stream ? kOnGpu : kOnCpu), frame_(frame), host_(host), stream_(stream) {}

  TFOP_COLD ~XlaCall() {
    for (const Block* block = blocks_; block; block = block->next) {
      ffi::Free arguments = WithContext<ffi::Free>();
      arguments.size = block->size;
      arguments.data = block->data;
      frame_.api->Succeeded(frame_.api->release(&arguments));
    }
  }

  TFOP_COLD void Execute() {
    if (frame_.inputs.size != Inputs().size ||
        frame_.outputs.size != Outputs().size + op.variables) {
      Invalid({"The custom call has the wrong number of tensors."});
    }
    int result = Outputs().size;
    for (TensorOrAttr& input : Inputs()) {
      const ffi::Buffer& buffer = BufferOf(input);
      input.rank = static_cast<int>(buffer.rank);
      input.dims = buffer.dims;
      input.size = CountElements(input);
      input.data = buffer.data;
      if (IsVariable(input) && frame_.outputs.items[result++]->data != input.data && input.size) {
        Invalid({"The variable ", NameOf(op, input), " needs a result that is aliased with it."});
      }
    }
    Run();
  }

  TFOP_COLD ThreadPool Threads() override {
    if (stream_) return OwnThreads::Pool(ProcessorCount());
    int64_t count = 0;
    ffi::CountThreads arguments = WithContext<ffi::CountThreads>();
    arguments.count = &count;
    if (!host_.counts_threads) {
      count = ProcessorCount();
    } else if (!frame_.api->Succeeded(frame_.api->count_threads(&arguments)) || count < 1) {
      return OwnThreads::Pool(ProcessorCount());
    }
    return {static_cast<int>(count), Schedule, this};
  }

 private:
  struct Block {
    void* data;
    size_t size;
    Block* next;
  };

  template <class Arguments>
  TFOP_INLINE Arguments WithContext() const {
    Arguments arguments = {};
    arguments.context = frame_.context;
    return arguments;
  }

  TFOP_COLD static bool Schedule(const ThreadPool& pool, Loop* loop) {
    const XlaCall& call = *static_cast<const XlaCall*>(pool.handle);
    ffi::Schedule arguments = call.WithContext<ffi::Schedule>();
    arguments.task = [](void* data) { static_cast<Loop*>(data)->Help(); };
    arguments.data = loop;
    return call.frame_.api->Succeeded(call.frame_.api->schedule(&arguments));
  }

  TFOP_COLD const ffi::Buffer& BufferOf(const TensorOrAttr& tensor) const {
    const int index = static_cast<int>(&tensor - tensors.data), inputs = Inputs().size;
    const ffi::Buffer& buffer =
        *(index < inputs ? frame_.inputs.items[index] : frame_.outputs.items[index - inputs]);
    if (buffer.dtype != ffi::TypeOf(tensor.dtype).code) {
      Invalid(
          {"The custom call's ", NameOf(op, tensor), " is not ", InfoOf(tensor.dtype).name, "."});
    }
    return buffer;
  }

  TFOP_COLD CUstream_st* FindStream() override { return stream_; }

  TFOP_COLD void* NewOutput(const TensorOrAttr& output, const TensorOrAttr*) override {
    const ffi::Buffer& buffer = BufferOf(output);
    bool fits = buffer.rank == output.rank;
    for (int axis = 0; fits && axis < output.rank; ++axis) {
      fits = buffer.dims[axis] == output.dims[axis];
    }
    if (!fits) {
      Invalid({"The custom call's ", NameOf(op, output), " should have the shape ",
               ShapeText(output.dims, output.rank), "."});
    }
    return buffer.data;
  }

  TFOP_COLD void* NewTemporary(const TensorOrAttr& tensor) override {
    if (!stream_) return host_memory.Allocate(tensor);
    if (tensor.size == 0) return nullptr;
    Block* block = arena.Uninitialized<Block>(1);
    ffi::Allocate arguments = WithContext<ffi::Allocate>();
    arguments.alignment = ffi::kMaxAlignment;
    arguments.size = ByteSize(tensor) + kTensorAlignment - ffi::kMaxAlignment;
    frame_.api->Require(
        frame_.api->allocate(&arguments), Code::kResourceExhausted,
        {"XLA cannot allocate a temporary of the shape ", ShapeText(tensor.dims, tensor.rank)});
    blocks_ = new (block) Block{arguments.data, arguments.size, blocks_};
    char* start = static_cast<char*>(arguments.data);
    return start + (0 - reinterpret_cast<uintptr_t>(start)) % kTensorAlignment;
  }

  const ffi::CallFrame& frame_;
  const XlaHost& host_;
  CUstream_st* const stream_;
  Block* blocks_ = nullptr;
};

TFOP_COLD inline CUstream_st* StreamOf(const ffi::CallFrame& frame) {
  ffi::GetStream arguments = {};
  arguments.context = frame.context;
  frame.api->Require(frame.api->get_stream(&arguments), Code::kInternal,
                     {"XLA has no CUDA stream for the op"});
  return static_cast<CUstream_st*>(arguments.stream);
}

TFOP_COLD inline std::string_view TextAttribute(const ffi::Attrs& attrs, std::string_view name) {
  for (int64_t i = 0; i < attrs.size; ++i) {
    const auto* text = static_cast<const ffi::Text*>(attrs.values[i]);
    const bool is_named = Equal({attrs.names[i]->data, attrs.names[i]->size}, name);
    if (is_named && attrs.types[i] == ffi::kStringAttr) return {text->data, text->size};
  }
  Invalid({"It needs the text attribute ", name, "."});
}

TFOP_COLD inline ffi::Error* HandleXlaCall(const ffi::CallFrame& frame, const XlaHost& host,
                                           bool on_gpu) noexcept {
  if (frame.extension && frame.extension->type == ffi::kMetadataExtension) {
    ffi::Metadata& metadata = *frame.extension->metadata;
    metadata.version = {sizeof(ffi::Version), nullptr, 0, host.ffi_minor};
    metadata.traits = 0;
    return nullptr;
  }
  const Op* op = nullptr;
  try {
    const std::string_view name = TextAttribute(frame.attrs, "op");
    op = host.find_op ? host.find_op(name) : TheRegistry().Find(name);
    if (!op || !op->valid) Fail(Code::kNotFound, {"The library has no valid op ", name, "."});
    Arena arena;
    const Span<DType> dtypes = arena.New<DType>(static_cast<int>(frame.inputs.size));
    for (int i = 0; i < dtypes.size; ++i) dtypes[i] = ffi::DTypeOf(frame.inputs.items[i]->dtype);
    CUstream_st* stream = on_gpu ? StreamOf(frame) : nullptr;
    const SharedKernel bound(*op, TextAttribute(frame.attrs, "attrs"), {dtypes.data, dtypes.size},
                             on_gpu, stream);
    XlaCall(*bound, frame, host, stream).Execute();
    return nullptr;
  } catch (...) {
    // XLA would not say which op has failed.
    const Report report(op ? op->name.data() : "A custom call");
    ffi::NewError arguments = {};
    arguments.message = report.text;
    arguments.code = report.code;
    return frame.api->new_error(&arguments);
  }
}

// Returns the handler for all ops of the library.
template <XlaHost& kHost>
TFOP_COLD ffi::Handler XlaHandler(bool on_gpu) {
  if (on_gpu) return [](ffi::CallFrame* frame) { return HandleXlaCall(*frame, kHost, true); };
  return [](ffi::CallFrame* frame) { return HandleXlaCall(*frame, kHost, false); };
}

// It claims the oldest version, which every XLA accepts.
inline XlaHost any_xla;

TFOP_END_DETAIL

TFOP_EXPORT TFOP_COLD inline void* tfop_xla_handler(int32_t on_gpu) {
  return reinterpret_cast<void*>(tfop::detail::XlaHandler<tfop::detail::any_xla>(on_gpu));
}

TFOP_BEGIN_DETAIL

TFOP_COLD inline void AddXlaRuntime() {
  TheRegistry().Export(tfop_xla_handler);
  AddRuntime({"xla", XlaObstacle, nullptr, nullptr, nullptr});
}

TFOP_END_DETAIL
