// A node's attrs, which LiteRT's converter stores as a map in the FlexBuffers format.
#pragma once

#include <cstring>
#include <string>

#include "api.h"
#include "tf_build_ext/core/node.h"

TFOP_BEGIN_DETAIL
namespace litert {

// One value in a FlexBuffer. It reads nothing outside the buffer.
class Flex {
 public:
  enum Type { kInt = 1, kFloat = 3, kKey = 4, kString = 5, kMap = 9, kBool = 26 };

  // The last two bytes have the type and the width of the value before them.
  TFOP_COLD static Flex Root(std::string_view bytes) {
    const Flex buffer = {bytes, 0, 0, 0, 0};
    const size_t width = buffer.Load(bytes.size() - 1, 1);
    return buffer.Packed(bytes.size() - 2 - width, width, bytes.size() - 2);
  }

  TFOP_COLD size_t Count() const { return Load(Target() - item_width, item_width); }

  // A map has its values, and then their types. Before them is the way to its keys.
  TFOP_COLD Flex Value(size_t index) const {
    const size_t items = Expect(kMap).Target();
    return Packed(items + index * item_width, item_width, items + Count() * item_width + index);
  }

  TFOP_COLD std::string_view Key(size_t index) const {
    const size_t items = Expect(kMap).Target();
    const size_t key_width = Load(items - 2 * item_width, item_width);
    return Flex{bytes, items - 3 * item_width, item_width, kKey + kToList, key_width}
        .Item(index)
        .UntilNul();
  }

  // The converter's lists have items of one type.
  TFOP_COLD Flex Item(size_t index) const {
    return {bytes, Target() + index * item_width, item_width, type - kToList, 0};
  }

  TFOP_COLD int64_t Integer(Type expected = kInt) const {
    const uint64_t bits = Expect(expected).Load(place, width);
    return static_cast<int64_t>(bits << (64 - 8 * width)) >> (64 - 8 * width);
  }

  TFOP_COLD float Real() const {
    const uint64_t bits = Expect(kFloat).Load(place, width);
    float narrow;
    double wide;
    std::memcpy(&narrow, &bits, sizeof narrow);
    std::memcpy(&wide, &bits, sizeof wide);
    return width == sizeof wide ? static_cast<float>(wide) : narrow;
  }

  TFOP_COLD std::string_view Text() const {
    if (Expect(kString).item_width) return Slice(Target(), Count());
    // A list does not record how wide its strings' lengths are.
    const std::string_view text = UntilNul();
    for (size_t tried = 1; tried <= 4 && tried <= Target(); tried *= 2) {
      if (Load(Target() - tried, tried) == text.size()) return text;
    }
    Invalid({"LiteRT cannot pass a list of strings of which one has a NUL."});
  }

  std::string_view bytes;
  size_t place, width;
  int type;
  size_t item_width;

 private:
  static constexpr int kToList = 10;  // from the type of an item to that of its list

  TFOP_COLD static void Require(bool is_valid) {
    if (!is_valid) Invalid({"The node's attrs are damaged. Convert the model again."});
  }

  TFOP_COLD const Flex& Expect(Type expected) const {
    if (type == expected) return *this;
    Invalid({"An attr is of another kind than in this build of the op. Convert the model again."});
  }

  TFOP_COLD std::string_view Slice(size_t start, size_t size) const {
    Require(start <= bytes.size() && size <= bytes.size() - start);
    return {bytes.data() + start, size};
  }

  TFOP_COLD uint64_t Load(size_t start, size_t size) const {
    uint64_t value = 0;
    Require(size >= 1 && size <= sizeof value);
    std::memcpy(&value, Slice(start, size).data(), size);
    return value;
  }

  TFOP_COLD Flex Packed(size_t start, size_t size, size_t type_place) const {
    const int packed = static_cast<int>(Load(type_place, 1));
    return {bytes, start, size, packed >> 2, size_t{1} << (packed & 3)};
  }

  // A string, a list or a map is stored earlier, at this distance.
  TFOP_COLD size_t Target() const { return place - Load(place, width); }

  TFOP_COLD std::string_view UntilNul() const {
    size_t size = 0;
    while (Load(Target() + size, 1)) ++size;
    return Slice(Target(), size);
  }
};

// The converter leaves out all others, with no error. It takes "device" for the node's own.
TFOP_COLD inline bool IsConverted(const AttrDef& attr) {
  return attr.name != "device" && attr.kind <= (attr.list ? AttrKind::kFloat : AttrKind::kType);
}

TFOP_COLD inline void ReadItem(const Flex& value, AttrKind kind, TensorOrAttr& item, Arena& arena) {
  if (kind == AttrKind::kString) SetText(item, value.Text(), arena);
  if (kind == AttrKind::kInt) item.integer = value.Integer();
  if (kind == AttrKind::kFloat) item.real = value.Real();
  if (kind == AttrKind::kBool) item.integer = value.Integer(Flex::kBool);
  if (kind == AttrKind::kType) item.dtype = DTypeOf(value.Integer(), /*in_file=*/true);
}

TFOP_COLD inline void ReadAttrs(detail::Node& node, std::string_view bytes) {
  const Flex map = bytes.empty() ? Flex{} : Flex::Root(bytes);
  for (size_t i = 0; !bytes.empty() && i < map.Count(); ++i) {
    if (map.Key(i).substr(0, 1) == "_") continue;  // It is meant for the graph's optimizer.
    const int index = node.Give(map.Key(i));
    const AttrDef& attr = node.op.attrs[index];
    const Flex value = map.Value(i);
    const size_t count = attr.list ? value.Count() : 1;
    if (count > bytes.size()) Invalid({"The attr ", attr.name, " is damaged."});
    node.attrs[index] = node.arena.New<TensorOrAttr>(static_cast<int>(count));
    for (int k = 0; k < node.attrs[index].size; ++k) {
      ReadItem(attr.list ? value.Item(k) : value, attr.kind, node.attrs[index][k], node.arena);
    }
  }
  // It also leaves out an empty list, and a dtype that it does not know. So such an attr's absence
  // does not mean its default.
  for (int i = 0; i < node.attrs.size; ++i) {
    const AttrDef& attr = node.op.attrs[i];
    if (node.attrs[i].data) continue;
    if (attr.list ? attr.default_value.size : attr.kind == AttrKind::kType && !attr.is_inferred) {
      Invalid({"The model has no value for the attr ", attr.name, ". LiteRT's converter drops ",
               attr.list ? "an empty list, so make that the default." : "some dtypes."});
    }
    if (attr.list) node.attrs[i] = node.arena.New<TensorOrAttr>(0);
  }
}

}  // namespace litert
TFOP_END_DETAIL
