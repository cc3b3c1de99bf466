// Running a kernel as a TensorFlow OpKernel.
#pragma once

#include <atomic>

#include "c_api.h"
#include "call.h"
#include "eigen_devices.h"
#include "host_memory.h"
#include "input_shortcut.h"
#include "registry.h"

TFOP_BEGIN_DETAIL

// The context keeps the inputs and outputs alive, so their handles are deleted at once. TensorFlow
// would not reuse the buffer of an input that still had one.
inline void ReadInput(c::OpKernelContext* context, Frame& frame, Value& input, c::Status* status) {
  c::Tensor* handle = nullptr;
  c::api.GetInput(context, static_cast<int>(&input - frame.tensors.data), &handle, status);
  if (!handle) ThrowIfFailed(status);
  const c::Owned<c::Tensor> tensor(handle, c::api.DeleteTensor);
  input.data = c::api.TensorData(tensor);
  input.rank = c::api.NumDims(tensor);
  int64_t* dims = frame.arena.Uninitialized<int64_t>(input.rank);
  input.dims = dims;
  input.size = 1;
  for (int axis = 0; axis < input.rank; ++axis) input.size *= dims[axis] = c::api.Dim(tensor, axis);
}

class OpKernelCall final : public Call {
 public:
  OpKernelCall(Instance& instance, c::OpKernelContext* context, c::Status* status)
      : Call(instance), instance_(instance), context_(context), status_(status) {}

  ~OpKernelCall() {
    for (Temporary* held = temporaries_; held; held = held->next) c::api.DeleteTensor(held->tensor);
  }

  void Execute() {
    for (Value& input : Inputs()) {
      const int index = static_cast<int>(&input - tensors.data);
      if (!input_shortcut.Read(context_, index, input, arena)) {
        ReadInput(context_, *this, input, status_);
      }
    }
    instance_.kernel->on_gpu ? RunOnGpu() : Run();
  }

  TFOP_COLD ThreadPool Threads() override { return FindThreadPool(context_); }
  TFOP_COLD CUstream_st* Stream() override {
    instance_.uses_stream = true;
    return host_memory_.stream = StreamFinder::Get()->StreamOf(context_);
  }

 private:
  struct Temporary {
    c::Tensor* tensor;
    Temporary* next;
  };

  // The kernel works on copies of its host tensors, as host_memory.h explains.
  TFOP_COLD void RunOnGpu() {
    if (instance_.uses_stream) Stream();  // The kernel may have kept it in its state.
    for (Value& input : Inputs()) {
      if (IsCopied(input)) input.data = Copy(input, host_memory_.Allocate(input));
    }
    Run();
    for (const Value& output : Outputs()) {
      if (!IsCopied(output)) continue;
      // The op that reads this next does not wait for the stream.
      if (host_memory_.stream) CudaDriver::Get().wait(host_memory_.stream);
      host_memory_.stream = nullptr;
      Copy(output, AllocateOutput(output, nullptr));
    }
  }

  TFOP_INLINE bool IsCopied(const Value& tensor) const {
    return instance_.kernel->on_gpu &&
           instance_.kernel->function.parameters[tensor.place.argument].on_host;
  }

  TFOP_COLD static void* Copy(const Value& tensor, void* to) {
    return tensor.size ? std::memcpy(to, tensor.data, ByteSize(tensor)) : to;
  }

  void* NewOutput(const Value& output, const Value* reusable) override {
    return IsCopied(output) ? host_memory_.Allocate(output) : AllocateOutput(output, reusable);
  }

  void* AllocateOutput(const Value& output, const Value* reusable) {
    const int index = static_cast<int>(&output - Outputs().data);
    int input = reusable ? static_cast<int>(reusable - tensors.data) : kNone, reused;
    c::Tensor* tensor = Checked(
        reusable ? c::api.ForwardInputOrAllocateOutput(context_, &input, 1, index, output.dims,
                                                       output.rank, &reused, status_)
                 : c::api.AllocateOutput(context_, index, static_cast<int>(output.dtype),
                                         output.dims, output.rank, ByteSize(output), status_));
    void* data = c::api.TensorData(tensor);
    c::api.DeleteTensor(tensor);
    return data;
  }

  TFOP_COLD void* NewTemporary(const Value& value, bool on_host) override {
    if (on_host && instance_.kernel->on_gpu) return host_memory_.Allocate(value);
    c::AllocatorAttributes attributes = {sizeof(size_t) + 1, on_host};
    Temporary* held = arena.Uninitialized<Temporary>(1);
    *held = {Checked(c::api.AllocateTemp(context_, static_cast<int>(value.dtype), value.dims,
                                         value.rank, &attributes, status_)),
             temporaries_};
    temporaries_ = held;
    return c::api.TensorData(held->tensor);
  }

  c::Tensor* Checked(c::Tensor* tensor) const {
    if (!tensor) ThrowIfFailed(status_);
    return tensor;
  }

  Instance& instance_;
  c::OpKernelContext* const context_;
  c::Status* const status_;
  Temporary* temporaries_ = nullptr;
  HostMemory host_memory_;
};

inline void Compute(void* instance, c::OpKernelContext* context) noexcept {
  // A call borrows this, because making a status would add a tenth to a small op's time.
  static std::atomic<c::Status*> spare_status;
  static_cast<Instance*>(instance)->Prefetch();
  c::Status* status = spare_status.exchange(nullptr, std::memory_order_acquire);
  if (!status) status = c::api.NewStatus();
  try {
    OpKernelCall(*static_cast<Instance*>(instance), context, status).Execute();
  } catch (...) {
    c::api.OpKernelContext_Failure(context, WithCurrentFailure(status));
    return c::api.DeleteStatus(status);
  }
  if (c::Status* other = spare_status.exchange(status, std::memory_order_acq_rel)) {
    c::api.DeleteStatus(other);
  }
}

// The C API passes no data of ours to this function, so the kernel is found again from the NodeDef.
TFOP_COLD inline void* CreateKernel(c::OpKernelConstruction* construction,
                                    void* (*create)(std::string_view node_def)) noexcept {
  const c::Owned<c::Status> status(c::api.NewStatus(), c::api.DeleteStatus);
  try {
    const c::Owned<c::Buffer> owned(c::api.OpKernelConstruction_GetNodeDef(construction, status),
                                    c::api.DeleteBuffer);
    ThrowIfFailed(status);
    const c::Buffer* buffer = owned;
    return create({buffer->data, buffer->length});
  } catch (...) {
    c::api.OpKernelConstruction_Failure(construction, WithCurrentFailure(status));
    return nullptr;
  }
}

template <bool kOnGpu>
TFOP_COLD void* CreateInstance(c::OpKernelConstruction* construction) {
  return CreateKernel(construction, [](std::string_view node_def) -> void* {
    return new Instance(*TheRegistry().Find(Node::OpName(node_def)), node_def, kOnGpu);
  });
}

TFOP_COLD inline void DeleteKernel(void* kernel) { delete static_cast<Instance*>(kernel); }

TFOP_END_DETAIL
