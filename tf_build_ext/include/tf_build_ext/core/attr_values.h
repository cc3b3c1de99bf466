// Reading an attr's value: a default in a spec string, or an argument in JSON.
#pragma once

#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>

#include "definition.h"
#include "scanner.h"

TFOP_BEGIN_DETAIL

// Returns the number of elements. A runtime would abort on a shape that this refuses.
inline int64_t CountElements(const TensorOrAttr& tensor) {
  const int bytes = InfoOf(tensor.dtype).bytes;
  int64_t count = 1;
  bool valid = bytes != 0 && tensor.rank >= 0 && tensor.rank <= 254;
  for (int axis = 0; valid && axis < tensor.rank; ++axis) {
    valid = tensor.dims[axis] >= 0 && !ProductOverflows(count, tensor.dims[axis]);
    if (valid) count *= tensor.dims[axis];
  }
  if (valid && !ProductOverflows(count, bytes)) return count;
  [&]() TFOP_COLD {
    Fail(valid ? Code::kResourceExhausted : Code::kInvalidArgument,
         {"There can be no tensor of the shape ", ShapeText(tensor.dims, tensor.rank), ": ",
          bytes ? "a size is unknown, or too many elements overflow int64."
                : "its dtype is unknown."});
  }();
  return 0;
}

inline size_t ByteSize(const TensorOrAttr& tensor) {
  return static_cast<size_t>(tensor.size * InfoOf(tensor.dtype).bytes);
}

// Gives a tensor attr, which has its dtype and shape, these bytes. If they are too few, the last
// element is repeated.
TFOP_COLD inline void FillTensor(TensorOrAttr& tensor, std::string_view bytes, Arena& arena) {
  const size_t width = static_cast<size_t>(InfoOf(tensor.dtype).bytes);
  if (tensor.dtype == DType::kString || width == 0) {
    Fail(Code::kUnimplemented, {"A tensor attr must be numeric. For text, use list(string)."});
  }
  tensor.size = CountElements(tensor);
  const size_t total = ByteSize(tensor);
  char* data = static_cast<char*>(tensor.data = std::memset(arena.Allocate(total), 0, total));
  for (size_t filled = bytes.copy(data, total); filled >= width && filled < total; ++filled) {
    data[filled] = data[filled - width];
  }
}

// The size of each number in a tensor's elements, of which a complex one has two.
TFOP_COLD inline size_t PartBytes(DType dtype) {
  const bool is_complex = dtype == DType::kComplex64 || dtype == DType::kComplex128;
  return static_cast<size_t>(InfoOf(dtype).bytes >> is_complex);
}

TFOP_COLD inline void SetText(TensorOrAttr& value, std::string_view text, Arena& arena) {
  value.data = const_cast<char*>(arena.Copy(text).data());
  value.size = static_cast<int64_t>(text.size());
}

// Defaults have the syntax of protobuf's text format. That and JSON differ only in dtypes, shapes,
// tensors and functions.
class ValueReader {
 public:
  TFOP_INLINE ValueReader(Scanner& scanner, Arena& arena)
      : scanner_(scanner), is_json_(scanner.is_json), arena_(arena) {}

  TFOP_COLD Span<TensorOrAttr> Read(AttrKind kind, bool list) {
    if (list) scanner_.Expect("[");
    return ReadItems(kind, list ? "]" : nullptr);
  }

  // With no closing bracket, there is one item.
  TFOP_COLD Span<TensorOrAttr> ReadItems(AttrKind kind, const char* closing) {
    std::string items;
    for (bool first = true; closing ? scanner_.HasItem(closing, first) : items.empty();) {
      TensorOrAttr item = {};
      ReadItem(kind, item);
      Append(items, &item, sizeof item);
    }
    return Keep<TensorOrAttr>(items);
  }

 private:
  // A string serves as a growing array here, since <vector> is slow to compile.
  TFOP_COLD static void Append(std::string& bytes, const void* item, size_t size) {
    bytes.append(static_cast<const char*>(item), size);
  }

  template <class T>
  TFOP_INLINE Span<T> Keep(const std::string& bytes) {
    return {reinterpret_cast<T*>(const_cast<char*>(arena_.Copy(bytes).data())),
            static_cast<int>(bytes.size() / sizeof(T))};
  }

  TFOP_COLD void ReadItem(AttrKind kind, TensorOrAttr& item) {
    switch (kind) {
      case AttrKind::kString:
        return SetText(item, scanner_.Quoted(), arena_);
      case AttrKind::kInt:
        return void(item.integer = scanner_.Integer());
      case AttrKind::kFloat:
        return void(item.real = ReadFloat());
      case AttrKind::kBool:
        return void(item.integer = ReadBool());
      case AttrKind::kType:
        return void(item.dtype = ReadDType());
      case AttrKind::kShape:
        return ReadShape(item);
      case AttrKind::kTensor:
        return ReadTensor(item);
      case AttrKind::kFunc:
        if (is_json_) return SetText(item, scanner_.Quoted(), arena_);
        scanner_.Expect("{");
        for (std::string field; NextField(field);) {
          Equal(field, "name") ? SetText(item, scanner_.Quoted(), arena_) : Unknown(field);
        }
    }
  }

  TFOP_COLD float ReadFloat() {
    const bool is_quoted = is_json_ && scanner_.Take("\"");
    const float value = std::strtof(scanner_.Real().c_str(), nullptr);
    if (is_quoted) scanner_.Expect("\"");
    return value;
  }

  TFOP_COLD bool ReadBool() {
    const std::string_view word = scanner_.Word();
    if (Equal(word, "true") || Equal(word, "True") || Equal(word, "1")) return true;
    if (Equal(word, "false") || Equal(word, "False") || Equal(word, "0")) return false;
    scanner_.Reject({"\"", word, "\" is neither true nor false."});
  }

  TFOP_COLD DType ReadDType() {
    if (!is_json_ && Scanner::IsDigit(*scanner_.Next())) return DType(scanner_.Integer());
    if (!is_json_) scanner_.Expect("DT_");
    const std::string word = is_json_ ? scanner_.Quoted() : std::string(scanner_.Word());
    for (int i = 1; i < kDTypeCount; ++i) {
      std::string name = kDTypes[i].name;
      for (char& letter : name) letter = !is_json_ && letter >= 'a' ? char(letter - 32) : letter;
      if (name == word) return DType(i);
    }
    if (is_json_ && DTypeNamed(word) != DType::kAny) return DTypeNamed(word);
    scanner_.Reject({"there is no dtype ", is_json_ ? "" : "DT_", word, "."});
  }

  // Steps to the value of a message's next field.
  TFOP_COLD bool NextField(std::string& name) {
    if (is_json_) scanner_.Take(",");
    if (scanner_.Take("}")) return false;
    name = is_json_ ? scanner_.Quoted() : std::string(scanner_.Word());
    scanner_.Take(":");
    return true;
  }

  // A repeated field has one value or a list.
  TFOP_COLD bool HasRepeated(bool list, bool& is_first) {
    return list ? scanner_.HasItem("]", is_first) : std::exchange(is_first, false);
  }

  [[noreturn]] TFOP_COLD void Unknown(const std::string& field) const {
    scanner_.Reject({"it has no use for a field \"", field, "\"."});
  }

  TFOP_COLD void ReadShape(TensorOrAttr& shape) {
    std::string dims;
    bool is_unknown = is_json_ && scanner_.Take("null");
    if (!is_json_) {
      scanner_.Expect("{");
      for (std::string field; NextField(field);) {
        if (Equal(field, "unknown_rank")) {
          is_unknown = ReadBool();
        } else {
          if (!Equal(field, "dim")) Unknown(field);
          const bool list = scanner_.Take("[");
          for (bool first = true; HasRepeated(list, first);) AppendSize(dims, ReadDim());
        }
      }
    } else if (!is_unknown) {
      scanner_.Expect("[");
      for (bool first = true; scanner_.HasItem("]", first);) {
        AppendSize(dims, scanner_.Take("null") ? kUnknown : scanner_.Integer());
      }
    }
    const Span<int64_t> kept = Keep<int64_t>(dims);
    shape.dims = kept.data;
    shape.rank = is_unknown ? static_cast<int>(kUnknown) : kept.size;
  }

  TFOP_COLD int64_t ReadDim() {
    int64_t size = 0;
    scanner_.Expect("{");
    for (std::string field; NextField(field);) {
      if (Equal(field, "name")) {
        scanner_.Quoted();
      } else {
        Equal(field, "size") ? void(size = scanner_.Integer()) : Unknown(field);
      }
    }
    return size;
  }

  TFOP_COLD void AppendSize(std::string& dims, int64_t size) const {
    if (size < kUnknown) scanner_.Reject({"a size cannot be ", size, "."});
    Append(dims, &size, sizeof size);
  }

  TFOP_COLD void ReadTensor(TensorOrAttr& tensor) {
    std::string bytes, integers;
    scanner_.Expect("{");
    for (std::string field; NextField(field);) {
      if (Equal(field, "dtype")) {
        tensor.dtype = ReadDType();
      } else if (Equal(field, is_json_ ? "shape" : "tensor_shape")) {
        ReadShape(tensor);
      } else if (Equal(field, is_json_ ? "bytes" : "tensor_content")) {
        bytes = scanner_.Quoted();
      } else if (field.size() > 4 && Equal(field.c_str() + field.size() - 4, "_val")) {
        const bool list = scanner_.Take("[");
        for (bool first = true; HasRepeated(list, first);) ReadElement(field, bytes, integers);
      } else {
        Unknown(field);
      }
    }
    // Like the runtimes, this assumes a little-endian machine.
    for (size_t i = 0; i < integers.size(); i += 8)
      bytes.append(integers, i, PartBytes(tensor.dtype));
    FillTensor(tensor, bytes, arena_);
  }

  // An integer is narrowed later, because the dtype may follow it.
  TFOP_COLD void ReadElement(std::string_view field, std::string& bytes, std::string& integers) {
    if (Equal(field, "float_val") || Equal(field, "scomplex_val")) {
      const float value = ReadFloat();
      Append(bytes, &value, sizeof value);
    } else if (Equal(field, "double_val") || Equal(field, "dcomplex_val")) {
      const double value = std::strtod(scanner_.Real().c_str(), nullptr);
      Append(bytes, &value, sizeof value);
    } else {
      const int64_t value = Equal(field, "bool_val") ? ReadBool() : scanner_.Integer();
      Append(integers, &value, sizeof value);
    }
  }

  Scanner& scanner_;
  const bool is_json_;
  Arena& arena_;
};

TFOP_INLINE constexpr uint32_t Bit(DType dtype) {
  return static_cast<unsigned>(dtype) < 32 ? 1u << static_cast<int>(dtype) : 0;
}

TFOP_INLINE inline std::string_view TextOf(const TensorOrAttr& value) {
  return {static_cast<const char*>(value.data), static_cast<size_t>(value.size)};
}

TFOP_COLD inline void CheckConstraints(const AttrDef& attr, Span<TensorOrAttr> values) {
  const int64_t number = attr.list ? values.size : attr.has_minimum ? values[0].integer : 0;
  if (attr.has_minimum && number < attr.minimum) {
    Invalid({attr.list ? "The length of " : "", attr.name, " is ", number,
             ", but must be at least ", attr.minimum, "."});
  }
  for (const TensorOrAttr& value : values) {
    const bool is_type = attr.kind == AttrKind::kType;
    bool fits =
        is_type ? attr.allowed == ~0u || attr.allowed & Bit(value.dtype) : !attr.choices.size;
    for (const TensorOrAttr& choice : attr.choices) fits |= Equal(TextOf(choice), TextOf(value));
    if (fits) continue;
    Invalid({attr.name, " is ", is_type ? InfoOf(value.dtype).name : TextOf(value), ", which \"",
             attr.spec, "\" does not allow."});
  }
}

TFOP_END_DETAIL
