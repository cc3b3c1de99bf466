// PTX's types. Every register is a u64: Read gives its value as a type, and Write gives the bits.
#pragma once

#include "../cuda/kernel.h"

#define INLINE static inline __attribute__((always_inline))

using s128 = __int128;
using u128 = unsigned __int128;
using f32 = float;
using f64 = double;
using pred = bool;
// These two are read as doubles, in which a product and a sum round only once.
struct f16 {};
struct bf16 {};

template <class T>
INLINE auto Read(u64 bits) {
  if constexpr (__is_same(T, f16)) {
    return f64(__builtin_bit_cast(_Float16, u16(bits)));
  } else if constexpr (__is_same(T, bf16)) {
    return f64(__builtin_bit_cast(f32, u32(bits << 16)));
  } else if constexpr (__is_same(T, f32)) {
    return __builtin_bit_cast(f32, u32(bits));
  } else if constexpr (__is_same(T, f64)) {
    return __builtin_bit_cast(f64, bits);
  } else {
    return T(bits);
  }
}

template <class T, class Value>
INLINE u64 Write(Value value) {
  if constexpr (__is_same(T, f16)) {
    return __builtin_bit_cast(u16, _Float16(value));
  } else if constexpr (__is_same(T, bf16)) {
    // Rounding to an odd float first keeps the second rounding from seeing a false tie.
    u32 bits = Write<f32>(value);
    const long double exact = value, rounded = f32(value);
    if (exact != rounded) bits = (bits - (exact < 0 ? rounded < exact : rounded > exact)) | 1;
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  } else if constexpr (__is_same(T, f32)) {
    return __builtin_bit_cast(u32, f32(value));
  } else if constexpr (__is_same(T, f64)) {
    return __builtin_bit_cast(u64, f64(value));
  } else {
    return T(value);
  }
}
