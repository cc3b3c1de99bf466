// Each GPU kernel but the first has one mistake, which its op's name gives.
#include "common.h"

__global__ void Scale(const float* x, float* y, int64_t size, float by) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < size) y[i] = by * x[i];
}

void Double(Cpu&, Floats x, Result y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = 2 * x[i];
}

#define DOUBLES(Name, blocks, count, by)                                   \
  void Name(tfop::Gpu& gpu, Floats x, Result y) {                          \
    const int64_t n = x.size();                                            \
    Scale<<<blocks, 32, 0, gpu.stream()>>>(x.data(), y.data(), count, by); \
  }                                                                        \
  TFOP(Name).Apply(Vector);                                                \
  TFOP_KERNEL(Name, Double);                                               \
  TFOP_KERNEL(Name, Name)

DOUBLES(IsRightOnGpu, n / 32 + 1, n, 2);
DOUBLES(DiffersOnGpu, n / 32 + 1, n, 2.01f);
DOUBLES(HasOneBlock, 1, n, 2);
DOUBLES(LaunchesNoBlock, (n + 31) / 32, n, 2);
DOUBLES(WritesPastOnGpu, n / 32 + 1, n + (n > 0), 2);
