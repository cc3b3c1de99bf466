// For each type that a parameter may have: what it stands for, and how to make it from values.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "tf_build_ext/tensor.h"

TFOP_BEGIN_DETAIL

// Where a value comes from.
struct Source {
  ShapeContext& context;
  std::string_view name;
};

// A specialization has kParameter and From. `T` is neither const nor a reference.
template <class T, class = void>
struct Convert {
  static constexpr bool kUnsupported = true;
};

template <class T, class = void>
constexpr bool kIsParameter = true;
template <class T>
constexpr bool kIsParameter<T, std::void_t<decltype(Convert<T>::kUnsupported)>> = false;

template <class View, Parameter::Role kRole, class T, bool kOnHost>
struct ConvertTensor {
  static constexpr Parameter kParameter = {kRole, kDTypeOf<T>, AttrKind::kTensor, kOnHost};
  static View From(const Source&, Span<TensorOrAttr> values) { return View(values[0]); }
};

template <class T>
struct Convert<In<T>> : ConvertTensor<In<T>, Parameter::kInput, T, false> {};
template <class T>
struct Convert<HostIn<T>> : ConvertTensor<HostIn<T>, Parameter::kInput, T, true> {};
template <class T>
struct Convert<InOut<T>> : ConvertTensor<InOut<T>, Parameter::kVariable, T, false> {};
template <class T>
struct Convert<Out<T>> : ConvertTensor<Out<T>, Parameter::kOutput, T, false> {};
template <class T>
struct Convert<HostOut<T>> : ConvertTensor<HostOut<T>, Parameter::kOutput, T, true> {};

template <class T>
struct Convert<DynamicOut<T>> {
  static constexpr Parameter kParameter = {Parameter::kOutput, kDTypeOf<T>, AttrKind::kTensor,
                                           /*on_host=*/false, /*dynamic=*/true};
  static DynamicOut<T> From(const Source& source, Span<TensorOrAttr> values) {
    return {static_cast<Call&>(source.context), values[0]};
  }
};

template <AttrKind kKind>
struct ConvertAttr {
  static constexpr Parameter kParameter = {Parameter::kAttr, DType::kAny, kKind};
};

template <>
struct Convert<bool> : ConvertAttr<AttrKind::kBool> {
  static bool From(const Source&, Span<TensorOrAttr> values) { return values[0].integer != 0; }
};

template <class T>
struct Convert<T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>>>
    : ConvertAttr<AttrKind::kInt> {
  static T From(const Source& source, Span<TensorOrAttr> values) {
    const int64_t wide = values[0].integer;
    const T narrow = static_cast<T>(wide);
    Require(static_cast<int64_t>(narrow) == wide && (std::is_signed_v<T> || wide >= 0), source.name,
            " is ", wide, ", but must be from ", +(std::numeric_limits<T>::min)(), " to ",
            +(std::numeric_limits<T>::max)(), ".");
    return narrow;
  }
};

template <class T>
struct Convert<T, std::enable_if_t<std::is_floating_point_v<T>>> : ConvertAttr<AttrKind::kFloat> {
  static T From(const Source&, Span<TensorOrAttr> values) { return values[0].real; }
};

template <class T>
struct Convert<
    T, std::enable_if_t<std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>>>
    : ConvertAttr<AttrKind::kString> {
  static T From(const Source&, Span<TensorOrAttr> values) {
    return T(static_cast<const char*>(values[0].data), static_cast<size_t>(values[0].size));
  }
};

template <>
struct Convert<DType> : ConvertAttr<AttrKind::kType> {
  static DType From(const Source&, Span<TensorOrAttr> values) { return values[0].dtype; }
};

// This is also how a shape function gets an input.
template <>
struct Convert<Shape> : ConvertAttr<AttrKind::kShape> {
  static Shape From(const Source&, Span<TensorOrAttr> values) {
    return Shape(values[0].dims, values[0].rank);
  }
};

template <class T>
struct Convert<TensorAttr<T>> : ConvertAttr<AttrKind::kTensor> {
  static TensorAttr<T> From(const Source& source, Span<TensorOrAttr> values) {
    Require(std::is_void_v<T> || values[0].dtype == kDTypeOf<T>, source.name, " has the dtype ",
            InfoOf(values[0].dtype).name, ", but should have ", InfoOf(kDTypeOf<T>).name, ".");
    return TensorAttr<T>(values[0]);
  }
};

// std::vector is known by its members, so that only its users pay for <vector>.
template <class T, class = void>
constexpr bool kIsVector = false;
template <class T>
constexpr bool kIsVector<T, std::void_t<decltype(std::declval<T&>().capacity())>> =
    !std::is_same_v<T, std::string> && kIsParameter<typename T::value_type> &&
    !kIsVector<typename T::value_type>;

template <class T>
struct Convert<T, std::enable_if_t<kIsVector<T>>> {
  using Item = Convert<typename T::value_type>;
  static constexpr Parameter kParameter = {Item::kParameter.role,    Item::kParameter.dtype,
                                           Item::kParameter.kind,    Item::kParameter.on_host,
                                           Item::kParameter.dynamic, /*list=*/true};
  static T From(const Source& source, Span<TensorOrAttr> values) {
    T items;
    items.reserve(static_cast<size_t>(values.size));
    for (TensorOrAttr& value : values) items.push_back(Item::From(source, {&value, 1}));
    return items;
  }
};

template <class T>
struct Convert<std::optional<T>, std::enable_if_t<kIsParameter<T> && !kIsVector<T>>> {
  using Item = Convert<T>;
  static constexpr Parameter kParameter = {Item::kParameter.role,    Item::kParameter.dtype,
                                           Item::kParameter.kind,    Item::kParameter.on_host,
                                           Item::kParameter.dynamic, /*list=*/true,
                                           /*optional=*/true};

  static std::optional<T> From(const Source& source, Span<TensorOrAttr> values) {
    return values.size ? std::optional<T>(Item::From(source, values)) : std::nullopt;
  }
};

// A func attr reaches a kernel as the function's name.
TFOP_INLINE constexpr bool FitsAttr(const Parameter& parameter, AttrKind kind, bool list) {
  return parameter.role == Parameter::kAttr && parameter.list == list &&
         parameter.kind == (kind == AttrKind::kFunc ? AttrKind::kString : kind);
}

TFOP_END_DETAIL
