#if GOOGLE_CUDA  // defined in a CUDA build
#define EIGEN_USE_GPU
#endif

// Headers that come before any code are precompiled, which makes rebuilds several times faster.
#include <algorithm>

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

#if GOOGLE_CUDA
#include "zero_out.h"
#endif

namespace zero_out {
namespace tf = tensorflow;

REGISTER_OP("ZeroOut")
    .Attr("T: {int32, int64, float, double} = DT_INT32")
    .Input("to_zero: T")
    .Output("zeroed: T")
    .SetShapeFn(tf::shape_inference::UnchangedShape)
    .Doc("Keeps the first element, in row-major order, and zeroes the rest.");

struct Cpu {
  template <typename T>
  static void Run(tf::OpKernelContext*, const T* input, T* output, int64_t size) {
    output[0] = input[0];
    std::fill(output + 1, output + size, T{0});
  }
};

template <typename Device, typename T>
class ZeroOutOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* context) override {
    const tf::Tensor& input = context->input(0);
    tf::Tensor* output = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, input.shape(), &output));
    if (input.NumElements() == 0) return;
    Device::Run(context, input.flat<T>().data(), output->flat<T>().data(), input.NumElements());
  }
};

#define REGISTER(DEVICE, Runner, T)                                                  \
  REGISTER_KERNEL_BUILDER(Name("ZeroOut").Device(tf::DEVICE).TypeConstraint<T>("T"), \
                          ZeroOutOp<Runner, T>)

REGISTER(DEVICE_CPU, Cpu, int32_t);
REGISTER(DEVICE_CPU, Cpu, int64_t);
REGISTER(DEVICE_CPU, Cpu, float);
REGISTER(DEVICE_CPU, Cpu, double);

#if GOOGLE_CUDA
struct Gpu {
  template <typename T>
  static void Run(tf::OpKernelContext* context, const T* input, T* output, int64_t size) {
    const cudaError_t status = Launch(context->eigen_gpu_device().stream(), input, output, size);
    OP_REQUIRES(context, status == cudaSuccess, absl::InternalError(cudaGetErrorString(status)));
  }
};

REGISTER(DEVICE_GPU, Gpu, int32_t);
REGISTER(DEVICE_GPU, Gpu, int64_t);
REGISTER(DEVICE_GPU, Gpu, float);
REGISTER(DEVICE_GPU, Gpu, double);
#endif

}  // namespace zero_out
