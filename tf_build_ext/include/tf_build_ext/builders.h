// What TFOP and TFOP_KERNEL return, and so the methods that can follow them.
#pragma once

#include <string_view>

#include "core/invoke.h"
#include "core/registry.h"

TFOP_BEGIN_NAMESPACE

class OpBuilder {
 public:
  TFOP_COLD OpBuilder(const char* name, detail::OpCallback callback) : op_(new detail::Op) {
    op_->name = name;
    op_->callback = callback;
  }

  // These take spec strings, such as "x: T". An input or output may end with a shape string.
  TFOP_COLD OpBuilder& Input(std::string_view spec) { return Add(kInput, spec, {}); }
  TFOP_COLD OpBuilder& Output(std::string_view spec) { return Add(kOutput, spec, {}); }
  TFOP_COLD OpBuilder& Attr(std::string_view spec) { return Add(kAttr, spec, {}); }

  // The kernel takes it as a std::optional<In<T>>.
  TFOP_COLD OpBuilder& OptionalInput(std::string_view spec) {
    Attr(detail::Concat({"N_", spec.substr(0, spec.find(':')), ": int >= 0 = 0"}));
    Input(spec);
    lines_->optional = true;
    return *this;
  }

  // An input that the kernel updates in place, as an InOut<T>.
  TFOP_COLD OpBuilder& Variable(std::string_view spec) {
    Input(spec);
    lines_->variable = true;
    return *this;
  }

  // The function takes a Shape for each input, and then either all of a kernel's attrs or none.
  template <class ShapeFunction>
  OpBuilder& Output(std::string_view spec, ShapeFunction function) {
    return Add(kOutput, spec, detail::DescribeShapeFunction(function));
  }

  // An output for the gradient op alone. The op's snake-case function does not return it.
  template <class... ShapeFunction>
  OpBuilder& Saved(std::string_view spec, ShapeFunction... function) {
    Output(spec, function...);
    lines_->saved = true;
    return *this;
  }

  // Says that the items of "..." are independent, so a vectorized map may make one call for all.
  TFOP_COLD OpBuilder& Batched() {
    op_->batched = true;
    return *this;
  }

  // Names the op that computes this one's gradient. Importing the generated package registers it.
  TFOP_COLD OpBuilder& Gradient(std::string_view op) {
    op_->gradient = op_->arena.Copy(op);
    return *this;
  }

  TFOP_COLD OpBuilder& Doc(std::string_view text) {
    op_->doc = op_->arena.Copy(text);
    return *this;
  }

  // Says that equal inputs may give other outputs, so a runtime must not merge or fold the calls.
  TFOP_COLD OpBuilder& Stateful() {
    op_->stateful = true;
    return *this;
  }

  // Calls a function that adds what several ops share.
  template <class Function>
  OpBuilder& Apply(Function add) {
    add(*this);
    return *this;
  }

  TFOP_COLD void Register() const {
    const int inputs = op_->inputs = counts_[kInput];
    op_->arguments = op_->arena.New<detail::Argument>(inputs + counts_[kOutput]);
    op_->attrs = op_->arena.New<detail::AttrDef>(counts_[kAttr]);
    for (const Line* line = lines_; line; line = line->previous) {
      if (line->kind == kAttr) {
        op_->attrs[line->index].spec = line->spec;
      } else {
        detail::Argument& argument =
            op_->arguments[line->index + (line->kind == kOutput ? inputs : 0)];
        argument.spec = line->spec;
        argument.shape_function = line->shape_function;
        argument.saved = line->saved;
        argument.optional = line->optional;
        argument.variable = line->variable;
      }
    }
    detail::RegisterOp(*op_);
  }

 private:
  enum Kind { kInput, kOutput, kAttr };
  struct Line {
    Kind kind;
    int index;  // among those of its kind
    std::string_view spec;
    detail::Function<detail::ShapeContext> shape_function;
    const Line* previous;
    bool saved = false, optional = false, variable = false;
  };

  TFOP_COLD OpBuilder& Add(Kind kind, std::string_view spec,
                           detail::Function<detail::ShapeContext> shape) {
    lines_ = new (op_->arena.Allocate(sizeof(Line)))
        Line{kind, counts_[kind]++, op_->arena.Copy(spec), shape, lines_};
    return *this;
  }

  detail::Op* op_;
  Line* lines_ = nullptr;
  int counts_[3] = {};
};

// A list of types, for TFOP_KERNELS.
template <class... T>
struct Types {};

class KernelBuilder {
 public:
  TFOP_COLD KernelBuilder& Add(const detail::Kernel& kernel) {
    detail::Arena& arena = detail::TheRegistry().arena;
    auto* copy = new (arena.Allocate(sizeof kernel)) detail::Kernel(kernel);
    // Messages show a lambda without its body.
    copy->source = arena.Copy({kernel.source, std::strcspn(kernel.source, "{")}).data();
    copy->next = kernels_;
    kernels_ = copy;
    return *this;
  }

  // Lets an output take the buffer of an input that nothing else needs, if they have the same dtype
  // and size. The kernel must work whether or not the two are the same memory.
  TFOP_COLD KernelBuilder& MayReuse(std::string_view input, std::string_view output) {
    detail::Arena& arena = detail::TheRegistry().arena;
    reuses_ = new (arena.Allocate(sizeof *reuses_))
        detail::Kernel::Reuse{arena.Copy(input), arena.Copy(output), reuses_};
    return *this;
  }

  TFOP_COLD void Register() const {
    detail::Registry& registry = detail::TheRegistry();
    for (detail::Kernel *kernel = kernels_, *next; kernel; kernel = next) {
      next = kernel->next;
      kernel->wanted_reuses = reuses_;
      kernel->next = registry.waiting;
      registry.waiting = kernel;
    }
    if (registry.register_waiting) registry.register_waiting();
  }

 private:
  detail::Kernel* kernels_ = nullptr;
  detail::Kernel::Reuse* reuses_ = nullptr;
};

TFOP_END_NAMESPACE
TFOP_BEGIN_DETAIL

// The variable that a macro defines. It is initialized after the last of the builder's methods.
struct Registration {
  template <class Builder>
  TFOP_COLD Registration(const Builder& builder) {
    builder.Register();
  }
};

template <class T>
struct Tag {
  using Type = T;
};

// Adds a kernel for each way to take one type from each list. `pick` maps tags to the function.
template <class Pick, class... Chosen>
void AddKernels(KernelBuilder& builder, const char* op, const char* source, Pick pick,
                Types<Chosen...>) {
  builder.Add(DescribeKernel(op, source, pick(Tag<Chosen>()...)));
}

template <class Pick, class... Chosen, class... Choices, class... Lists>
void AddKernels(KernelBuilder& builder, const char* op, const char* source, Pick pick,
                Types<Chosen...>, Types<Choices...>, Lists... lists) {
  const auto choose = [&](auto tag) {
    AddKernels(builder, op, source, pick, Types<Chosen..., typename decltype(tag)::Type>(),
               lists...);
  };
  (choose(Tag<Choices>()), ...);
}

template <class T>
constexpr bool kIsTypes = false;
template <class... T>
constexpr bool kIsTypes<Types<T...>> = true;

// `devices` is one list, if the template's first parameter is the device.
template <class... Listed, class Pick, class... Devices>
KernelBuilder KernelsFor(const char* op, const char* source, Pick pick, Devices... devices) {
  KernelBuilder builder;
  if constexpr ((kIsTypes<Listed> && ...)) {
    AddKernels(builder, op, source, pick, Types<>(), devices..., Listed()...);
  } else if constexpr ((kIsTypes<Listed> || ...)) {
    static_assert(
        kNever<Pick>,
        "Give TFOP_KERNELS plain types, or a tfop::Types<...> for each template parameter.");
  } else {
    AddKernels(builder, op, source, pick, Types<>(), devices..., Types<Listed...>());
  }
  return builder;
}

TFOP_END_DETAIL
