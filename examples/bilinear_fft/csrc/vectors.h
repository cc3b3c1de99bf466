// Runs a loop with the widest vector instructions that this CPU has.
#pragma once

#include <tf_build_ext/op.h>

#include <cstdint>

// MSVC has no vector types. The tests define BILINEAR_FFT_PLAIN to compile what it gets.
#if defined(__GNUC__) && !defined(BILINEAR_FFT_PLAIN)
#define HAS_VECTORS 1
// A loop has to be inlined into Dispatch to be compiled for that instruction set.
#define INLINE inline __attribute__((always_inline))
#define PRAGMA(text) _Pragma(#text)
#if defined(__SANITIZE_ADDRESS__)
#define UNROLL(times)  // g++ would warn that it cannot unroll a loop with the sanitizer's checks.
#else
#define UNROLL(times) PRAGMA(GCC unroll times)
#endif
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
#else
#define HAS_VECTORS 0
#define INLINE inline
#define UNROLL(times)
#define PREFETCH(address)
#endif

namespace bilinear_fft::cpu {

// It has the size of kLanes floats. A Type may lie anywhere in an array.
#if HAS_VECTORS
template <int kLanes, typename Real = float>
struct Vector {
  typedef Real Aligned __attribute__((vector_size(4 * kLanes)));
  typedef Real Type __attribute__((vector_size(4 * kLanes), aligned(sizeof(Real)), may_alias));
};
#else
template <int kLanes, typename Real = float>
struct Vector {
  using Aligned = Vector;
  using Type = Vector;
  static constexpr int kSize = 4 * kLanes / sizeof(Real);

  template <typename Function>
  static Vector Each(Function function) {
    Vector result;
    for (int i = 0; i < kSize; ++i) result.at[i] = function(i);
    return result;
  }

  // clang-format off
  Vector operator+(Vector b) const { return Each([&](int i) { return at[i] + b.at[i]; }); }
  Vector operator-(Vector b) const { return Each([&](int i) { return at[i] - b.at[i]; }); }
  Vector operator*(Vector b) const { return Each([&](int i) { return at[i] * b.at[i]; }); }
  Vector operator*(Real b) const { return Each([&](int i) { return at[i] * b; }); }
  // clang-format on
  Vector operator-() const { return *this * Real{-1}; }
  void operator+=(Vector b) { *this = *this + b; }
  void operator*=(Real b) { *this = *this * b; }

  Real at[kSize];
};
#endif

// Returns the number of floats in a vector.
inline int Lanes() {
  return tfop::Vectorize([](auto lanes) -> int { return lanes; })();
}

// Calls Loop<Lanes()>::Run.
template <template <int> class Loop, typename... Arguments>
void Dispatch(const Arguments&... arguments) {
  tfop::Vectorize([&](auto lanes) { Loop<decltype(lanes)::value>::Run(arguments...); })();
}

}  // namespace bilinear_fft::cpu
