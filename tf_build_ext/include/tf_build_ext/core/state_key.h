// The arguments of State, as values that can be kept and compared.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "convert.h"

TFOP_BEGIN_DETAIL

template <class T, class = void>
constexpr bool kIsComplete = false;
template <class T>
constexpr bool kIsComplete<T, std::void_t<decltype(sizeof(T))>> = true;

template <class T, class = void>
constexpr bool kHasEquality = false;
template <class T>
constexpr bool kHasEquality<
    T, std::void_t<decltype(bool(std::declval<const T&>() == std::declval<const T&>()))>> =
    std::is_copy_constructible_v<T>;

template <class T>
constexpr bool kIsTensorAttr = false;
template <class T>
constexpr bool kIsTensorAttr<TensorAttr<T>> = true;

// An equal address does not mean equal data, unless it is a function or a handle. The parts of a
// pair, a tuple and the like count too.
template <class T>
constexpr bool kPointsToData = false;
template <class T>
constexpr bool kPointsToData<T*> = std::is_void_v<T> || kIsComplete<T>;
template <class T>
constexpr bool kPointsToData<T&> = true;
template <>
inline constexpr bool kPointsToData<std::string_view> = true;
template <template <class...> class Holder, class... Parts>
constexpr bool kPointsToData<Holder<Parts...>> = (kPointsToData<std::remove_cv_t<Parts>> || ...);
template <template <class, size_t> class Holder, class Item, size_t kCount>
constexpr bool kPointsToData<Holder<Item, kCount>> = kPointsToData<std::remove_cv_t<Item>>;

template <class T>
std::string BytesOf(T value) {
  return std::string(reinterpret_cast<const char*>(&value), sizeof value);
}

// Most kinds of argument become bytes. So 1 equals 1L, NaN equals NaN, and no view is kept.
template <class T>
auto KeyOf(const T& value) {
  // A char* is not text here, because another argument may be its length.
  if constexpr (std::is_array_v<T> && std::is_same_v<std::remove_extent_t<T>, char>) {
    return std::string(value, sizeof value);
  } else if constexpr (std::is_class_v<T> && std::is_convertible_v<const T&, std::string_view>) {
    return std::string(std::string_view(value));
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return BytesOf(static_cast<int64_t>(value));
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return BytesOf(static_cast<double>(value));
  } else if constexpr (std::is_same_v<T, Shape> || std::is_same_v<T, Dim>) {
    return value.ToString();
  } else if constexpr (kIsTensorAttr<T>) {
    return BytesOf(value.data());  // It is the same in all calls of a node.
  } else if constexpr (kIsVector<T>) {
    std::string bytes;
    for (const typename T::value_type& item : value) {
      const std::string key = KeyOf(item);
      bytes += BytesOf(key.size()) + key;
    }
    return bytes;
  } else {
    constexpr bool kFits = kHasEquality<std::decay_t<T>> && !kPointsToData<std::decay_t<T>>;
    static_assert(
        kFits,
        "State keeps an object for each value of its arguments, so it has to copy them and "
        "compare them with ==. In place of a tensor, a pointer or the device, pass the "
        "numbers that the object depends on, or the text as a std::string_view of its own.");
    if constexpr (kFits) {
      return std::decay_t<T>(value);
    } else {
      return 0;
    }
  }
}

template <class... Keys>
struct StateKey {
  bool operator==(const StateKey&) const { return true; }
};

template <class First, class... Rest>
struct StateKey<First, Rest...> {
  explicit StateKey(First head, Rest... tail) : first(std::move(head)), rest{std::move(tail)...} {}
  bool operator==(const StateKey& other) const {
    return first == other.first && rest == other.rest;
  }

  First first;
  StateKey<Rest...> rest;
};

TFOP_END_DETAIL
