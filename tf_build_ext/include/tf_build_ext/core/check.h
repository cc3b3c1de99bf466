// Checking that a kernel or a shape function fits its op, and finding the kernel's dtypes.
#pragma once

#include <string>

#include "convert.h"
#include "parse.h"

TFOP_BEGIN_DETAIL

// Compares a function's parameters with the op's arguments and attrs. It throws at a difference.
class ParameterCheck {
 public:
  // A shape function takes the inputs, as shapes. A kernel takes the device and all arguments.
  TFOP_INLINE ParameterCheck(const Op& op, Span<const Parameter> parameters, bool is_kernel)
      : op_(op),
        parameters_(parameters),
        is_kernel_(is_kernel),
        tensors_(is_kernel ? op.arguments.size : op.inputs),
        count_(tensors_ + op.value_attrs.size) {}

  TFOP_COLD void Run() const {
    for (int i = 0; i < count_ && i < parameters_.size; ++i) {
      if (!Fits(i)) Reject({"its parameter ", Number(i), " should be ", Declaration(i), "."});
    }
    if (parameters_.size > count_) {
      Reject({"it has no use for its parameter ", Number(count_), ". Type attrs are not passed."});
    }
    // A shape function may take no attrs. If it took only some, it could mistake one for another.
    if (parameters_.size < count_ && (is_kernel_ || parameters_.size != tensors_)) {
      Reject({"it lacks the parameter ", Declaration(parameters_.size), "."});
    }
  }

 private:
  TFOP_INLINE int Number(int position) const { return position + (is_kernel_ ? 2 : 1); }
  TFOP_INLINE const AttrDef& AttrAt(int position) const {
    return op_.attrs[op_.value_attrs[position - tensors_]];
  }

  TFOP_COLD bool Fits(int position) const {
    const Parameter& parameter = parameters_[position];
    if (parameter.optional != (position < tensors_ && op_.arguments[position].optional))
      return false;
    if (position >= tensors_)
      return FitsAttr(parameter, AttrAt(position).kind, AttrAt(position).list);
    const Argument& argument = op_.arguments[position];
    if (!is_kernel_) return FitsAttr(parameter, AttrKind::kShape, argument.list);
    const auto input = argument.variable ? Parameter::kVariable : Parameter::kInput;
    return parameter.role == (position < op_.inputs ? input : Parameter::kOutput) &&
           parameter.list == argument.list &&
           (parameter.dtype == argument.dtype || parameter.dtype == DType::kAny ||
            argument.type_attr != kNone);
  }

  // Returns the C++ for a parameter, such as "tfop::In<float> x".
  TFOP_COLD std::string Declaration(int position) const {
    const char* const kAttrTypes[] = {
        "std::string_view",    "int64_t",         "float", "bool", "tfop::DType", "tfop::Shape",
        "tfop::TensorAttr<T>", "std::string_view"};
    const bool is_attr = position >= tensors_;
    const Argument* argument = is_attr ? nullptr : &op_.arguments[position];
    const bool list = is_attr ? AttrAt(position).list : argument->list;
    const char* type = is_attr                          ? kAttrTypes[int(AttrAt(position).kind)]
                       : !is_kernel_                    ? "tfop::Shape"
                       : argument->variable             ? "tfop::InOut<"
                       : position < op_.inputs          ? "tfop::In<"
                       : argument->undetermined.empty() ? "tfop::Out<"
                                                        : "tfop::DynamicOut<";
    const char* element = is_attr || !is_kernel_ ? ""
                          : argument->type_attr == kNone
                              ? InfoOf(argument->dtype).cxx
                              : op_.attrs[argument->type_attr].name.data();
    const char* holder = !list                            ? ""
                         : argument && argument->optional ? "std::optional<"
                                                          : "std::vector<";
    return Concat({holder, type, element, *element ? ">" : "", list ? "> " : " ",
                   is_attr ? AttrAt(position).name : argument->name});
  }

  [[noreturn]] TFOP_COLD void Reject(Pieces why) const {
    std::string all = is_kernel_ ? "the device" : "";
    for (int i = 0; i < count_; ++i) all = Concat({all, all.empty() ? "" : ", ", Declaration(i)});
    Invalid({Concat(why), " It should take (", all, ")."});
  }

  const Op& op_;
  const Span<const Parameter> parameters_;
  const bool is_kernel_;
  const int tensors_, count_;
};

TFOP_COLD inline void CheckShapeFunctions(const Op& op) {
  for (const Argument& output : op.arguments) {
    if (!output.shape_function.pointer) continue;
    try {
      ParameterCheck(op, output.shape_function.parameters, /*is_kernel=*/false).Run();
    } catch (const Error& error) {
      Invalid({"the shape function of ", output.name, " does not fit: ", error.what()});
    }
  }
}

TFOP_COLD inline void CheckBatched(const Op& op) {
  if (op.variables)
    Invalid({"it is Batched, but all items would update one variable. Leave out Batched."});
  bool has_items = false;
  for (int i = 0; i < op.arguments.size; ++i) {
    const Argument& argument = op.arguments[i];
    has_items |= i < op.inputs && argument.pattern.ellipsis && !argument.optional;
    if (i < op.inputs || argument.pattern.ellipsis) continue;
    Invalid({"it is Batched, but the shape of its output ", argument.name, " does not begin with ",
             "\"...\". Give it such a shape string, or leave out Batched if it mixes the items."});
  }
  if (has_items) return;
  Invalid({"it is Batched, but no input's shape begins with \"...\". Leave out Batched."});
}

TFOP_COLD inline void CheckOptionalInputs(const Op& op) {
  for (int i = 0; i < op.inputs; ++i) {
    const Argument& input = op.arguments[i];
    // A default would not do, because an eager call with no such tensor lacks the attr.
    bool has_type = !input.optional || input.type_attr == kNone;
    for (int j = 0; j < i; ++j) {
      has_type |= op.arguments[j].type_attr == input.type_attr && !op.arguments[j].variable;
    }
    if (has_type) continue;
    Invalid({"without its optional input ", input.name, ", nothing gives ",
             op.attrs[input.type_attr].name,
             ". Declare an Input of that type before it, or give it a fixed dtype."});
  }
}

TFOP_COLD inline void CheckSaved(const Op& op) {
  for (int i = op.inputs; i < op.arguments.size; ++i) {
    if (!op.arguments[i].saved) return;
  }
  if (op.arguments.size > op.inputs) Invalid({"all its outputs are Saved. Make one an Output."});
}

TFOP_COLD inline void CheckOutput(const Argument& output, const Parameter& parameter) {
  if (parameter.dynamic && output.shape_function.pointer) {
    Invalid({output.name, " has a shape function, so take it as a tfop::Out."});
  }
  if (!parameter.dynamic && !output.undetermined.empty()) {
    Invalid({"the output ", output.name, " cannot be allocated, because no input or attr gives ",
             output.undetermined,
             ". Correct its shape string, give Output a shape function, or "
             "take a tfop::DynamicOut and allocate it in the kernel."});
  }
}

TFOP_COLD inline void FindTypes(Op& op, Kernel& kernel) {
  kernel.types = op.arena.New<DType>(op.attrs.size);
  for (int i = 0; i < op.arguments.size; ++i) {
    const Argument& argument = op.arguments[i];
    const DType dtype = kernel.function.parameters[i].dtype;
    if (kernel.on_gpu && dtype == DType::kString) {
      Invalid({argument.name, " holds strings, which only a CPU kernel can take."});
    }
    if (argument.variable && (dtype == DType::kAny || dtype == DType::kString)) {
      Invalid({"the variable ", argument.name, " needs a numeric type, as in tfop::InOut<float>."});
    }
    if (argument.type_attr == kNone || dtype == DType::kAny) continue;
    const AttrDef& attr = op.attrs[argument.type_attr];
    DType& chosen = kernel.types[argument.type_attr];
    if (!(attr.allowed & Bit(dtype))) {
      Invalid({"it takes ", argument.name, " as ", InfoOf(dtype).cxx, ", but \"", attr.spec,
               "\" does not allow ", InfoOf(dtype).name, ". Add that dtype, or drop the kernel."});
    }
    if (chosen != DType::kAny && chosen != dtype) {
      Invalid({"it takes ", argument.name, " as ", InfoOf(dtype).cxx, ", but an earlier parameter ",
               "has made ", attr.name, " ", InfoOf(chosen).cxx,
               ". Use one type for both, or give "
               "the op a second type attr."});
    }
    chosen = dtype;
  }
}

TFOP_COLD inline int FindSingleTensor(const Op& op, std::string_view name, bool is_input) {
  for (int i = is_input ? 0 : op.inputs; i < (is_input ? op.inputs : op.arguments.size); ++i) {
    if (Equal(op.arguments[i].name, name) && !op.arguments[i].list && !op.arguments[i].variable)
      return i;
  }
  Invalid({"MayReuse names ", name, ", which is not a single ", is_input ? "input" : "output",
           ". Write MayReuse(\"input\", \"output\")."});
}

// Fills in the kernel's types and reuses.
TFOP_COLD inline void FitKernel(Op& op, Kernel& kernel) {
  ParameterCheck(op, kernel.function.parameters, /*is_kernel=*/true).Run();
  kernel.reuses = op.arena.New<int>(op.arguments.size);
  for (int i = op.inputs; i < op.arguments.size; ++i) {
    CheckOutput(op.arguments[i], kernel.function.parameters[i]);
    kernel.reuses[i] = kNone;
  }
  for (const Kernel::Reuse* reuse = kernel.wanted_reuses; reuse; reuse = reuse->next) {
    const int input = FindSingleTensor(op, reuse->input, /*is_input=*/true);
    kernel.reuses[FindSingleTensor(op, reuse->output, /*is_input=*/false)] = input;
  }
  FindTypes(op, kernel);
  for (const Kernel* other = op.kernels; other; other = other->next) {
    bool overlaps = other->on_gpu == kernel.on_gpu;
    for (int i = 0; i < op.attrs.size; ++i) {
      const DType ours = kernel.types[i], theirs = other->types[i];
      overlaps &= ours == theirs || ours == DType::kAny || theirs == DType::kAny;
    }
    if (overlaps) Invalid({other->source, " has the same device and dtypes. Remove one of them."});
  }
}

TFOP_END_DETAIL
