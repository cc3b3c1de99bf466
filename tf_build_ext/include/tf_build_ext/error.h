// Failing an op: Require and Error.
#pragma once

#include <cstdio>
#include <initializer_list>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/config.h"

TFOP_BEGIN_DETAIL

TFOP_COLD inline void AppendInteger(std::string& text, long long value) {
  char digits[24];
  std::snprintf(digits, sizeof digits, "%lld", value);
  text += digits;
}

template <class T, class = void>
constexpr bool kHasToString = false;
template <class T>
constexpr bool kHasToString<T, std::void_t<decltype(&T::ToString)>> = true;

// A part of a message. It is formatted only if the message is needed.
class Piece {
 public:
  TFOP_INLINE Piece(const char* text) : value_(text) {}
  template <class T, class = std::enable_if_t<!std::is_convertible_v<const T&, const char*>>>
  TFOP_INLINE Piece(const T& value) : value_(&value), append_(Append<T>) {}

  TFOP_COLD void AppendTo(std::string& text) const {
    if (append_) return append_(text, value_);
    text += value_ ? static_cast<const char*>(value_) : "(null)";
  }

 private:
  template <class T>
  TFOP_COLD static void Append(std::string& text, const void* erased) {
    const T& value = *static_cast<const T*>(erased);
    if constexpr (std::is_convertible_v<const T&, std::string_view>) {
      const std::string_view view = value;
      text.append(view.data(), view.size());
    } else if constexpr (std::is_same_v<T, bool>) {
      text += value ? "true" : "false";
    } else if constexpr (std::is_same_v<T, char>) {
      text += value;
    } else if constexpr (std::is_unsigned_v<T>) {
      text += std::to_string(value);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      AppendInteger(text, static_cast<long long>(value));
    } else if constexpr (kHasToString<T>) {
      text += value.ToString();
    } else if constexpr (std::is_convertible_v<const T&, double>) {
      char digits[32];
      std::snprintf(digits, sizeof digits, "%g", static_cast<double>(value));
      text += digits;
    } else {
      static_assert(kNever<T>, "A message's parts must be text, real numbers, sizes or shapes.");
    }
  }

  const void* value_;
  void (*append_)(std::string&, const void*) = nullptr;
};

using Pieces = std::initializer_list<Piece>;

TFOP_COLD inline std::string Concat(Pieces pieces) {
  std::string text;
  for (const Piece& piece : pieces) piece.AppendTo(text);
  return text;
}

// A message is passed on as a C string, which a NUL would end.
TFOP_COLD inline std::string Message(Pieces pieces) {
  std::string text = Concat(pieces);
  for (size_t at = 0; (at = text.find('\0', at)) != text.npos;) text.replace(at, 1, "\\0");
  return text;
}

TFOP_END_DETAIL
TFOP_BEGIN_NAMESPACE

// Each becomes the runtime's error of the same name.
enum class Code {
  kCancelled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kOutOfRange = 11,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
};

// Throw this to fail the op with any code. The message is the parts, joined.
class Error : public std::runtime_error {
 public:
  template <class... Parts>
  TFOP_COLD explicit Error(Code code, const Parts&... parts)
      : std::runtime_error(detail::Message({detail::Piece(parts)...})), code_(code) {}

  TFOP_INLINE Code code() const { return code_; }

 private:
  Code code_;
};

TFOP_END_NAMESPACE
TFOP_BEGIN_DETAIL

[[noreturn]] TFOP_COLD inline void Fail(Code code, Pieces pieces) {
  throw Error(code, Concat(pieces));
}

[[noreturn]] TFOP_COLD inline void Invalid(Pieces pieces) { Fail(Code::kInvalidArgument, pieces); }

// Thrown by a question whose answer is not known yet. The output's static shape is then unknown.
struct NotKnown {};

struct Failure {
  Code code;
  const char* message;  // valid until the catch block ends
};

// Describes the exception that is being handled. It allocates nothing, since memory may be out.
TFOP_COLD inline Failure CurrentFailure() {
  try {
    throw;
  } catch (const Error& error) {
    return {error.code(), error.what()};
  } catch (const NotKnown&) {
    return {Code::kInternal, "The kernel used an unknown size or rank as a number."};
  } catch (const std::bad_alloc&) {
    return {Code::kResourceExhausted, "The op ran out of memory (std::bad_alloc)."};
  } catch (const std::length_error& error) {
    return {Code::kResourceExhausted, error.what()};
  } catch (const std::invalid_argument& error) {
    return {Code::kInvalidArgument, error.what()};
  } catch (const std::domain_error& error) {
    return {Code::kInvalidArgument, error.what()};
  } catch (const std::exception& error) {
    // This includes std::out_of_range, because an input pipeline takes kOutOfRange for the end of
    // its data, and would stop without a word.
    return {Code::kInternal, error.what()};
  } catch (...) {
    return {Code::kUnknown, "The op threw something that is not a std::exception."};
  }
}

TFOP_END_DETAIL
TFOP_BEGIN_NAMESPACE

// Fails the op with InvalidArgumentError unless the condition holds.
template <class... Parts>
void Require(bool condition, const Parts&... parts) {
  static_assert(sizeof...(Parts) > 0, "Give tfop::Require a message that says what is wrong.");
  if (!condition) detail::Invalid({detail::Piece(parts)...});
}

TFOP_END_NAMESPACE
