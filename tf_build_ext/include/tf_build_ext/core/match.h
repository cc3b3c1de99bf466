// Matching tensors' shapes to an op's shape strings. Sizes and ranks may be unknown, so the same
// code infers static shapes and checks a call.
#pragma once

#include <cstring>
#include <string>

#include "definition.h"

TFOP_BEGIN_DETAIL

// Returns "x", or "xs[2]" for a member of a list.
TFOP_COLD inline std::string NameOf(const Op& op, const TensorOrAttr& tensor) {
  const Argument& argument = op.arguments[tensor.place.argument];
  return argument.list && !argument.optional
             ? Concat({argument.name, "[", tensor.place.member, "]"})
             : Concat({argument.name});
}

class Matcher {
 public:
  Matcher(const Op& op, Arena& arena)
      : op_(op), arena_(arena), named_(NewBindings(op.symbols.size)) {}

  void BindAttr(int symbol, int64_t size) {
    if (size < 0) NegativeAttr(symbol, size);
    named_[symbol].size = size;
  }

  // Checks a tensor against its argument's shape string, and learns the sizes of new names.
  void Match(const TensorOrAttr& tensor) {
    const Pattern& pattern = op_.arguments[tensor.place.argument].pattern;
    if (pattern.text.empty() || tensor.rank == kUnknown) return;
    const int leading = tensor.rank - pattern.terms.size;
    if (pattern.ellipsis && !leading_source_ && leading >= 0) {
      leading_ = {NewBindings(leading), leading};
      leading_source_ = &tensor;
    }
    if (leading != (pattern.ellipsis ? leading_.size : 0)) WrongRank(tensor, pattern);
    for (int axis = 0; axis < tensor.rank; ++axis) {
      const int64_t size = tensor.dims[axis];
      Binding fixed;
      Binding& binding = BindingOf(pattern, axis - leading, fixed);
      if (size == kUnknown || size == binding.size) continue;
      if (binding.size != kUnknown) WrongSize(tensor, pattern, axis, binding);
      binding = {size, &tensor, axis};
    }
  }

  // Fills in the unknown parts of a tensor's shape, as far as its shape string tells them.
  void Resolve(TensorOrAttr& tensor) {
    const Pattern& pattern = op_.arguments[tensor.place.argument].pattern;
    if (pattern.text.empty() || (pattern.ellipsis && !leading_source_)) return;
    const int leading = pattern.ellipsis ? leading_.size : 0, rank = leading + pattern.terms.size;
    int64_t* dims = arena_.Uninitialized<int64_t>(rank);
    for (int axis = 0; axis < rank; ++axis) {
      Binding fixed;
      const int64_t size = BindingOf(pattern, axis - leading, fixed).size;
      dims[axis] = size == kUnknown && tensor.rank == rank ? tensor.dims[axis] : size;
    }
    tensor.dims = dims;
    tensor.rank = rank;
  }

 private:
  // A size, and where it was first seen.
  struct Binding {
    int64_t size = kUnknown;
    const TensorOrAttr* source = nullptr;
    int axis = 0;
  };

  Binding* NewBindings(int count) {
    Binding* bindings = arena_.Uninitialized<Binding>(count);
    for (int i = 0; i < count; ++i) new (bindings + i) Binding();
    return bindings;
  }

  // A negative term is one of the leading sizes. A number or "?" is returned in `fixed`.
  Binding& BindingOf(const Pattern& pattern, int term, Binding& fixed) {
    if (term < 0) return leading_[leading_.size + term];
    if (pattern.terms[term].symbol != kNone) return named_[pattern.terms[term].symbol];
    fixed.size = pattern.terms[term].size;
    return fixed;
  }

  [[noreturn]] TFOP_COLD void NegativeAttr(int symbol, int64_t size) const {
    Invalid({op_.symbols[symbol].name, " is a size, so it cannot be negative, got ", size, "."});
  }

  [[noreturn]] TFOP_COLD void WrongRank(const TensorOrAttr& tensor, const Pattern& pattern) const {
    const int fixed = pattern.terms.size;
    const std::string name = NameOf(op_, tensor);
    if (!pattern.ellipsis || !leading_source_) {
      Mismatch(tensor, {name, " must have rank ", fixed, pattern.ellipsis ? " or more" : "",
                        ", so it must be reshaped"});
    }
    Mismatch(tensor, {name, " must have rank ", leading_.size + fixed, ", because \"...\" is ",
                      ShapeText(leading_source_->dims, leading_.size, ","), " in ",
                      NameOf(op_, *leading_source_)});
  }

  [[noreturn]] TFOP_COLD void WrongSize(const TensorOrAttr& tensor, const Pattern& pattern,
                                        int axis, const Binding& binding) const {
    const int term = axis - (tensor.rank - pattern.terms.size);
    const int symbol = term < 0 ? kNone : pattern.terms[term].symbol;
    const std::string_view name = symbol == kNone ? "" : op_.symbols[symbol].name;
    const std::string origin =
        binding.source
            ? Concat({", as on axis ", binding.axis, " of ", NameOf(op_, *binding.source)})
            : Concat({symbol == kNone ? "" : ", the value of that attr"});
    Mismatch(tensor,
             {"its size on axis ", axis, " is ", tensor.dims[axis], ", but must be equal to ", name,
              symbol == kNone ? "" : " = ", binding.size, origin});
  }

  // Returns the line of the op's Doc that describes an argument, if there is one.
  TFOP_COLD std::string_view Description(std::string_view name) const {
    const std::string start = Concat({name, ":"});
    for (const char* line = op_.doc.data(); line; line = std::strchr(line, '\n')) {
      line += std::strspn(line, " \n");
      if (std::strncmp(line, start.c_str(), start.size()) == 0) {
        return {line, std::strcspn(line, "\n")};
      }
    }
    return {};
  }

  // A wrong output is the fault of the op's author, and not of its caller.
  [[noreturn]] TFOP_COLD void Mismatch(const TensorOrAttr& tensor, Pieces why) const {
    const Argument& argument = op_.arguments[tensor.place.argument];
    const bool is_input = tensor.place.argument < op_.inputs;
    const std::string_view description = Description(argument.name);
    Fail(is_input ? Code::kInvalidArgument : Code::kInternal,
         {NameOf(op_, tensor), " has the shape ", ShapeText(tensor.dims, tensor.rank, ","),
          is_input ? ". Pass " : ", which does not fit ", argument.pattern.text, ": ", Concat(why),
          description.empty() ? "." : ".\n", description});
  }

  const Op& op_;
  Arena& arena_;
  Binding* named_;  // by symbol
  Span<Binding> leading_;
  const TensorOrAttr* leading_source_ = nullptr;  // the first tensor that gave "..." a rank
};

TFOP_END_DETAIL
