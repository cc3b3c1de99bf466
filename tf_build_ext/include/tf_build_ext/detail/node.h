// An op with values for its attrs, read from a serialized NodeDef.
//
// The C API has a getter for most kinds of attr, but none for shapes in 2.20 and 2.21, and none
// outside a kernel. The protobuf's encoding is the same in every release, as SavedModels hold it.
#pragma once

#include <cstring>
#include <string_view>

#include "definition.h"

TFOP_BEGIN_DETAIL

// Steps through the fields of a serialized protobuf message.
class Fields {
 public:
  TFOP_INLINE explicit Fields(std::string_view message)
      : next_(message.data()), end_(message.data() + message.size()) {}

  TFOP_COLD bool Next() {
    if (next_ == end_) return false;
    const uint64_t key = Read(kVarint);
    number = static_cast<int>(key >> 3);
    encoding = static_cast<int>(key & 7);
    bits = Read(encoding);
    if (encoding == kBytes) bytes = {Skip(bits), static_cast<size_t>(bits)};
    return true;
  }

  // Steps through one repeated field, packed or not. `item_encoding` is that of its items.
  TFOP_COLD bool NextItem(int wanted, int item_encoding) {
    while (!packed_end_ || next_ == packed_end_) {
      packed_end_ = nullptr;
      if (!Next()) return false;
      if (number != wanted) continue;
      if (encoding == item_encoding) return true;
      if (encoding != kBytes) Damaged();
      packed_end_ = next_;
      next_ = bytes.data();
    }
    bits = Read(item_encoding);
    return true;
  }

  TFOP_COLD int Count(int wanted, int item_encoding) const {
    int count = 0;
    for (Fields copy = *this; copy.NextItem(wanted, item_encoding);) ++count;
    return count;
  }

  // These return a field that occurs once, or its default.
  TFOP_COLD std::string_view Bytes(int wanted) const {
    Fields copy = *this;
    return copy.NextItem(wanted, kBytes) ? copy.bytes : std::string_view();
  }
  TFOP_COLD int64_t Integer(int wanted) const {
    Fields copy = *this;
    return copy.NextItem(wanted, kVarint) ? static_cast<int64_t>(copy.bits) : 0;
  }

  enum { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };
  int number = 0, encoding = 0;
  uint64_t bits = 0;
  std::string_view bytes;

 private:
  [[noreturn]] TFOP_COLD static void Damaged() { Invalid({"The op's NodeDef is damaged."}); }

  TFOP_COLD const char* Skip(uint64_t size) {
    if (size > static_cast<uint64_t>(end_ - next_)) Damaged();
    next_ += size;
    return next_ - size;
  }

  TFOP_COLD uint64_t Read(int how) {
    const int fixed_bits = how == kFixed32 ? 32 : how == kFixed64 ? 64 : 0;
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += fixed_bits ? 8 : 7) {
      const uint64_t byte = static_cast<unsigned char>(*Skip(1));
      value |= (fixed_bits ? byte : byte & 0x7f) << shift;
      if (fixed_bits ? shift + 8 == fixed_bits : byte < 0x80) break;
    }
    return value;
  }

  const char* next_;
  const char* end_;
  const char* packed_end_ = nullptr;
};

// Returns the number of elements. TensorFlow would abort on a shape that this refuses.
inline int64_t CountElements(const Value& tensor) {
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

inline size_t ByteSize(const Value& tensor) {
  return static_cast<size_t>(tensor.size * InfoOf(tensor.dtype).bytes);
}

TFOP_COLD inline void ReadShape(std::string_view message, Value& value, Arena& arena) {
  Fields shape(message);
  const int rank = shape.Count(2, Fields::kBytes);
  value.rank = shape.Integer(3) ? static_cast<int>(kUnknown) : rank;
  int64_t* dims = arena.Uninitialized<int64_t>(rank);
  value.dims = dims;
  while (shape.NextItem(2, Fields::kBytes)) *dims++ = Fields(shape.bytes).Integer(1);
}

// A TensorProto has its elements as raw bytes, or in a field for their dtype. If that field has too
// few, the last one is repeated. Like TensorFlow, this assumes a little-endian machine.
TFOP_COLD inline void ReadTensor(std::string_view message, Value& value, Arena& arena) {
  Fields tensor(message);
  value.dtype = static_cast<DType>(tensor.Integer(1));
  const size_t width = static_cast<size_t>(InfoOf(value.dtype).bytes);
  if (value.dtype == DType::kString || width == 0) {
    Fail(Code::kUnimplemented, {"A tensor attr must be numeric. For text, use list(string)."});
  }
  ReadShape(tensor.Bytes(2), value, arena);
  value.size = CountElements(value);
  const size_t total = static_cast<size_t>(value.size) * width;
  char* data = static_cast<char*>(value.data = std::memset(arena.Allocate(total), 0, total));
  size_t filled = tensor.Bytes(4).copy(data, total);
  const size_t part = value.dtype == DType::kComplex64 ? 4 : width > 8 ? 8 : width;
  const int encoding = value.dtype == DType::kFloat32 || value.dtype == DType::kComplex64
                           ? Fields::kFixed32
                       : value.dtype == DType::kFloat64 || width > 8 ? Fields::kFixed64
                                                                     : Fields::kVarint;
  for (const int field : {5, 6, 7, 9, 10, 11, 12, 13, 16, 17}) {
    for (Fields items = tensor; filled < total && items.NextItem(field, encoding); filled += part) {
      std::memcpy(data + filled, &items.bits, part);
    }
  }
  for (; filled >= width && filled < total; ++filled) data[filled] = data[filled - width];
}

TFOP_COLD inline Span<Value> ReadAttr(std::string_view message, const Attr& attr, Arena& arena) {
  // AttrValue and its ListValue number their fields alike, in the order of AttrKind.
  const AttrKind kind = attr.kind;
  const int field = kind == AttrKind::kFunc && !attr.list ? 10 : 2 + static_cast<int>(kind);
  const bool varint = kind == AttrKind::kInt || kind == AttrKind::kBool || kind == AttrKind::kType;
  const int encoding = varint                     ? Fields::kVarint
                       : kind == AttrKind::kFloat ? Fields::kFixed32
                                                  : Fields::kBytes;
  Fields items(attr.list ? Fields(message).Bytes(1) : message);
  const Span<Value> values = arena.New<Value>(items.Count(field, encoding));
  if (!attr.list && values.size != 1) Invalid({"The attr ", attr.name, " has no value."});
  for (Value& value : values) {
    items.NextItem(field, encoding);
    std::memcpy(&value.integer, &items.bits, sizeof items.bits);
    if (kind == AttrKind::kType) value.dtype = static_cast<DType>(items.bits);
    if (kind == AttrKind::kShape) ReadShape(items.bytes, value, arena);
    if (kind == AttrKind::kTensor) ReadTensor(items.bytes, value, arena);
    if (kind == AttrKind::kString || kind == AttrKind::kFunc) {
      const std::string_view text =
          arena.Copy(kind == AttrKind::kFunc ? Fields(items.bytes).Bytes(1) : items.bytes);
      value.data = const_cast<char*>(text.data());
      value.size = static_cast<int64_t>(text.size());
    }
  }
  return values;
}

// Returns a serialized AttrValue, which is empty if the node has no such attr.
TFOP_COLD inline std::string_view FindAttrValue(std::string_view node_def, std::string_view name) {
  for (Fields entries(node_def); entries.NextItem(5, Fields::kBytes);) {
    const Fields entry(entries.bytes);
    if (entry.Bytes(1) == name) return entry.Bytes(2);
  }
  return {};
}

struct Node {
  // With no NodeDef the attrs stay unknown, and the op must have no lists.
  TFOP_COLD Node(const Op& definition, std::string_view node_def) : op(definition) {
    if (!node_def.empty()) attrs = arena.New<Span<Value>>(op.attrs.size);
    for (int i = 0; i < attrs.size; ++i) {
      attrs[i] = ReadAttr(FindAttrValue(node_def, op.attrs[i].name), op.attrs[i], arena);
    }
    RefuseUnknownAttrs(node_def);
    ListTensors();
  }

  TFOP_INLINE static std::string_view OpName(std::string_view node_def) {
    return Fields(node_def).Bytes(2);
  }

  const Op& op;
  Span<Span<Value>> attrs;  // empty if they are unknown
  Span<Value> tensors;      // each input and output, with its dtype and no shape
  Span<int> starts;         // where each argument begins in `tensors`, and then their end
  Arena arena;

 private:
  // TensorFlow only logs one, and the kernel would then compute something else than was saved.
  TFOP_COLD void RefuseUnknownAttrs(std::string_view node_def) const {
    for (Fields entries(node_def); entries.NextItem(5, Fields::kBytes);) {
      const std::string_view name = Fields(entries.bytes).Bytes(1);
      bool is_known = name.empty() || name[0] == '_';  // Those are TensorFlow's own.
      for (const Attr& attr : op.attrs) is_known |= attr.name == name;
      if (is_known) continue;
      Invalid({"The graph gives ", op.name, " the attr ", name,
               ", which this build of the op does ",
               "not have. Install the build that the graph was saved with, or a later one."});
    }
  }

  TFOP_COLD void ListTensors() {
    starts = arena.New<int>(op.arguments.size + 1);
    for (int i = 0; i < op.arguments.size; ++i) {
      const Argument& argument = op.arguments[i];
      const int64_t length = !argument.list ? 1
                             : argument.length_attr == kNone
                                 ? attrs[argument.type_attr].size
                                 : attrs[argument.length_attr][0].integer;
      if (length < 0 || length > INT32_MAX - starts[i]) {
        Invalid({argument.name, " cannot be a list of ", length, " tensors."});
      }
      starts[i + 1] = starts[i] + static_cast<int>(length);
    }
    tensors = arena.New<Value>(starts[op.arguments.size]);
    for (int i = 0; i < op.arguments.size; ++i) {
      const Argument& argument = op.arguments[i];
      for (int member = 0; member < starts[i + 1] - starts[i]; ++member) {
        Value& tensor = tensors[starts[i] + member];
        tensor.place = {i, member};
        tensor.rank = kUnknown;
        tensor.dtype = argument.dtype;
        if (argument.type_attr == kNone || attrs.size == 0) continue;
        tensor.dtype =
            attrs[argument.type_attr][op.attrs[argument.type_attr].list ? member : 0].dtype;
      }
    }
  }
};

TFOP_END_DETAIL
