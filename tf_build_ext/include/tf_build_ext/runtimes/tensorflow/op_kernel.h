// Running a kernel as a TensorFlow OpKernel.
#pragma once

#include <atomic>

#include "c_api.h"
#include "eigen_devices.h"
#include "input_shortcut.h"
#include "node_def.h"
#include "tf_build_ext/core/call.h"
#include "tf_build_ext/core/registry.h"
#include "variables.h"

TFOP_BEGIN_DETAIL

// The context keeps the inputs and outputs alive, so their handles are deleted at once. TensorFlow
// would not reuse the buffer of an input that still had one.
inline void ReadInput(tf::OpKernelContext* context, ShapeContext& call, TensorOrAttr& input,
                      tf::Status* status) {
  tf::Tensor* handle = nullptr;
  tf::api.GetInput(context, static_cast<int>(&input - call.tensors.data), &handle, status);
  if (!handle) ThrowIfFailed(status);
  ReadDataAndShape(tf::Owned<tf::Tensor>(handle, tf::api.DeleteTensor), input, call.arena);
}

class OpKernelCall final : public Call {
 public:
  OpKernelCall(BoundKernel& bound, tf::OpKernelContext* context, tf::Status* status)
      : Call(bound, bound.kernel->on_gpu ? kAsGpuKernelWants : kOnCpu),
        on_gpu_(bound.kernel->on_gpu),
        context_(context),
        status_(status) {}

  ~OpKernelCall() {
    for (Temporary* held = temporaries_; held; held = held->next)
      tf::api.DeleteTensor(held->tensor);
  }

  void Execute() {
    if (op.variables) return ExecuteWithVariables();
    for (TensorOrAttr& input : Inputs()) {
      const int index = static_cast<int>(&input - tensors.data);
      if (!ReadSmallInput(context_, index, input, arena)) {
        ReadInput(context_, *this, input, status_);
      }
    }
    Run();
  }

  TFOP_COLD ThreadPool Threads() override { return FindThreadPool(context_); }

 private:
  struct Temporary {
    tf::Tensor* tensor;
    Temporary* next;
  };

  TFOP_COLD void ExecuteWithVariables() {
    int further = Outputs().size;
    for (TensorOrAttr& input : Inputs()) {
      const int64_t empty = 0;
      IsVariable(input)
          ? tf::api.DeleteTensor(Checked(tf::api.AllocateOutput(
                context_, further++, static_cast<int>(input.dtype), &empty, 1, 0, status_)))
          : ReadInput(context_, *this, input, status_);
    }
    LockedVariables variables(context_, *this, on_gpu_, status_);
    variables.Acquire();
    Run();
  }

  TFOP_COLD CUstream_st* FindStream() override { return StreamOf(context_); }

  void* NewOutput(const TensorOrAttr& output, const TensorOrAttr* reusable) override {
    const int index = static_cast<int>(&output - Outputs().data);
    int input = reusable ? static_cast<int>(reusable - tensors.data) : kNone, reused;
    tf::Tensor* tensor = Checked(
        reusable ? tf::api.ForwardInputOrAllocateOutput(context_, &input, 1, index, output.dims,
                                                        output.rank, &reused, status_)
                 : tf::api.AllocateOutput(context_, index, static_cast<int>(output.dtype),
                                          output.dims, output.rank, ByteSize(output), status_));
    void* data = tf::api.TensorData(tensor);
    tf::api.DeleteTensor(tensor);
    return data;
  }

  TFOP_COLD void* NewTemporary(const TensorOrAttr& value) override {
    tf::AllocatorAttributes attributes = {sizeof(size_t) + 1, /*on_host=*/false};
    Temporary* held = arena.Uninitialized<Temporary>(1);
    *held = {Checked(tf::api.AllocateTemp(context_, static_cast<int>(value.dtype), value.dims,
                                          value.rank, &attributes, status_)),
             temporaries_};
    temporaries_ = held;
    return tf::api.TensorData(held->tensor);
  }

  tf::Tensor* Checked(tf::Tensor* tensor) const {
    if (!tensor) ThrowIfFailed(status_);
    return tensor;
  }

  const bool on_gpu_;
  tf::OpKernelContext* const context_;
  tf::Status* const status_;
  Temporary* temporaries_ = nullptr;
};

inline void Compute(void* bound, tf::OpKernelContext* context) noexcept {
  // A call borrows this, because making a status would add a tenth to a small op's time.
  static std::atomic<tf::Status*> spare_status;
  static_cast<BoundKernel*>(bound)->Prefetch();
  tf::Status* status = spare_status.exchange(nullptr, std::memory_order_acquire);
  if (!status) status = tf::api.NewStatus();
  try {
    OpKernelCall(*static_cast<BoundKernel*>(bound), context, status).Execute();
  } catch (...) {
    tf::api.OpKernelContext_Failure(context, WithCurrentFailure(status));
    return tf::api.DeleteStatus(status);
  }
  if (tf::Status* other = spare_status.exchange(status, std::memory_order_acq_rel)) {
    tf::api.DeleteStatus(other);
  }
}

// The C API passes no data of ours to this function, so the kernel is found again from the NodeDef.
TFOP_COLD inline void* CreateKernel(tf::OpKernelConstruction* construction,
                                    void* (*create)(std::string_view node_def)) noexcept {
  const tf::Owned<tf::Status> status(tf::api.NewStatus(), tf::api.DeleteStatus);
  try {
    const tf::Owned<tf::Buffer> owned(tf::api.OpKernelConstruction_GetNodeDef(construction, status),
                                      tf::api.DeleteBuffer);
    ThrowIfFailed(status);
    const tf::Buffer* buffer = owned;
    return create({buffer->data, buffer->length});
  } catch (...) {
    tf::api.OpKernelConstruction_Failure(construction, WithCurrentFailure(status));
    return nullptr;
  }
}

template <bool kOnGpu>
TFOP_COLD void* CreateBoundKernel(tf::OpKernelConstruction* construction) {
  return CreateKernel(construction, [](std::string_view node_def) -> void* {
    return new BoundKernel(*TheRegistry().Find(OpNameIn(node_def)), {ReadNodeDef, node_def},
                           kOnGpu);
  });
}

TFOP_COLD inline void DeleteKernel(void* kernel) { delete static_cast<BoundKernel*>(kernel); }

TFOP_END_DETAIL
