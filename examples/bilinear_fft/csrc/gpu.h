// The ops on a GPU. Each queues its work on a stream, and returns the first CUDA or cuFFT error,
// or an empty string.
#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "problem.h"

namespace bilinear_fft::gpu {

template <typename Real>
std::string Run(cudaStream_t stream, Memory& memory, const Transform<Real>& transform);

std::string Forward(cudaStream_t stream, Memory& memory, const Pooling& pooling, float* output);

std::string Backward(cudaStream_t stream, Memory& memory, const Pooling& pooling,
                     const float* gradient, float* const results[2]);

}  // namespace bilinear_fft::gpu
