// An op's variables for the time of a call: locked, and each with a buffer that nothing else reads.
//
// TensorFlow's op takes a resource for each. It also has a further output for each, through which
// XLA returns the new value, and which is empty otherwise.
#pragma once

#include <atomic>

#include "c_api.h"
#include "eigen_devices.h"
#include "tf_build_ext/core/call.h"
#include "unpromised.h"

TFOP_BEGIN_DETAIL

inline void ReadDataAndShape(tf::Tensor* tensor, TensorOrAttr& input, Arena& arena) {
  input.data = tf::api.TensorData(tensor);
  input.rank = tf::api.NumDims(tensor);
  int64_t* dims = arena.Uninitialized<int64_t>(input.rank);
  input.dims = dims;
  input.size = 1;
  for (int axis = 0; axis < input.rank; ++axis)
    input.size *= dims[axis] = tf::api.Dim(tensor, axis);
}

class LockedVariables {
 public:
  TFOP_COLD LockedVariables(tf::OpKernelContext* context, ShapeContext& call, bool on_gpu,
                            tf::Status* status)
      : context_(context),
        call_(call),
        on_gpu_(on_gpu),
        status_(status),
        inputs_{call.arena.Uninitialized<int>(call.op.variables), 0},
        held_(call.arena.New<tf::Tensor*>(call.op.variables)) {
    for (int i = 0; i < call.Inputs().size; ++i) {
      if (call.IsVariable(call.tensors[i])) inputs_[inputs_.size++] = i;
    }
  }
  LockedVariables(const LockedVariables&) = delete;

  TFOP_COLD ~LockedVariables() {
    for (tf::Tensor* tensor : held_) tf::api.DeleteTensor(tensor);
    if (holder_) Api::Get().release(holder_);
    if (locks_) locks_->~Locks();
  }

  // Fills in the variables among the call's inputs.
  TFOP_COLD void Acquire() {
    for (const int input : inputs_) {
      if (!on_gpu_ || call_.tensors[input].dtype != DType::kInt32) continue;
      Fail(Code::kUnimplemented, {"TensorFlow keeps no int32 variable in a GPU's memory. Make ",
                                  NameOf(call_.op, call_.tensors[input]), " an int64."});
    }
    Api::Get().is_complete ? AcquireByCApi() : AcquireByCxx();
  }

 private:
  using Cxx = unpromised::ForVariables;
  using CopyFunction = void(tf::OpKernelContext*, tf::Tensor* from, tf::Tensor* to);

  // This is the part of kernels_experimental.h that is used.
  struct Api {
    TFOP_COLD static const Api& Get() {
      static const Api api = {};
      return api;
    }

    void (*lock)(tf::OpKernelContext*, bool is_exclusive, bool is_sparse, const int* inputs,
                 size_t count, CopyFunction*, void** holder, tf::Status*);
    void (*get)(tf::OpKernelContext*, int input, bool is_locked, bool is_variant, bool is_sparse,
                CopyFunction*, tf::Tensor**, tf::Status*);
    void (*release)(void* holder);
    const bool is_complete = Find(lock, "TF_MaybeLockVariableInputMutexesInOrder") &&
                             Find(get, "TF_GetInputTensorFromVariable") &&
                             Find(release, "TF_ReleaseVariableInputLockHolder");
  };

  // TensorFlow calls this if an earlier read shares the buffer, and leaves the handles to it.
  template <bool kOnGpu>
  TFOP_COLD static void Copy(tf::OpKernelContext* context, tf::Tensor* from, tf::Tensor* to) {
    const tf::Owned<tf::Tensor> source(from, tf::api.DeleteTensor), copy(to, tf::api.DeleteTensor);
    const size_t bytes = tf::api.TensorByteSize(from);
    if (bytes == 0) return;
    if (!kOnGpu) return void(std::memcpy(tf::api.TensorData(to), tf::api.TensorData(from), bytes));
    try {
      CudaDriver::Get().copy_within_gpu(tf::api.TensorData(to), tf::api.TensorData(from), bytes,
                                        StreamOf(context));
    } catch (...) {
      const tf::Owned<tf::Status> status(tf::api.NewStatus(), tf::api.DeleteStatus);
      tf::api.OpKernelContext_Failure(context, WithCurrentFailure(status));
    }
  }

  TFOP_COLD void AcquireByCApi() {
    CopyFunction* const copy = on_gpu_ ? Copy<true> : Copy<false>;
    Api::Get().lock(context_, /*is_exclusive=*/true, /*is_sparse=*/false, inputs_.data,
                    static_cast<size_t>(inputs_.size), copy, &holder_, status_);
    ThrowIfFailed(status_);
    for (int i = 0; i < inputs_.size; ++i) {
      Api::Get().get(context_, inputs_[i], /*is_locked=*/true, /*is_variant=*/false,
                     /*is_sparse=*/false, copy, &held_[i], status_);
      ThrowIfFailed(status_);
      if (!held_[i]) NotFound();
      RequireDType(inputs_[i], DType(tf::api.TensorType(held_[i])));
      ReadDataAndShape(held_[i], call_.tensors[inputs_[i]], call_.arena);
    }
  }

  TFOP_COLD void AcquireByCxx() {
    // Finding a function takes longer than a small call.
    static std::atomic<Cxx::Prepare*> found[2][kDTypeCount];
    for (const int input : inputs_) {
      const DType dtype = call_.tensors[input].dtype;
      std::atomic<Cxx::Prepare*>& prepare = found[on_gpu_][int(dtype)];
      if (!prepare.load()) prepare = Cxx::FindPrepare(dtype, on_gpu_);
      if (prepare.load() && Cxx::Get().lock && Cxx::Get().unlock && unpromised::for_kernels.data)
        continue;
      Fail(Code::kUnimplemented, {"This TensorFlow does not let an op update a variable of ",
                                  InfoOf(dtype).name, ". Use TensorFlow 2.22."});
    }
    locks_ = new (call_.arena.Allocate(sizeof *locks_))
        Cxx::Locks(Cxx::Get().lock(context_, /*is_exclusive=*/true, /*is_sparse=*/false,
                                   {inputs_.begin(), inputs_.end(), inputs_.end()}));
    if (locks_->variables_end - locks_->variables != inputs_.size) NotFound();
    for (int i = 0; i < inputs_.size; ++i) {
      RequireDType(inputs_[i], DType(TensorOf(i)->dtype));
      const bool copies_on_read = locks_->variables[i][Cxx::kCopiesOnReadOffset];
      found[on_gpu_][TensorOf(i)->dtype]
          .load()(context_, TensorOf(i), copies_on_read)
          .ThrowIfFailed(status_);
    }
    for (int i = 0; i < inputs_.size; ++i) {
      unpromised::ReadShape(*TensorOf(i), call_.tensors[inputs_[i]], call_.arena);
      call_.tensors[inputs_[i]].data = unpromised::for_kernels.data(TensorOf(i));
    }
  }

  TFOP_COLD unpromised::CompactShape* TensorOf(int index) const {
    return reinterpret_cast<unpromised::CompactShape*>(locks_->variables[index] +
                                                       Cxx::kTensorOffset);
  }

  TFOP_COLD void RequireDType(int input, DType given) const {
    const TensorOrAttr& wanted = call_.tensors[input];
    if (given == wanted.dtype) return;
    Invalid({"The variable ", NameOf(call_.op, wanted), " has the dtype ", InfoOf(given).name,
             ", but should have ", InfoOf(wanted.dtype).name, "."});
  }

  [[noreturn]] TFOP_COLD static void NotFound() {
    Fail(Code::kFailedPrecondition, {"A variable is not initialized, or is on another device."});
  }

  tf::OpKernelContext* const context_;
  ShapeContext& call_;
  const bool on_gpu_;
  tf::Status* const status_;
  Span<int> inputs_;
  const Span<tf::Tensor*> held_;
  void* holder_ = nullptr;
  Cxx::Locks* locks_ = nullptr;
};

TFOP_END_DETAIL
