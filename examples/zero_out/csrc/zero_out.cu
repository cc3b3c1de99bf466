#include <algorithm>

#include "zero_out.h"

namespace zero_out {

template <typename T>
__global__ void Kernel(const T* input, T* output, int64_t size) {
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < size; i += stride) {
    output[i] = i == 0 ? input[0] : T{0};
  }
}

template <typename T>
cudaError_t Launch(cudaStream_t stream, const T* input, T* output, int64_t size) {
  constexpr int kThreads = 256;
  const int blocks = std::min<int64_t>((size + kThreads - 1) / kThreads, 4096);
  Kernel<<<blocks, kThreads, 0, stream>>>(input, output, size);
  return cudaGetLastError();
}

template cudaError_t Launch(cudaStream_t, const int32_t*, int32_t*, int64_t);
template cudaError_t Launch(cudaStream_t, const int64_t*, int64_t*, int64_t);
template cudaError_t Launch(cudaStream_t, const float*, float*, int64_t);
template cudaError_t Launch(cudaStream_t, const double*, double*, int64_t);

}  // namespace zero_out
