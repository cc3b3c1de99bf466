// The declarations that the op and its CUDA kernel share.
// It includes no TensorFlow header, so nvcc compiles it in seconds.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace zero_out {

// Queues the kernel on `stream`. Both pointers are device memory of `size` > 0 elements.
template <typename T>
cudaError_t Launch(cudaStream_t stream, const T* input, T* output, int64_t size);

}  // namespace zero_out
