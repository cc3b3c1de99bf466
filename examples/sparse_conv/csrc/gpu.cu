// The kernels on a GPU.
#include "convolution.h"
#include "gpu_passes.h"
#include "gpu_sites.h"
#include "pooling.h"

namespace sparse_conv::gpu {
namespace {

template <typename Step>
struct InGrid {
  __device__ void operator()(int64_t i) const { step(i / columns, i % columns); }

  Step step;
  int64_t columns;
};

// The runner of pooling.h.
struct Runner {
  using Device = tfop::Gpu;

  template <typename Step>
  void ForEach(int64_t rows, int64_t columns, const Step& step) {
    device.ForEach(rows * columns, InGrid<Step>{step, columns});
  }

  Entries Sort(const Points& points) { return SortRows(device, points); }
  const int32_t* Number(Entries entries) { return NumberSites(device, entries); }

  tfop::Gpu& device;
};

SPARSE_CONV_KERNELS(tfop::Gpu, Run);
SPARSE_POOLING_KERNELS(Runner);

}  // namespace
}  // namespace sparse_conv::gpu
