// DcTerm: the first term of a signal's Fourier transform, which is its sum.
#if GOOGLE_CUDA
#define EIGEN_USE_GPU
#endif

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

static_assert(TF_MAJOR_VERSION == 2 && TF_MINOR_VERSION >= 15);

namespace tf = tensorflow;

REGISTER_OP("DcTerm")
    .Input("signal: complex64")
    .Output("term: complex64")
    .SetShapeFn(tf::shape_inference::ScalarShape);

struct DcTermCpu : tf::OpKernel {
  using OpKernel::OpKernel;
  void Compute(tf::OpKernelContext* context) override {
    tf::Tensor* term;
    OP_REQUIRES_OK(context, context->allocate_output(0, {}, &term));
    term->scalar<tf::complex64>() = context->input(0).flat<tf::complex64>().sum();
  }
};
REGISTER_KERNEL_BUILDER(Name("DcTerm").Device(tf::DEVICE_CPU), DcTermCpu);

#if GOOGLE_CUDA
bool DcTerm(cudaStream_t stream, void* signal, int size, void* spectrum, void* term);

struct DcTermGpu : tf::OpKernel {
  using OpKernel::OpKernel;
  void Compute(tf::OpKernelContext* context) override {
    const tf::Tensor& signal = context->input(0);
    tf::Tensor spectrum, *term;
    OP_REQUIRES_OK(context, context->allocate_temp(signal.dtype(), signal.shape(), &spectrum));
    OP_REQUIRES_OK(context, context->allocate_output(0, {}, &term));
    OP_REQUIRES(context,
                DcTerm(context->eigen_gpu_device().stream(), signal.data(), signal.NumElements(),
                       spectrum.data(), term->data()),
                absl::InternalError("cuFFT failed"));
  }
};
REGISTER_KERNEL_BUILDER(Name("DcTerm").Device(tf::DEVICE_GPU), DcTermGpu);
#endif
