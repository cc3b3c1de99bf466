// The dtypes, and the C++ type of each.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "half.h"
#include "string_element.h"

// CUDA's own 16-bit floats. A source that uses them includes their headers.
struct __half;
struct __nv_bfloat16;

TFOP_BEGIN_NAMESPACE

// The values are those that a saved graph holds, so other dtypes are valid values too.
enum class DType {
  kAny = 0,
  kFloat32 = 1,
  kFloat64 = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kBFloat16 = 14,
  kUInt16 = 17,
  kComplex128 = 18,
  kHalf = 19,
  kUInt32 = 22,
  kUInt64 = 23,
};

TFOP_END_NAMESPACE
TFOP_BEGIN_DETAIL

struct DTypeInfo {
  const char* name;  // in a spec string
  const char* cxx;   // the type for a kernel's tensor
  int bytes;         // 0 if a kernel cannot hold it
};

// Indexed by DType.
inline constexpr DTypeInfo kDTypes[] = {
    {"", "void", 0},
    {"float", "float", 4},
    {"double", "double", 8},
    {"int32", "int32_t", 4},
    {"uint8", "uint8_t", 1},
    {"int16", "int16_t", 2},
    {"int8", "int8_t", 1},
    {"string", "tfop::String", sizeof(String)},
    {"complex64", "std::complex<float>", 8},
    {"int64", "int64_t", 8},
    {"bool", "bool", 1},
    {"qint8", "void", 1},
    {"quint8", "void", 1},
    {"qint32", "void", 4},
    {"bfloat16", "tfop::BFloat16", 2},
    {"qint16", "void", 2},
    {"quint16", "void", 2},
    {"uint16", "uint16_t", 2},
    {"complex128", "std::complex<double>", 16},
    {"half", "tfop::Half", 2},
    {"resource", "void", 0},
    {"variant", "void", 0},
    {"uint32", "uint32_t", 4},
    {"uint64", "uint64_t", 8},
    {"float8_e5m2", "void", 1},
    {"float8_e4m3fn", "void", 1},
};
constexpr int kDTypeCount = sizeof kDTypes / sizeof *kDTypes;

inline DTypeInfo InfoOf(DType dtype) {
  const int index = static_cast<int>(dtype);
  return index >= 0 && index < kDTypeCount ? kDTypes[index] : DTypeInfo{"unknown", "void", 0};
}

// Complex types are known by their members, because <complex> is slow to compile. That also admits
// CUDA's and Thrust's.
template <class T, class = void>
struct ComplexPart {
  using Type = void;
};
template <class T>
struct ComplexPart<T, std::void_t<typename T::value_type, decltype(std::declval<T>().imag())>> {
  using Type = typename T::value_type;
};

template <class T>
constexpr DType FindDType() {
  if constexpr (std::is_void_v<T>) {
    return DType::kAny;
  } else if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::kFloat32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::kFloat64;
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, char> && sizeof(T) <= 8) {
    constexpr DType kSigned[] = {DType::kInt8, DType::kInt16, DType::kInt32, DType::kInt64};
    constexpr DType kUnsigned[] = {DType::kUInt8, DType::kUInt16, DType::kUInt32, DType::kUInt64};
    return (std::is_signed_v<T> ? kSigned : kUnsigned)[sizeof(T) == 8 ? 3 : sizeof(T) / 2];
  } else if constexpr (std::is_same_v<T, Half> || std::is_same_v<T, ::__half>) {
    return DType::kHalf;
  } else if constexpr (std::is_same_v<T, BFloat16> || std::is_same_v<T, ::__nv_bfloat16>) {
    return DType::kBFloat16;
  } else if constexpr (std::is_same_v<T, String>) {
    return DType::kString;
  } else if constexpr (std::is_same_v<typename ComplexPart<T>::Type, float>) {
    return DType::kComplex64;
  } else if constexpr (std::is_same_v<typename ComplexPart<T>::Type, double>) {
    return DType::kComplex128;
  } else {
    static_assert(kNever<T>,
                  "A tensor's elements must be bool, a fixed-width integer, float, double, "
                  "tfop::Half, tfop::BFloat16, std::complex, tfop::String, or void for any dtype.");
    return DType::kAny;
  }
}

TFOP_END_DETAIL
TFOP_BEGIN_NAMESPACE

template <class T>
inline constexpr DType kDTypeOf = detail::FindDType<std::remove_const_t<T>>();

TFOP_END_NAMESPACE
