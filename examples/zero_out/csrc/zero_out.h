// What the op and its CUDA kernel share. No TensorFlow header, so nvcc takes seconds.
#pragma once

#include <cstdint>

#if GOOGLE_CUDA
#include <cuda_runtime_api.h>

namespace zero_out {

// Queues the kernel on `stream`. Both pointers are device memory of `size` > 0 elements.
template <typename T>
cudaError_t Launch(cudaStream_t stream, const T* input, T* output, int64_t size);

}  // namespace zero_out
#endif
