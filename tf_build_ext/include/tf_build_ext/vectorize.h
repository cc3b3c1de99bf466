// Vectorize: compile a function for several instruction sets, and choose one at run time.
#pragma once

#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "error.h"

// Other processors have their vector instructions in the baseline. On Windows, MSVC has no target
// attribute, and MinGW does not align the stack for wider vectors.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32) && !defined(__CUDA_ARCH__)
#define TFOP_DISPATCHES_ISA 1
#define TFOP_AVX2 __attribute__((target("avx2,fma")))
#define TFOP_AVX512 __attribute__((target("avx2,fma,avx512f,avx512vl,avx512bw,avx512dq")))
#else
#define TFOP_DISPATCHES_ISA 0
#endif

TFOP_BEGIN_DETAIL

enum class Isa { kBaseline, kAvx2, kAvx512 };
inline constexpr const char* kIsaNames[] = {"baseline", "avx2", "avx512"};

TFOP_COLD inline Isa BestIsa() {
#if TFOP_DISPATCHES_ISA
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::kBaseline;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  return has_avx512 ? Isa::kAvx512 : Isa::kAvx2;
#else
  return Isa::kBaseline;
#endif
}

#if TFOP_DISPATCHES_ISA

TFOP_COLD inline Isa ChooseIsa() {
  const char* limit = std::getenv("TFOP_MAX_ISA");
  if (!limit || !*limit) return BestIsa();
  for (const Isa isa : {Isa::kBaseline, Isa::kAvx2, Isa::kAvx512}) {
    if (std::strcmp(limit, kIsaNames[static_cast<int>(isa)]) == 0)
      return isa < BestIsa() ? isa : BestIsa();
  }
  Invalid({"TFOP_MAX_ISA is \"", limit, "\". Set it to baseline, avx2 or avx512, or unset it."});
}

inline Isa ChosenIsa() {
  static const Isa isa = ChooseIsa();
  return isa;
}

// `flatten` inlines the function and all that it calls, which then compile for the target too.
// It is copied so that its captures are in registers: g++ would read them again for each element.
template <class Function, class... Arguments>
TFOP_AVX2 __attribute__((flatten)) auto WithAvx2(const Function function,
                                                 Arguments&&... arguments) {
  return function(static_cast<Arguments&&>(arguments)...);
}

template <class Function, class... Arguments>
TFOP_AVX512 __attribute__((flatten)) auto WithAvx512(const Function function,
                                                     Arguments&&... arguments) {
  return function(static_cast<Arguments&&>(arguments)...);
}

#endif

template <int kCount>
using Lanes = std::integral_constant<int, kCount>;

template <class Lambda, class... Arguments>
using VectorizedResult =
    typename std::conditional_t<std::is_invocable_v<Lambda, Arguments...>,
                                std::invoke_result<Lambda, Arguments...>,
                                std::invoke_result<Lambda, Arguments..., Lanes<4>>>::type;

// kBaselineLanes is empty for a lambda that does not take the number of lanes.
template <int... kBaselineLanes, class Lambda, class... Arguments>
auto WithChosenIsa(const Lambda& lambda, Arguments&... arguments) {
#if TFOP_DISPATCHES_ISA
  const Isa isa = ChosenIsa();
  if (isa == Isa::kAvx512) return WithAvx512(lambda, arguments..., Lanes<4 * kBaselineLanes>()...);
  if (isa == Isa::kAvx2) return WithAvx2(lambda, arguments..., Lanes<2 * kBaselineLanes>()...);
#endif
  return Lambda(lambda)(arguments..., Lanes<kBaselineLanes>()...);
}

TFOP_END_DETAIL
TFOP_BEGIN_NAMESPACE

// Returns a function that runs a lambda with the best of AVX-512, AVX2 and the baseline. Wrap the
// body of a ParallelFor in it, capture with [=], and put `#pragma omp simd` before the inner loops.
// If the lambda has a further parameter, `auto lanes`, that is the number of floats in a vector.
template <class Lambda>
auto Vectorize(Lambda lambda) {
  static_assert(std::is_class_v<Lambda>,
                "Give tfop::Vectorize a lambda. A function's pointer could not be compiled again.");
  return
      [lambda](
          auto&&... arguments) -> detail::VectorizedResult<const Lambda&, decltype(arguments)&...> {
        if constexpr (std::is_invocable_v<const Lambda&, decltype(arguments)&...>) {
          return detail::WithChosenIsa(lambda, arguments...);
        } else {
          return detail::WithChosenIsa<4>(lambda, arguments...);
        }
      };
}

TFOP_END_NAMESPACE
