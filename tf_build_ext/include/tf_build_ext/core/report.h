// What a runtime is told of a failure.
#pragma once

#include <cstdio>

#include "tf_build_ext/error.h"

TFOP_BEGIN_DETAIL

// Returns the length of the UTF-8 character at the start of a C string, or 0 if there is none.
TFOP_COLD inline int CharacterLength(const char* text) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(text);
  if (bytes[0] < 0x80) return 1;
  const int length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
  for (int i = 1; i < length; ++i) {
    if (bytes[i] >> 6 != 2) return 0;
  }
  // The first two bytes show an overlong form, a surrogate, or a value beyond Unicode.
  const int start = bytes[0] << 8 | bytes[1];
  const bool valid = (start >= 0xc280 && start < 0xe000) || (start >= 0xe0a0 && start < 0xeda0) ||
                     (start >= 0xee00 && start < 0xf000) || (start >= 0xf090 && start < 0xf490);
  return valid ? length : 0;
}

// The exception that is being handled, as a code and a C string.
struct Report {
  TFOP_COLD explicit Report(const char* op = nullptr) {
    const Failure failure = CurrentFailure();
    // A runtime would take the code 0 for success.
    code = static_cast<int>(failure.code == Code{} ? Code::kUnknown : failure.code);
    std::snprintf(text, sizeof text, "%s%s%s", op ? op : "", op ? ": " : "", failure.message);
    // Other bytes would give Python a UnicodeDecodeError in place of the op's error.
    for (char* next = text; *next; next += CharacterLength(next)) {
      if (!CharacterLength(next)) *next = '?';
    }
  }

  int code;
  char text[4096];
};

TFOP_END_DETAIL
