// Launches a step, which is a function object that does one thread's work.
#pragma once

#include <tf_build_ext/op.h>

#include <algorithm>
#include <cstdint>

#include "points.h"

namespace sparse_conv::gpu {

constexpr int kThreads = 256;

template <typename Step>
__global__ void __launch_bounds__(kThreads) Kernel(int64_t count, const Step step) {
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) step(i);
}

// Queues step(0) to step(count - 1), which run in any order. Each launch is checked, because later
// steps would use uninitialised indices.
template <typename Step>
void Launch(tfop::Gpu& gpu, int64_t count, const Step& step) {
  if (count == 0) return;
  const int blocks = static_cast<int>(std::min<int64_t>(DivideUp(count, kThreads), 1 << 20));
  Kernel<<<blocks, kThreads, 0, gpu.stream()>>>(count, step);
  tfop::Gpu::Check(cudaGetLastError());
}

}  // namespace sparse_conv::gpu
