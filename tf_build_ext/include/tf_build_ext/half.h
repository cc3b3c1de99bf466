// The 16-bit floats, Half and BFloat16, for the host and for CUDA.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "core/config.h"

TFOP_BEGIN_DETAIL

template <class To, class From>
TFOP_HOST_DEVICE To BitCast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Drops the low bits, and rounds to the nearest, ties to even.
TFOP_HOST_DEVICE inline uint32_t RoundOff(uint32_t bits, int count) {
  return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

TFOP_END_DETAIL
TFOP_BEGIN_NAMESPACE

// A float of 16 bits, of which kFractionBits are the fraction. It mixes with other numbers as
// float does with double: with its own type or an integer the result is rounded to 16 bits, and
// with a float it is a float.
template <int kFractionBits>
class Float16 {
  template <class T>
  using IfNumber = std::enable_if_t<std::is_arithmetic_v<T>>;
  template <class T>
  using Result = std::conditional_t<std::is_integral_v<T>, Float16, T>;

 public:
  Float16() = default;
  template <class T, class = IfNumber<T>>
  TFOP_HOST_DEVICE Float16(T value) : bits_(Narrow(static_cast<float>(value))) {}
  template <int kOther>
  TFOP_HOST_DEVICE explicit Float16(Float16<kOther> other) : bits_(Narrow(other)) {}

  TFOP_HOST_DEVICE static constexpr Float16 FromBits(uint16_t bits) { return {bits, nullptr}; }
  TFOP_HOST_DEVICE constexpr uint16_t bits() const { return bits_; }

  TFOP_HOST_DEVICE operator float() const {
    if constexpr (kFractionBits == 7) {
      return detail::BitCast<float>(uint32_t{bits_} << 16);
    } else {
#if defined(__CUDA_ARCH__)
      float wide;
      asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits_));
      return wide;
#else
      const uint32_t sign = (bits_ & 0x8000u) << 16, rest = bits_ & 0x7fffu;
      // A runtime may flush denormal floats to zero, so no step may produce one.
      const uint32_t denormal = detail::BitCast<uint32_t>(static_cast<float>(rest) * 0x1p-24f);
      const uint32_t normal = (rest << 13) + (rest >= 0x7c00 ? 0x70000000u : 0x38000000u);
      return detail::BitCast<float>(sign | (rest < 0x400 ? denormal : normal));
#endif
    }
  }

  TFOP_HOST_DEVICE Float16 operator-() const {
    return FromBits(static_cast<uint16_t>(bits_ ^ 0x8000));
  }

#define TFOP_ARITHMETIC(op)                                           \
  TFOP_HOST_DEVICE friend Float16 operator op(Float16 a, Float16 b) { \
    return static_cast<float>(a) op static_cast<float>(b);            \
  }                                                                   \
  template <class T, class = IfNumber<T>>                             \
  TFOP_HOST_DEVICE friend Result<T> operator op(Float16 a, T b) {     \
    return static_cast<float>(a) op b;                                \
  }                                                                   \
  template <class T, class = IfNumber<T>>                             \
  TFOP_HOST_DEVICE friend Result<T> operator op(T a, Float16 b) {     \
    return a op static_cast<float>(b);                                \
  }                                                                   \
  TFOP_HOST_DEVICE Float16& operator op## = (float other) {           \
    return *this = static_cast<float>(*this) op other;                \
  }
  TFOP_ARITHMETIC(+)
  TFOP_ARITHMETIC(-)
  TFOP_ARITHMETIC(*)
  TFOP_ARITHMETIC(/)
#undef TFOP_ARITHMETIC

 private:
  TFOP_HOST_DEVICE constexpr Float16(uint16_t bits, std::nullptr_t) : bits_(bits) {}

  TFOP_HOST_DEVICE static uint16_t Narrow(float value) {
    const uint32_t bits = detail::BitCast<uint32_t>(value);
    const uint32_t sign = bits >> 16 & 0x8000, rest = bits & 0x7fffffff;
    uint32_t narrow;
    if (rest > 0x7f800000) {
      narrow = kFractionBits == 7 ? 0x7fc0 : 0x7e00;  // NaN
    } else if constexpr (kFractionBits == 7) {
      narrow = detail::RoundOff(rest, 16);
    } else if (rest >= 0x47800000) {
      narrow = 0x7c00;  // 65536 and above become infinite
    } else if (rest >= 0x38800000) {
      narrow = detail::RoundOff(rest - 0x38000000, 13);
    } else {  // Below 2^-14 the result is denormal, and below 2^-25 it is zero.
      const int dropped = 126 - static_cast<int>(rest >> 23);
      narrow = dropped > 24 ? 0 : detail::RoundOff((rest & 0x7fffff) | 0x800000, dropped);
    }
    return static_cast<uint16_t>(sign | narrow);
  }

  uint16_t bits_;
};

using Half = Float16<10>;
using BFloat16 = Float16<7>;

// The type in which to add up many Ts: float for the 16-bit floats, and otherwise T itself.
template <class T>
using Accumulator =
    std::conditional_t<std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>, float, T>;

TFOP_END_NAMESPACE

template <int kFractionBits>
class std::numeric_limits<tfop::Float16<kFractionBits>> : public std::numeric_limits<float> {
  using T = tfop::Float16<kFractionBits>;
  static constexpr bool kIsHalf = kFractionBits == 10;
  static constexpr uint16_t kOne = 1 << kFractionBits, kInfinity = 0x8000 - kOne;

 public:
  static constexpr bool is_iec559 = kIsHalf;
  static constexpr int digits = kFractionBits + 1;
  static constexpr int digits10 = kIsHalf ? 3 : 2, max_digits10 = kIsHalf ? 5 : 4;
  static constexpr int min_exponent = kIsHalf ? -13 : -125, max_exponent = kIsHalf ? 16 : 128;
  static constexpr int min_exponent10 = kIsHalf ? -4 : -37, max_exponent10 = kIsHalf ? 4 : 38;

  // The parentheses keep out the macros of <windows.h>.
  TFOP_HOST_DEVICE static constexpr T(min)() { return T::FromBits(kOne); }
  TFOP_HOST_DEVICE static constexpr T(max)() { return T::FromBits(kInfinity - 1); }
  TFOP_HOST_DEVICE static constexpr T lowest() { return T::FromBits(0x8000 | (kInfinity - 1)); }
  TFOP_HOST_DEVICE static constexpr T epsilon() { return T::FromBits(kIsHalf ? 0x1400 : 0x3c00); }
  TFOP_HOST_DEVICE static constexpr T denorm_min() { return T::FromBits(1); }
  TFOP_HOST_DEVICE static constexpr T infinity() { return T::FromBits(kInfinity); }
  TFOP_HOST_DEVICE static constexpr T quiet_NaN() { return T::FromBits(kInfinity | kOne / 2); }
};
