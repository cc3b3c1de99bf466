// The tokens of spec strings and of JSON, whatever the locale is.
#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "tf_build_ext/dtype.h"

TFOP_BEGIN_DETAIL

// Reads the tokens of one text. Spaces between them do not count.
class Scanner {
 public:
  TFOP_INLINE explicit Scanner(const char* spec, bool json = false)
      : is_json(json), spec_(spec), next_(spec) {}

  TFOP_COLD const char* Next() {
    while (*next_ == ' ' || (*next_ >= '\t' && *next_ <= '\r')) ++next_;
    return next_;
  }

  TFOP_COLD bool Take(const char* token) {
    const size_t size = std::strlen(token);
    if (std::strncmp(Next(), token, size) != 0) return false;
    next_ += size;
    return true;
  }

  // Returns the letters, digits and underscores that come next, if any.
  TFOP_COLD std::string_view Word() {
    const char* start = Next();
    while (IsDigit(*next_) || *next_ == '_' || ((*next_ | 32) >= 'a' && (*next_ | 32) <= 'z')) {
      ++next_;
    }
    return {start, static_cast<size_t>(next_ - start)};
  }

  TFOP_COLD void Expect(const char* token) {
    if (!Take(token)) Reject({"it needs \"", token, "\" before \"", Next(), "\"."});
  }

  TFOP_COLD void ExpectEnd() {
    if (*Next()) Reject({"it should end before \"", Next(), "\"."});
  }

  // Call it before each item of a list, with `is_first`. In a set, a comma may follow the last.
  TFOP_COLD bool HasItem(const char* closing, bool& is_first) {
    if (!is_first && !Take(",")) return Expect(closing), false;
    const bool may_end = is_first || (*closing == '}' && !is_json);
    is_first = false;
    return !(may_end && Take(closing));
  }

  TFOP_COLD int64_t Integer() {
    const bool negative = TakeSign();
    const std::string_view digits = Word();
    const uint64_t limit = uint64_t{INT64_MAX} + negative;
    uint64_t value = 0;
    bool fits = !digits.empty();
    for (const char digit : digits) {
      fits &= IsDigit(digit) && value <= (limit - static_cast<unsigned>(digit - '0')) / 10;
      value = value * 10 + static_cast<unsigned>(digit - '0');
    }
    if (!fits) Reject({"\"", digits, "\" is not an integer of 64 bits."});
    return static_cast<int64_t>(negative ? 0 - value : value);
  }

  // Returns a number's text without its decimal point, which strtod would read by the locale.
  TFOP_COLD std::string Real() {
    std::string text = TakeSign() ? "-" : "";
    for (const char* word : {"Infinity", "infinity", "inf", "Inf", "INF", "nan", "NaN", "NAN"}) {
      if (Take(word)) return text + word;
    }
    int64_t exponent = 0;
    bool has_digits = false;
    for (bool has_point = false; IsDigit(*next_) || (*next_ == '.' && !has_point); ++next_) {
      if (*next_ == '.') {
        has_point = true;
      } else {
        text += *next_;
        exponent -= has_point;
        has_digits = true;
      }
    }
    if (!has_digits) Reject({"it needs a number before \"", next_, "\"."});
    if ((*next_ | 32) == 'e') {
      const int sign = *++next_ == '-' ? -1 : 1;
      next_ += *next_ == '-' || *next_ == '+';
      exponent += sign * static_cast<int64_t>(Digits(10, 8));
    }
    return Concat({text, "e", exponent});
  }

  // Reads text in quotes, with the escapes of C or of JSON.
  TFOP_COLD std::string Quoted() {
    const char quote = *Next();
    if (quote != '"' && quote != '\'') Reject({"it needs a quote before \"", next_, "\"."});
    std::string text;
    for (++next_; *next_ != quote;) {
      if (!*next_) Reject({"a quote is not closed."});
      *next_++ == '\\' ? AppendEscaped(text) : void(text += next_[-1]);
    }
    ++next_;
    return text;
  }

  TFOP_COLD std::string_view NameAndColon() {
    const std::string_view name = Word();
    if (name.empty() || !Take(":")) Reject({"it must start with a name and a colon."});
    return name;
  }

  [[noreturn]] TFOP_COLD void Reject(Pieces why) const {
    Invalid({"\"", spec_, "\" is not valid: ", Concat(why)});
  }

  TFOP_INLINE static bool IsDigit(char c) { return c >= '0' && c <= '9'; }

  const bool is_json;

 private:
  // Returns whether the number that starts here is negative.
  TFOP_COLD bool TakeSign() {
    const bool negative = Take("-");
    const bool has_sign = negative || Take("+");
    if ((has_sign && *next_ == ' ') || (*next_ == '0' && IsDigit(next_[1]))) {
      Reject({"a number cannot start as in \"", next_, "\"."});
    }
    return negative;
  }

  TFOP_COLD unsigned Digits(unsigned base, int most) {
    const char* const kDigits = "0123456789abcdef";
    unsigned value = 0;
    int count = 0;
    for (; count < most && *next_; ++count, ++next_) {
      const char* digit = std::strchr(kDigits, *next_ >= 'A' ? *next_ | 32 : *next_);
      if (!digit || digit >= kDigits + base) break;
      value = value * base + static_cast<unsigned>(digit - kDigits);
    }
    if (count == 0) Reject({"it needs a digit or a known escape before \"", next_, "\"."});
    return value;
  }

  TFOP_COLD void AppendEscaped(std::string& text) {
    const char *const kNames = "abfnrtv\\?'\"/", *const kMeanings = "\a\b\f\n\r\t\v\\?'\"/";
    if (const char* name =
            *next_ && (is_json || *next_ != '/') ? std::strchr(kNames, *next_) : nullptr) {
      ++next_;
      text += kMeanings[name - kNames];
    } else if (*next_ != 'u' && *next_ != 'U') {
      const unsigned byte = (*next_ | 32) == 'x' ? (++next_, Digits(16, 2)) : Digits(8, 3);
      if (byte > 255) Reject({"an escape is larger than a byte."});
      text += static_cast<char>(byte);
    } else {
      unsigned code = Digits(16, *next_++ == 'u' ? 4 : 8);
      if (!is_json && code >> 11 == 0xd800 >> 11) Reject({"an escape is a surrogate."});
      if (code >> 10 == 0xd800 >> 10 && next_[0] == '\\' && next_[1] == 'u') {
        next_ += 2;
        code = 0x10000 + ((code & 0x3ff) << 10 | (Digits(16, 4) & 0x3ff));
      }
      // A lone surrogate stands for a byte that is not UTF-8, as in json.h.
      int more = code < 0x80 || code >> 7 == 0xdc80 >> 7 ? 0
                 : code < 0x800                          ? 1
                 : code < 0x10000                        ? 2
                                                         : 3;
      text += static_cast<char>((more ? 0xff80u >> more : 0) | code >> 6 * more);
      while (more--) text += static_cast<char>(0x80 | (code >> 6 * more & 0x3f));
    }
  }

  const char* spec_;
  const char* next_;
};

TFOP_COLD inline bool Equal(std::string_view a, std::string_view b) { return a == b; }

// Returns kAny if there is no dtype of that name.
TFOP_COLD inline DType DTypeNamed(std::string_view name) {
  if (Equal(name, "float16")) return DType::kHalf;
  if (Equal(name, "float32")) return DType::kFloat32;
  if (Equal(name, "float64")) return DType::kFloat64;
  for (int i = 0; i < kDTypeCount; ++i) {
    if (Equal(name, kDTypes[i].name)) return static_cast<DType>(i);
  }
  return DType::kAny;
}

TFOP_END_DETAIL
