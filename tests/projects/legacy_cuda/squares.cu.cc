// An op in the style of TensorFlow 1.x, all of it compiled by nvcc: the sum of a tensor's squares.

#define EIGEN_USE_GPU

#include <thrust/functional.h>

#include "cuda/include/cuda.h"
#include "cuda/include/cuda_runtime_api.h"
#include "gpu/cub/block/block_reduce.cuh"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tensorflow/core/util/cuda_kernel_helper.h"
#include "tensorflow/core/util/cuda_launch_config.h"
#include "tensorflow/stream_executor/stream.h"
#include "third_party/cub/iterator/counting_input_iterator.cuh"
#include "third_party/cub/iterator/transform_input_iterator.cuh"
#include "third_party/cub/warp/warp_reduce.cuh"
#include "third_party/eigen3/unsupported/Eigen/CXX11/Tensor"

using namespace tensorflow;

struct Square : thrust::unary_function<float, float> {
  __host__ __device__ float operator()(float value) const { return value * value; }
};

__global__ void CountingKernel(int4* out) {
  typedef cub::CountingInputIterator<int> Counter;
  cub::TransformInputIterator<float, Square, Counter> squares(Counter(0), Square());
  const int2 step = make_int2(cub::LaneId(), cub::Max()(1, cub::Sum()(2, 3)));
  *out = make_int4(step.x, step.y, squares[2], thrust::identity<int>()(0));
}

namespace tensorflow {

REGISTER_OP("SumOfSquares")
    .Input("values: float")
    .Output("sum: float")
    .SetShapeFn([](shape_inference::InferenceContext* c) {
      c->set_output(0, c->Scalar());
      return Status::OK();
    });

REGISTER_OP("OnStream").Input("values: float").Output("result: float");

namespace {

constexpr int kThreads = 128;

__global__ void SumOfSquaresKernel(const int count, const float* values, float* sum) {
  typedef cub::BlockReduce<float, kThreads> Reduce;
  __shared__ typename Reduce::TempStorage storage;
  float own = 0;
  CUDA_1D_KERNEL_LOOP(i, count) { own += ldg(values + i) * ldg(values + i); }
  const float block = Reduce(storage).Sum(own);
  if (threadIdx.x == 0) CudaAtomicAdd(sum, block);
}

Status FromCuda(cudaError_t code) {
  return code == cudaSuccess ? Status::OK() : Status(error::INTERNAL, cudaGetErrorString(code));
}

Status OnGpu(OpKernelContext* context, const Tensor& values, float* sum) {
  perftools::gputools::Stream* stream = context->op_device_context()->stream();
  if (stream == nullptr) return errors::Internal("no stream");
  const cudaStream_t* raw =
      reinterpret_cast<const cudaStream_t*>(stream->implementation()->GpuStreamMemberHack());
  if (*raw != GetCudaStream(context)) return errors::Internal("another stream");
  perftools::gputools::DeviceMemoryBase memory(sum, sizeof(float));
  if (!stream->ThenMemZero(&memory, sizeof(float)).ok()) return errors::Internal("no memset");
  const int count = values.NumElements();
  if (count == 0) return Status::OK();
  const Eigen::GpuDevice& device = context->eigen_device<Eigen::GpuDevice>();
  CudaLaunchConfig config = GetCudaLaunchConfig(count, device);
  TF_RETURN_IF_ERROR(FromCuda(cudaGetLastError()));
  return CudaLaunchKernel(SumOfSquaresKernel, config.block_count, kThreads, 0, device.stream(),
                          count, values.flat<float>().data(), sum);
}

Status OnCpu(OpKernelContext*, const Tensor& values, float* sum) {
  if (values.dims() == 0) return Status(error::INVALID_ARGUMENT, "a scalar");
  *sum = 0;
  for (int64 i = 0; i < values.NumElements(); ++i) {
    *sum += values.flat<float>()(i) * values.flat<float>()(i);
  }
  return Status::OK();
}

template <Status (*Run)(OpKernelContext*, const Tensor&, float*)>
class SumOfSquaresOp : public OpKernel {
 public:
  explicit SumOfSquaresOp(OpKernelConstruction* context) : OpKernel(context) {}

  void Compute(OpKernelContext* context) override {
    Tensor* sum = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, TensorShape({}), &sum));
    const Status status = Run(context, context->input(0), sum->flat<float>().data());
    OP_REQUIRES(context, status.ok(), errors::InvalidArgument("got ", status.error_message()));
  }
};

// It gives the input's first element, a zero, a 1.0, and its second element, negated on the host.
class OnStreamOp : public OpKernel {
 public:
  explicit OnStreamOp(OpKernelConstruction* context) : OpKernel(context) {}

  void Compute(OpKernelContext* context) override {
    Tensor* result = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, TensorShape({4}), &result));
    const auto element = [](const Tensor& tensor, int i) {
      return se::DeviceMemoryBase(static_cast<float*>(tensor.data()) + i, sizeof(float));
    };
    se::DeviceMemoryBase to[4];
    for (int i = 0; i < 4; ++i) to[i] = element(*result, i);
    se::Stream* stream = context->op_device_context()->stream();
    float on_host = 0;
    stream->ThenMemcpyD2D(&to[0], element(context->input(0), 0), 4)
        .ThenMemZero(&to[1], 4)
        .ThenMemset32(&to[2], 0x3f800000, 4)
        .ThenMemcpy(&on_host, element(context->input(0), 1), 4)
        .ThenDoHostCallback([&on_host] { on_host = -on_host; });
    OP_REQUIRES_OK(context, stream->BlockHostUntilDone());
    OP_REQUIRES_OK(context, stream->ThenMemcpy(&to[3], &on_host, 4).BlockHostUntilDone());
  }
};

REGISTER_KERNEL_BUILDER(Name("OnStream").Device(DEVICE_GPU), OnStreamOp);
REGISTER_KERNEL_BUILDER(Name("SumOfSquares").Device(DEVICE_CPU), SumOfSquaresOp<OnCpu>);
REGISTER_KERNEL_BUILDER(Name("SumOfSquares").Device(DEVICE_GPU), SumOfSquaresOp<OnGpu>);

}  // namespace
}  // namespace tensorflow
