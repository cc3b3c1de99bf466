// Writing JSON. attr_values.h reads the values of attrs back.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

#include "attr_values.h"
#include "report.h"

TFOP_BEGIN_DETAIL

// Collects the items of a list, or the members of an object.
class Json {
 public:
  TFOP_COLD void Add(std::string_view json) {
    items_ += Concat({items_.empty() ? "" : ", ", json});
  }
  TFOP_COLD void Set(std::string_view name, Piece json) { Add(Concat({Text(name), ": ", json})); }
  TFOP_COLD std::string List() const { return Concat({"[", items_, "]"}); }
  TFOP_COLD std::string Object() const { return Concat({"{", items_, "}"}); }

  // A byte that is not UTF-8 becomes a lone surrogate, as with Python's "surrogateescape".
  TFOP_COLD static std::string Text(std::string_view given) {
    const std::string text(given);
    std::string json = "\"";
    for (size_t at = 0; at < text.size();) {
      const unsigned byte = static_cast<unsigned char>(text[at]);
      const size_t length = static_cast<size_t>(CharacterLength(&text[at]));
      if (length && byte >= ' ' && byte != '"' && byte != '\\') {
        json.append(text, at, length);
      } else {
        char escape[8];
        std::snprintf(escape, sizeof escape, "\\u%04x", length ? byte : 0xdc00 | byte);
        json += escape;
      }
      at += length ? length : 1;
    }
    return json += '"';
  }

  TFOP_COLD static std::string TextOrNull(std::string_view text) {
    return text.empty() ? "null" : Text(text);
  }

  TFOP_COLD static std::string ShapeOf(const TensorOrAttr& value) {
    Json sizes;
    for (int i = 0; i < value.rank; ++i)
      sizes.Add(value.dims[i] < 0 ? "null" : Concat({value.dims[i]}));
    return value.rank < 0 ? "null" : sizes.List();
  }

  TFOP_COLD static std::string Attr(const AttrDef& attr, Span<TensorOrAttr> values) {
    Json items;
    for (const TensorOrAttr& value : values) items.Add(Item(attr.kind, value));
    return attr.list ? items.List() : items.items_;
  }

 private:
  TFOP_COLD static std::string Item(AttrKind kind, const TensorOrAttr& value) {
    if (kind == AttrKind::kInt) return Concat({value.integer});
    if (kind == AttrKind::kFloat) return Real(value.real);
    if (kind == AttrKind::kBool) return Concat({value.integer != 0});
    if (kind == AttrKind::kType) return Text(InfoOf(value.dtype).name);
    if (kind == AttrKind::kShape) return ShapeOf(value);
    if (kind != AttrKind::kTensor) return Text(TextOf(value));
    Json tensor;
    tensor.Set("dtype", Text(InfoOf(value.dtype).name));
    tensor.Set("shape", ShapeOf(value));
    tensor.Set("bytes", Text({static_cast<const char*>(value.data), ByteSize(value)}));
    return tensor.Object();
  }

  // It has the fewest digits that give the same float, and no decimal point, which is the locale's.
  // JSON has no other way to write NaN and the infinities than as text.
  TFOP_COLD static std::string Real(float value) {
    const uint32_t bits = BitCast<uint32_t>(value);  // -ffast-math would drop a test for NaN.
    if ((bits >> 23 & 0xff) == 0xff)
      return bits << 9 ? "\"nan\"" : bits >> 31 ? "\"-inf\"" : "\"inf\"";
    for (int decimals = 0;; ++decimals) {
      char printed[32];
      std::snprintf(printed, sizeof printed, "%.*e", decimals, static_cast<double>(value));
      const char* exponent = std::strrchr(printed, 'e');
      std::string json;
      for (const char* next = printed; next < exponent; ++next) {
        if (*next == '-' || Scanner::IsDigit(*next)) json += *next;
      }
      json += Concat({"e", std::atoi(exponent + 1) - decimals});
      if (decimals == 8 || std::strtof(json.c_str(), nullptr) == value) return json;
    }
  }

  std::string items_;
};

TFOP_END_DETAIL
