// Reading attrs from a serialized NodeDef, and writing protobuf fields.
//
// The C API has a getter for most kinds of attr, but none for shapes in 2.20 and 2.21, and none
// outside a kernel. The protobuf's encoding is the same in every release, as SavedModels hold it.
#pragma once

#include <cstring>
#include <string_view>

#include "tf_build_ext/core/node.h"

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

TFOP_COLD inline void ReadShape(std::string_view message, TensorOrAttr& value, Arena& arena) {
  Fields shape(message);
  const int rank = shape.Count(2, Fields::kBytes);
  value.rank = shape.Integer(3) ? static_cast<int>(kUnknown) : rank;
  int64_t* dims = arena.Uninitialized<int64_t>(rank);
  value.dims = dims;
  while (shape.NextItem(2, Fields::kBytes)) *dims++ = Fields(shape.bytes).Integer(1);
}

// A TensorProto has its elements as raw bytes, or in a field for their dtype.
TFOP_COLD inline void ReadTensor(std::string_view message, TensorOrAttr& value, Arena& arena) {
  Fields tensor(message);
  const DType dtype = value.dtype = static_cast<DType>(tensor.Integer(1));
  ReadShape(tensor.Bytes(2), value, arena);
  const int encoding = dtype == DType::kFloat32 || dtype == DType::kComplex64    ? Fields::kFixed32
                       : dtype == DType::kFloat64 || dtype == DType::kComplex128 ? Fields::kFixed64
                                                                                 : Fields::kVarint;
  std::string bytes(tensor.Bytes(4));
  for (const int field : {5, 6, 7, 9, 10, 11, 12, 13, 16, 17}) {
    for (Fields items = tensor; dtype != DType::kString && items.NextItem(field, encoding);) {
      bytes.append(reinterpret_cast<const char*>(&items.bits), PartBytes(dtype));
    }
  }
  FillTensor(value, bytes, arena);
}

TFOP_COLD inline Span<TensorOrAttr> ReadAttr(std::string_view message, const AttrDef& attr,
                                             Arena& arena) {
  // AttrValue and its ListValue number their fields alike, in the order of AttrKind.
  const AttrKind kind = attr.kind;
  const int field = kind == AttrKind::kFunc && !attr.list ? 10 : 2 + static_cast<int>(kind);
  const bool varint = kind == AttrKind::kInt || kind == AttrKind::kBool || kind == AttrKind::kType;
  const int encoding = varint                     ? Fields::kVarint
                       : kind == AttrKind::kFloat ? Fields::kFixed32
                                                  : Fields::kBytes;
  Fields items(attr.list ? Fields(message).Bytes(1) : message);
  const Span<TensorOrAttr> values = arena.New<TensorOrAttr>(items.Count(field, encoding));
  if (!attr.list && values.size != 1) Invalid({"The attr ", attr.name, " has no value."});
  for (TensorOrAttr& value : values) {
    items.NextItem(field, encoding);
    std::memcpy(&value.integer, &items.bits, sizeof items.bits);
    if (kind == AttrKind::kType) value.dtype = static_cast<DType>(items.bits);
    if (kind == AttrKind::kShape) ReadShape(items.bytes, value, arena);
    if (kind == AttrKind::kTensor) ReadTensor(items.bytes, value, arena);
    if (kind == AttrKind::kString || kind == AttrKind::kFunc) {
      SetText(value, kind == AttrKind::kFunc ? Fields(items.bytes).Bytes(1) : items.bytes, arena);
    }
  }
  return values;
}

TFOP_COLD inline void ReadNodeDef(Node& node, std::string_view node_def) {
  for (Fields entries(node_def); entries.NextItem(5, Fields::kBytes);) {
    const Fields entry(entries.bytes);
    if (Equal(entry.Bytes(1).substr(0, 1), "_")) continue;  // Those are TensorFlow's own.
    const int index = node.Give(entry.Bytes(1));
    node.attrs[index] = ReadAttr(entry.Bytes(2), node.op.attrs[index], node.arena);
  }
}

TFOP_INLINE inline std::string_view OpNameIn(std::string_view node_def) {
  return Fields(node_def).Bytes(2);
}

// These write one field of a protobuf message.
TFOP_COLD inline std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes += static_cast<char>(value);
}
TFOP_COLD inline std::string IntegerField(unsigned number, int64_t value) {
  return Concat({Varint(number << 3), Varint(static_cast<uint64_t>(value))});
}
TFOP_COLD inline std::string BytesField(unsigned number, Pieces pieces) {
  const std::string bytes = Concat(pieces);
  return Concat({Varint(number << 3 | Fields::kBytes), Varint(bytes.size()), bytes});
}

// Returns an entry of a NodeDef's attrs.
TFOP_COLD inline std::string AttrField(std::string_view name, std::string_view value) {
  return BytesField(5, {BytesField(1, {name}), BytesField(2, {value})});
}

TFOP_END_DETAIL
