// Two ops in the style of TensorFlow 1.x. WindowSum adds up windows of a vector and counts its
// calls. OldHelpers returns what other old APIs give, as text.

#define EIGEN_USE_THREADS

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tensorflow/core/kernels/bounds_check.h"
#include "tensorflow/core/lib/core/blocking_counter.h"
#include "tensorflow/core/lib/gtl/optional.h"
#include "tensorflow/core/lib/gtl/stl_util.h"
#include "tensorflow/core/platform/default/integral_types.h"
#include "tensorflow/core/platform/default/logging.h"
#include "tensorflow/core/public/version.h"
#include "tensorflow/core/util/ptr_util.h"
#include "tensorflow/core/util/work_sharder.h"
#include "tensorflow/stream_executor/device_memory.h"
#include "tensorflow/stream_executor/lib/statusor.h"
#include "third_party/eigen3/Eigen/Core"
#include "third_party/eigen3/unsupported/Eigen/CXX11/Tensor"

using namespace tensorflow;
namespace gpu = ::perftools::gputools;

REGISTER_OP("WindowSum")
    .Input("values: float")
    .Attr("window: int")
    .Attr("stride: int = 1")
    .Output("sums: float")
    .Output("calls: int64")
    .SetIsStateful()
    .SetShapeFn([](shape_inference::InferenceContext* c) {
      c->set_output(0, c->Vector(c->UnknownDim()));
      c->set_output(1, c->Scalar());
      return Status::OK();
    });

REGISTER_OP("OldHelpers")
    .Input("sizes: int32")
    .Output("results: string")
    .SetShapeFn(shape_inference::UnknownShape);

namespace {

Status CheckWindow(int64 window) {
  if (window > 0) return Status::OK();
  return Status(error::INVALID_ARGUMENT, strings::StrCat("a window of ", window));
}

class WindowSumOp : public OpKernel {
 public:
  explicit WindowSumOp(OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("window", &window_));
    OP_REQUIRES_OK(context, context->GetAttr("stride", &stride_));
    OP_REQUIRES_OK(context, CheckWindow(window_));
    Tensor* calls = nullptr;
    OP_REQUIRES_OK(context, context->allocate_persistent(DT_INT64, {}, &calls_, &calls));
    calls->scalar<int64>()() = 0;
  }

  void Compute(OpKernelContext* context) override LOCKS_EXCLUDED(mutex_) {
    const Tensor& values = context->input(0);
    OP_REQUIRES(context, IsLegacyVector(values.shape()), errors::InvalidArgument("no vector"));
    int64 size, padding;
    OP_REQUIRES_OK(context, GetWindowedOutputSize(values.NumElements(), window_, stride_, VALID,
                                                  &size, &padding));
    Tensor* sums = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, TensorShape({size}), &sums));
    auto work = [&](int64 begin, int64 end) {
      for (int64 i = begin; i < end; ++i) {
        CHECK(FastBoundsCheck(i * stride_ + window_ - 1, values.NumElements()));
        const float* first = values.flat<float>().data() + i * stride_;
        sums->flat<float>()(i) = Eigen::Map<const Eigen::VectorXf>(first, window_).sum();
      }
    };
    auto* threads = context->device()->tensorflow_cpu_worker_threads();
    Shard(threads->num_threads, threads->workers, size, window_, work);
    mutex_lock lock(mutex_);
    context->set_output(1, Tensor(Count(context)));
  }

 private:
  int64 Count(OpKernelContext* context) EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return ++calls_.AccessTensor(context)->scalar<int64>()();
  }

  int64 window_, stride_;
  mutex mutex_;
  PersistentTensor calls_ GUARDED_BY(mutex_);
};

class OldHelpersOp : public OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(OpKernelContext* context) override {
    results_.clear();
    Statuses();
    Shapes(context);
    Utilities(context);
    Strings();
    Tensor* text = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, TensorShape({}), &text));
    text->scalar<string>()() = str_util::Join(results_, "\n");
  }

 private:
  template <typename... Values>
  void Say(const Values&... values) {
    results_.push_back(str_util::Join(std::vector<string>{strings::StrCat(values)...}, " "));
  }

  void Statuses() {
    const Status lost(error::NOT_FOUND, "a message that is too long for a small string");
    const char* text = lost.error_message().c_str();
    Say("status", lost.code() == error::NOT_FOUND, errors::IsNotFound(lost),
        errors::IsAborted(lost), text == lost.message().data(), text);
    Say("ok", Status::OK().ok(), Status::OK().error_message().size());
    TF_DCHECK_OK(Status::OK());
    se::port::StatusOr<std::unique_ptr<int>> seven = MakeUnique<int>(7);
    const int seen = *seven.ValueOrDie();
    Say("value", seen, *seven.ConsumeValueOrDie());
  }

  void Shapes(OpKernelContext* context) {
    TensorShape shape;
    OP_REQUIRES_OK(context, MakeShape(context->input(0), &shape));
    PersistentTensor kept;
    OP_REQUIRES_OK(context, context->allocate_persistent(DT_FLOAT, shape, &kept, nullptr));
    auto sizes = To32BitDims(kept.AccessTensor(context)->matrix<float>().dimensions());
    Say("shape", kept.NumElements(), sizes[0], sizes[1], IsLegacyScalar(shape));
    int64 size, before, after;
    TF_CHECK_OK(GetWindowedOutputSizeV2(10, 3, 2, 1, VALID, &size, &before));
    Say("dilated", size, before);
    TF_CHECK_OK(GetWindowedOutputSizeVerbose(10, 5, 2, SAME, &size, &before, &after));
    Say("same", size, before, after);
    TF_CHECK_OK(GetWindowedOutputSizeVerboseV2(10, 4, 2, 1, SAME, &size, &before, &after));
    Say("both", size, before, after);
    std::array<int64, 3> output, padding;
    TF_CHECK_OK(Get3dOutputSize({8, 9, 10}, {2, 3, 4}, {1, 2, 3}, VALID, &output, &padding));
    Say("volume", output[0], output[1], output[2]);
  }

  void Strings() {
    Tensor words(DataTypeToEnum<string>::value, TensorShape({2, 2}));
    words.flat<string>().setConstant("short");
    words.matrix<std::string>()(1, 0) = string(30, 'x');
    const Tensor row = words.SubSlice(1);
    TTypes<string>::ConstFlat all = std::as_const(words).flat<string>();
    const string& last = all(3);
    Say("strings", all(2).size(), last, row.unaligned_flat<string>()(0) == all(2));
  }

  void Utilities(OpKernelContext* context) {
    std::vector<int> numbers = {3, 1, 3, 2};
    gtl::STLSortAndRemoveDuplicates(&numbers);
    gtl::optional<int> least = *gtl::vector_as_array(&numbers);
    gpu::DeviceMemoryBase memory(numbers.data(), numbers.size() * sizeof(int));
    Say("numbers", *least, memory.size());
    Notification event;
    const bool early = WaitForNotificationWithTimeout(&event, 1);
    event.Notify();
    Say("event", early, WaitForNotificationWithTimeout(&event, 1));
    const DeviceBase::GpuDeviceInfo* info = context->device()->tensorflow_gpu_device_info();
    Say("gpu", info != nullptr);
    Say("types", MakeTypeIndex<int>() == TypeIndex::Make<int>());
    Say("version", TF_VERSION_STRING);
  }

  std::vector<string> results_;
};

REGISTER_KERNEL_BUILDER(Name("WindowSum").Device(DEVICE_CPU), WindowSumOp);
REGISTER_KERNEL_BUILDER(Name("OldHelpers").Device(DEVICE_CPU), OldHelpersOp);

}  // namespace
