// String, the element of a tensor of strings.
#pragma once

#include <cstddef>
#include <string_view>

#include "error.h"

TFOP_BEGIN_DETAIL

// A runtime that has strings fills this in.
struct StringApi {
  const char* (*data)(const void*);
  size_t (*size)(const void*);
  void (*copy)(void*, const char*, size_t);
  void (*release)(void*);
};

inline StringApi string_api;

inline const StringApi& Strings() {
  if (!string_api.copy) Fail(Code::kUnimplemented, {"This process has no runtime with strings."});
  return string_api;
}

TFOP_END_DETAIL
TFOP_BEGIN_NAMESPACE

// Bytes that a tensor owns. Read them as a std::string_view, and assign to replace them.
class String {
 public:
  String(const String&) = delete;  // Take a std::string_view or a reference instead.

  const char* data() const { return detail::Strings().data(opaque_); }
  size_t size() const { return detail::Strings().size(opaque_); }
  operator std::string_view() const { return {data(), size()}; }

  friend bool operator==(std::string_view a, std::string_view b) { return a.compare(b) == 0; }
  friend bool operator!=(std::string_view a, std::string_view b) { return a.compare(b) != 0; }

  String& operator=(const String& other) { return *this = std::string_view(other); }
  String& operator=(std::string_view text) {
    // The runtime resizes before it copies, which would spoil a view of this very string.
    const std::string own = size() ? std::string(text) : std::string();
    if (!own.empty()) text = own;
    detail::Strings().copy(opaque_, text.empty() ? "" : text.data(), text.size());
    return *this;
  }

 private:
  size_t opaque_[3];
};

TFOP_END_NAMESPACE
