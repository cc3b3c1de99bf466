// The shapes of one use of an op: its inputs are checked, and its outputs' shapes worked out.
#pragma once

#include <cstring>

#include "match.h"
#include "node.h"

TFOP_BEGIN_DETAIL

class ShapeContext {
 public:
  // The caller gives the inputs their shapes, and then calls InferShapes.
  explicit ShapeContext(const Node& source)
      : node(source), op(source.op), tensors(CopyTensors()), matcher_(op, arena) {}

  Span<TensorOrAttr> Tensors(int argument) const {
    return {tensors.data + node.starts[argument],
            node.starts[argument + 1] - node.starts[argument]};
  }
  Span<TensorOrAttr> Inputs() const { return {tensors.data, node.starts[op.inputs]}; }
  Span<TensorOrAttr> Outputs() const { return {Inputs().end(), tensors.size - Inputs().size}; }

  bool IsVariable(const TensorOrAttr& tensor) const {
    return op.arguments[tensor.place.argument].variable;
  }

  // Returns what a function's parameter gets, if its first `arguments` parameters are tensors.
  Span<TensorOrAttr> ValuesFor(int position, int arguments) const {
    return position < arguments ? Tensors(position)
                                : node.attrs[op.value_attrs[position - arguments]];
  }

  std::string_view NameFor(int position, int arguments) const {
    return position < arguments ? op.arguments[position].name
                                : op.attrs[op.value_attrs[position - arguments]].name;
  }

  // `is_static` says that parts of the inputs' shapes, or the attrs, may be unknown.
  void InferShapes(bool is_static) {
    for (int i = 0; i < op.symbols.size && node.attrs.size; ++i) {
      if (op.symbols[i].attr != kNone)
        matcher_.BindAttr(i, node.attrs[op.symbols[i].attr][0].integer);
    }
    for (const TensorOrAttr& input : Inputs()) matcher_.Match(input);
    if (op.has_lists) BindAbsentSizes();
    if (is_static) {
      for (TensorOrAttr& input : Inputs()) matcher_.Resolve(input);
    }
    for (output_ = op.inputs; output_ < op.arguments.size; ++output_) {
      if (op.arguments[output_].shape_function.pointer) RunShapeFunction();
      for (TensorOrAttr& output : Tensors(output_)) matcher_.Resolve(output);
    }
  }

  // The output whose shape function is running.
  Span<TensorOrAttr> CurrentOutput() const { return Tensors(output_); }

  void SetShape(TensorOrAttr& output, const Shape& shape) {
    if (!shape.has_rank()) return;
    output.rank = shape.rank();
    output.dims = CopyDims(shape);
    matcher_.Match(output);
  }

  const int64_t* CopyDims(const Shape& shape) {
    int64_t* dims = arena.Uninitialized<int64_t>(shape.rank());
    std::memcpy(dims, shape.data(), sizeof *dims * static_cast<size_t>(shape.rank()));
    return dims;
  }

  const Node& node;
  const Op& op;
  Arena arena;
  const Span<TensorOrAttr> tensors;

 private:
  Span<TensorOrAttr> CopyTensors() {
    const int count = node.tensors.size;
    TensorOrAttr* copy = arena.Uninitialized<TensorOrAttr>(count);
    std::memcpy(copy, node.tensors.data, sizeof *copy * static_cast<size_t>(count));
    return {copy, count};
  }

  // A size that only absent inputs have is 0, so that the gradient of one can have a shape.
  TFOP_COLD void BindAbsentSizes() {
    for (int symbol = 0; symbol < op.symbols.size; ++symbol) {
      bool is_absent = false, is_present = op.symbols[symbol].attr != kNone;
      for (int i = 0; i < op.inputs; ++i) {
        for (const Term& term : op.arguments[i].pattern.terms) {
          if (term.symbol == symbol) (Tensors(i).size ? is_present : is_absent) = true;
        }
      }
      if (is_absent && !is_present) matcher_.BindAttr(symbol, 0);
    }
  }

  TFOP_COLD void RunShapeFunction() {
    const Function<ShapeContext>& function = op.arguments[output_].shape_function;
    if (function.parameters.size > op.inputs && node.attrs.size == 0) return;
    try {
      function.invoke(function.pointer, *this);
    } catch (const NotKnown&) {
      // The shape stays unknown, apart from what the shape string says.
    }
  }

  Matcher matcher_;
  int output_ = 0;
};

// A runtime may abort where it meets a static shape that no tensor could have.
TFOP_COLD inline void InferStaticShapes(ShapeContext& context) {
  context.InferShapes(/*is_static=*/true);
  for (const TensorOrAttr& output : context.Outputs()) {
    if (output.rank == kUnknown) continue;
    int64_t* dims = context.arena.Uninitialized<int64_t>(output.rank);
    for (int i = 0; i < output.rank; ++i) dims[i] = output.dims[i] == kUnknown ? 1 : output.dims[i];
    CountElements({nullptr, 0, dims, output.rank, DType::kUInt8, {}});
  }
}

TFOP_END_DETAIL
