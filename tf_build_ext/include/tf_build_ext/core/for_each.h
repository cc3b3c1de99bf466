// The loop of Cpu::ForEach, for each instruction set, and the kernel of Gpu::ForEach.
#pragma once

#include <cstdint>

#include "tf_build_ext/vectorize.h"

// At -O2, g++ vectorizes only a loop that needs no scalar remainder.
#if defined(__GNUC__) && !defined(__clang__) && defined(__OPTIMIZE__)
#define TFOP_VECTORIZED \
  __attribute__((flatten, optimize("tree-vectorize", "vect-cost-model=dynamic")))
#elif defined(__GNUC__) && defined(__OPTIMIZE__)
#define TFOP_VECTORIZED __attribute__((flatten))
#else
#define TFOP_VECTORIZED
#endif

// The compiler checks at run time that the tensors do not overlap. With `ivdep`, `assume_safety` or
// `omp simd` it would share a local array between items, or reorder one item's reads and writes.
// This lets clang make more of those checks. For g++, the build passes a flag.
#if defined(__clang__)
#define TFOP_MANY_CHECKS _Pragma("clang loop vectorize(enable)")
#pragma clang diagnostic ignored "-Wpass-failed"  // Many a body cannot be vectorized.
#else
#define TFOP_MANY_CHECKS
#endif

TFOP_BEGIN_DETAIL

// The body is copied so that its captures are in registers.
#define TFOP_RANGE_FUNCTION(Name, ...)                                             \
  template <class Body>                                                            \
  __VA_ARGS__ TFOP_VECTORIZED void Name(void* given, int64_t begin, int64_t end) { \
    const Body body = *static_cast<const Body*>(given);                            \
    TFOP_MANY_CHECKS                                                               \
    for (int64_t i = begin; i < end; ++i) body(i);                                 \
  }
TFOP_RANGE_FUNCTION(RangeWithBaseline, )
#if TFOP_DISPATCHES_ISA
TFOP_RANGE_FUNCTION(RangeWithAvx2, TFOP_AVX2)
TFOP_RANGE_FUNCTION(RangeWithAvx512, TFOP_AVX512)
#endif
#undef TFOP_RANGE_FUNCTION

template <class Body>
auto BestRangeFunction() {
#if TFOP_DISPATCHES_ISA
  const Isa isa = ChosenIsa();
  if (isa != Isa::kBaseline)
    return isa == Isa::kAvx512 ? RangeWithAvx512<Body> : RangeWithAvx2<Body>;
#endif
  return RangeWithBaseline<Body>;
}

#if defined(__CUDACC__)
template <class Body>
__global__ void ForEachKernel(int64_t count, const Body body) {
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) body(i);
}
#endif

TFOP_END_DETAIL
