// Eigen sizes the launch of a reduction along an axis by the GPU's cudaDeviceProp.
#define EIGEN_USE_GPU

#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tf = tensorflow;

REGISTER_OP("Sums").Input("x: float").Output("of_rows: float").Output("of_columns: float");

struct Sums : tf::OpKernel {
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* context) override {
    const Eigen::GpuDevice& gpu = context->eigen_gpu_device();
    OP_REQUIRES(context,
                gpu.getNumGpuMultiProcessors() == 3 && gpu.maxGpuThreadsPerMultiProcessor() == 2048,
                absl::InternalError("These are not the emulated GPU's properties."));
    const auto x = context->input(0).matrix<float>();
    tf::Tensor *of_rows, *of_columns;
    OP_REQUIRES_OK(context, context->allocate_output(0, {x.dimension(0)}, &of_rows));
    OP_REQUIRES_OK(context, context->allocate_output(1, {x.dimension(1)}, &of_columns));
    of_rows->vec<float>().device(gpu) = x.sum(Eigen::IndexList<Eigen::type2index<1>>());
    of_columns->vec<float>().device(gpu) = x.sum(Eigen::IndexList<Eigen::type2index<0>>());
  }
};
REGISTER_KERNEL_BUILDER(Name("Sums").Device(tf::DEVICE_GPU), Sums);
