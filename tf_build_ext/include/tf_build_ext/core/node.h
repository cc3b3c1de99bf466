// An op with values for its attrs.
#pragma once

#include <string_view>

#include "attr_values.h"

TFOP_BEGIN_DETAIL

struct Node;

// Attrs as a runtime holds them. `read` passes each to Node::Give.
struct EncodedAttrs {
  void (*read)(Node&, std::string_view text);
  std::string_view text;
  Span<const DType> inputs = {};  // Type attrs that are not given come from these.
};

struct Node {
  // The attrs stay unknown, so the op must have no lists.
  TFOP_COLD explicit Node(const Op& definition) : op(definition) { ListTensors(); }

  TFOP_COLD Node(const Op& definition, const EncodedAttrs& given) : op(definition) {
    attrs = arena.New<Span<TensorOrAttr>>(op.attrs.size);
    given.read(*this, given.text);
    InferTypes(given.inputs);
    for (int i = 0; i < attrs.size; ++i) {
      const AttrDef& attr = op.attrs[i];
      if (!attrs[i].data && !attr.has_default) Invalid({"The attr ", attr.name, " has no value."});
      if (!attrs[i].data) attrs[i] = attr.default_value;
      CheckConstraints(attr, attrs[i]);
    }
    ListTensors();
  }

  // Returns the index of an attr that the caller will set. To ignore one that the op lacks would
  // compute something else than was asked for.
  TFOP_COLD int Give(std::string_view name) const {
    for (int i = 0; i < op.attrs.size; ++i) {
      if (Equal(op.attrs[i].name, name)) return i;
    }
    Invalid({"The call gives ", op.name, " the attr ", name,
             ", which this build of the op does not ",
             "have. For a saved graph, install the build that it was saved with, or a later one."});
  }

  const Op& op;
  Span<Span<TensorOrAttr>> attrs;  // empty if they are unknown
  Span<TensorOrAttr> tensors;      // each input and output, with its dtype and no shape
  Span<int> starts;                // where each argument begins in `tensors`, and then their end
  Arena arena;

 private:
  // It stops at a list whose length is not given.
  TFOP_COLD void InferTypes(Span<const DType> dtypes) {
    int64_t next = 0;
    for (int i = 0; i < op.inputs && next >= 0 && next < dtypes.size; ++i) {
      const Argument& input = op.arguments[i];
      const int type = input.type_attr, length = input.length_attr;
      if (input.list && !attrs[length == kNone ? type : length].data) return;
      const int64_t count = LengthOf(input);
      if (type != kNone && !attrs[type].data && count > 0) {
        attrs[type] = arena.New<TensorOrAttr>(1);
        attrs[type][0].dtype = dtypes[static_cast<int>(next)];
      }
      next += count < dtypes.size ? count : dtypes.size;
    }
  }

  TFOP_COLD int64_t LengthOf(const Argument& argument) const {
    if (!argument.list) return 1;
    return argument.length_attr == kNone ? attrs[argument.type_attr].size
                                         : attrs[argument.length_attr][0].integer;
  }

  TFOP_COLD void ListTensors() {
    starts = arena.New<int>(op.arguments.size + 1);
    for (int i = 0; i < op.arguments.size; ++i) {
      const Argument& argument = op.arguments[i];
      const int64_t length = LengthOf(argument);
      if (length < 0 || length > (argument.optional ? 1 : INT32_MAX - starts[i])) {
        Invalid({argument.name, " cannot be a list of ", length, " tensors."});
      }
      starts[i + 1] = starts[i] + static_cast<int>(length);
    }
    tensors = arena.New<TensorOrAttr>(starts[op.arguments.size]);
    for (int i = 0; i < op.arguments.size; ++i) {
      const Argument& argument = op.arguments[i];
      for (int member = 0; member < starts[i + 1] - starts[i]; ++member) {
        TensorOrAttr& tensor = tensors[starts[i] + member];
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

// Reads an object such as {"epsilon": 1e-6}. The text ends with a NUL.
TFOP_COLD inline void ReadJsonAttrs(Node& node, std::string_view text) {
  Scanner scanner(text.data(), /*json=*/true);
  scanner.Expect("{");
  for (bool first = true; scanner.HasItem("}", first);) {
    const int index = node.Give(scanner.Quoted());
    scanner.Expect(":");
    const AttrDef& attr = node.op.attrs[index];
    node.attrs[index] = ValueReader(scanner, node.arena).Read(attr.kind, attr.list);
  }
  scanner.ExpectEnd();
}

TFOP_END_DETAIL
