// Running a kernel as a custom call of XLA's. The call's one attribute is a serialized NodeDef.
#pragma once

#include <cstdint>
#include <string>

#include "c_api.h"
#include "call.h"
#include "cuda_driver.h"
#include "host_memory.h"
#include "routes.h"
#include "xla_ffi.h"

TFOP_BEGIN_DETAIL

// What registration learns about the process's XLA.
inline int ffi_minor = ffi::kOldestMinor;
inline bool ffi_counts_threads = true;

// An op that has no GPU kernel for its types runs on the host, as it does outside XLA.
TFOP_COLD inline Instance* NewXlaInstance(std::string_view node_def, bool on_gpu) {
  const std::string_view name = Node::OpName(node_def);
  const Op* op = FindOp(name);
  if (!op) Fail(Code::kNotFound, {"The library has no op ", name, "."});
  return new Instance(*op, node_def, on_gpu && FindKernel(Node(*op, node_def), /*on_gpu=*/true));
}

TFOP_COLD inline CUstream_st* StreamOf(const ffi::CallFrame& frame) {
  ffi::GetStream arguments = {};
  arguments.context = frame.context;
  frame.api->Require(frame.api->get_stream(&arguments), Code::kInternal,
                     {"XLA has no CUDA stream for the op"});
  return static_cast<CUstream_st*>(arguments.stream);
}

// XLA compiles a function again for each shape, and a kernel's state has to outlast that. So
// instances are kept by their NodeDef and stream, until the process ends. A GPU's number would not
// do, because its logical devices run at the same time, each on a stream of its own.
class XlaInstances {
 public:
  // The stream is null for the CPU.
  TFOP_COLD static Instance& For(std::string_view node_def, CUstream_st* stream) {
    int gpu = kNone;  // A stream's address may be used again, on another GPU.
    if (stream) CudaDriver::Get().get_device(&gpu);
    static XlaInstances* const table = new XlaInstances;
    Entry*& first = table->buckets_[std::hash<std::string_view>()(node_def) % kBuckets];
    const Locked locked(table->monitor_);
    for (const Entry* entry = first; entry; entry = entry->next) {
#if defined(TFOP_RELOADABLE)
      if (&entry->instance->node.op != FindOp(Node::OpName(node_def))) continue;
#endif
      if (entry->stream == stream && entry->gpu == gpu && entry->node_def == node_def)
        return *entry->instance;
    }
    Instance* instance = NewXlaInstance(node_def, stream != nullptr);
    first = new Entry{instance->node.arena.Copy(node_def), stream, gpu, instance, first};
    return *instance;
  }

 private:
  static constexpr size_t kBuckets = 251;
  struct Entry {
    std::string_view node_def;
    CUstream_st* stream;
    int gpu;
    Instance* instance;
    Entry* next;
  };

  Monitor monitor_;
  Entry* buckets_[kBuckets] = {};
};

// On a GPU, XLA has every tensor in the device's memory. Those that the kernel wants on the host
// are copied, which waits for the stream.
class XlaCall final : public Call {
 public:
  TFOP_COLD XlaCall(Instance& instance, const ffi::CallFrame& frame, CUstream_st* stream)
      : Call(instance), kernel_(*instance.kernel), frame_(frame), stream_(stream) {
    host_memory_.stream = stream;
  }

  TFOP_COLD ~XlaCall() {
    for (const Block* block = blocks_; block; block = block->next) {
      ffi::Free arguments = WithContext<ffi::Free>();
      arguments.size = block->size;
      arguments.data = block->data;
      frame_.api->Succeeded(frame_.api->release(&arguments));
    }
  }

  TFOP_COLD void Execute() {
    if (frame_.inputs.size != Inputs().size || frame_.outputs.size != Outputs().size) {
      Invalid({"The custom call has the wrong number of tensors."});
    }
    for (Value& input : Inputs()) {
      const ffi::Buffer& buffer = BufferOf(input);
      input.rank = static_cast<int>(buffer.rank);
      input.dims = buffer.dims;
      input.size = CountElements(input);
      input.data = IsCopied(input) ? NewTemporary(input, /*on_host=*/true) : buffer.data;
    }
    if (stream_) CopyInputs();
    Run();
    if (stream_) CopyOutputs();
  }

  TFOP_COLD ThreadPool Threads() override {
    if (stream_) return OwnThreads::Pool(ProcessorCount());
    int64_t count = 0;
    ffi::CountThreads arguments = WithContext<ffi::CountThreads>();
    arguments.count = &count;
    if (!ffi_counts_threads) {
      count = ProcessorCount();
    } else if (!frame_.api->Succeeded(frame_.api->count_threads(&arguments)) || count < 1) {
      return OwnThreads::Pool(ProcessorCount());
    }
    return {static_cast<int>(count), Schedule, this};
  }

  TFOP_COLD CUstream_st* Stream() override { return stream_; }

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

  TFOP_COLD const ffi::Buffer& BufferOf(const Value& tensor) const {
    const int index = static_cast<int>(&tensor - tensors.data), inputs = Inputs().size;
    const ffi::Buffer& buffer =
        *(index < inputs ? frame_.inputs.items[index] : frame_.outputs.items[index - inputs]);
    if (buffer.dtype != ffi::TypeOf(tensor.dtype).code) {
      Invalid(
          {"The custom call's ", NameOf(op, tensor), " is not ", InfoOf(tensor.dtype).name, "."});
    }
    return buffer;
  }

  TFOP_COLD bool IsCopied(const Value& tensor) const {
    return stream_ &&
           (!kernel_.on_gpu || kernel_.function.parameters[tensor.place.argument].on_host);
  }

  TFOP_COLD void CopyInputs() {
    const CudaDriver& driver = CudaDriver::Get();
    bool queued = false;
    for (const Value& input : Inputs()) {
      if (!IsCopied(input) || input.size == 0) continue;
      driver.copy_to_host(input.data, BufferOf(input).data, ByteSize(input), stream_);
      queued = true;
    }
    if (queued) driver.wait(stream_);
  }

  TFOP_COLD void CopyOutputs() {
    const CudaDriver& driver = CudaDriver::Get();
    for (const Value& output : Outputs()) {
      if (!IsCopied(output) || output.size == 0) continue;
      // CUDA may read the host's memory at once, before the kernel's queued work has written it.
      if (kernel_.on_gpu) driver.wait(stream_);
      driver.copy_to_gpu(BufferOf(output).data, output.data, ByteSize(output), stream_);
    }
  }

  TFOP_COLD void* NewOutput(const Value& output, const Value*) override {
    const ffi::Buffer& buffer = BufferOf(output);
    bool fits = buffer.rank == output.rank;
    for (int axis = 0; fits && axis < output.rank; ++axis) {
      fits = buffer.dims[axis] == output.dims[axis];
    }
    if (!fits) {
      Invalid({"The custom call's ", NameOf(op, output), " should have the shape ",
               ShapeText(output.dims, output.rank), "."});
    }
    return IsCopied(output) ? NewTemporary(output, /*on_host=*/true) : buffer.data;
  }

  TFOP_COLD void* NewTemporary(const Value& tensor, bool on_host) override {
    if (on_host || !kernel_.on_gpu) return host_memory_.Allocate(tensor);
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

  const Kernel& kernel_;
  const ffi::CallFrame& frame_;
  CUstream_st* const stream_;  // null on the CPU
  Block* blocks_ = nullptr;
  HostMemory host_memory_;
};

// XLA's handler for all ops of the library.
template <bool kOnGpu>
TFOP_COLD ffi::Error* HandleXlaCall(ffi::CallFrame* call_frame) noexcept {
  const ffi::CallFrame& frame = *call_frame;
  if (frame.extension && frame.extension->type == ffi::kMetadataExtension) {
    ffi::Metadata& metadata = *frame.extension->metadata;
    metadata.version = {sizeof(ffi::Version), nullptr, 0, ffi_minor};
    metadata.traits = 0;
    return nullptr;
  }
  const char* name = "A custom call";
  try {
    if (frame.attrs.size != 1 || frame.attrs.types[0] != ffi::kStringAttr) {
      Invalid({"Its one attribute must be a serialized NodeDef."});
    }
    const auto& node_def = *static_cast<const ffi::Text*>(frame.attrs.values[0]);
    CUstream_st* stream = kOnGpu ? StreamOf(frame) : nullptr;
    Instance& instance = XlaInstances::For({node_def.data, node_def.size}, stream);
    name = instance.node.op.name.data();
    XlaCall(instance, frame, stream).Execute();
    return nullptr;
  } catch (...) {
    // XLA would not say which op has failed.
    const Report report(name);
    ffi::NewError arguments = {};
    arguments.message = report.text;
    arguments.code = report.code;
    return frame.api->new_error(&arguments);
  }
}

TFOP_END_DETAIL
