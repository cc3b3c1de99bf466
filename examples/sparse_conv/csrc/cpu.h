// The three passes on the CPU.
#pragma once

#include "parallel.h"
#include "problem.h"
#include "products.h"

namespace sparse_conv {

// The order of each sum depends on the inputs alone, and not on how threads share the work.
void RunOnCpu(const Problem& problem, Scratch& scratch, const Products& products,
              const ParallelFor& parallel_for);

}  // namespace sparse_conv
