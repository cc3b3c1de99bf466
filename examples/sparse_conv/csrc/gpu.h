// The three passes on a GPU.
#pragma once

#include <cuda_runtime_api.h>

#include "problem.h"

namespace sparse_conv {

// Queues the work on `stream`, and returns the first error of a launch. It does not wait, and has
// finished with `problem.counts` when it returns.
cudaError_t RunOnGpu(const Problem& problem, Scratch& scratch, cudaStream_t stream);

}  // namespace sparse_conv
