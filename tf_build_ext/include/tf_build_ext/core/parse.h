// Parsing the spec strings of Input, Output and Attr, with their defaults and constraints.
#pragma once

#include <string_view>

#include "attr_values.h"

TFOP_BEGIN_DETAIL

// Returns the dtypes that a word of a type attr allows, or 0 if it is not such a word.
TFOP_COLD inline uint32_t DTypesNamed(std::string_view word) {
  uint32_t quantized = 0, real = 0;
  for (int i = 1; i <= static_cast<int>(DType::kUInt64); ++i) {
    if (kDTypes[i].bytes) (kDTypes[i].name[0] == 'q' ? quantized : real) |= Bit(DType(i));
  }
  constexpr uint32_t kComplex = Bit(DType::kComplex64) | Bit(DType::kComplex128);
  real &= ~(kComplex | Bit(DType::kString) | Bit(DType::kBool));
  if (Equal(word, "type")) return ~0u;
  if (Equal(word, "numbertype") || Equal(word, "numerictype")) return real | kComplex | quantized;
  if (Equal(word, "realnumbertype") || Equal(word, "realnumerictype")) return real;
  return Equal(word, "quantizedtype") ? quantized : 0;
}

TFOP_COLD inline void ParseKind(Scanner& scanner, AttrDef& attr, Arena& arena) {
  attr.kind = AttrKind::kType;
  if (scanner.Take("{")) {
    if (*scanner.Next() == '\'' || *scanner.Next() == '"') {
      attr.kind = AttrKind::kString;
      attr.choices = ValueReader(scanner, arena).ReadItems(attr.kind, "}");
      return;
    }
    for (bool first = true; scanner.HasItem("}", first) || !attr.allowed;) {
      const std::string_view word = scanner.Word();
      if (!DTypesNamed(word) && DTypeNamed(word) == DType::kAny) {
        scanner.Reject({"\"", word, "\" is not a dtype. A set of strings needs quotes."});
      }
      attr.allowed |= DTypesNamed(word) ? DTypesNamed(word) : Bit(DTypeNamed(word));
    }
    return;
  }
  const std::string_view word = scanner.Word();
  if ((attr.allowed = DTypesNamed(word)) != 0) return;
  for (const char* const& kind : kAttrKinds) {
    attr.kind = static_cast<AttrKind>(&kind - kAttrKinds);
    if (Equal(word, kind)) return;
  }
  scanner.Reject({"there is no kind of attr \"", word, "\". Use string, int, float, bool, type, ",
                  "shape, tensor, func, a set in braces, or a list(...) of one of those."});
}

// Parses "name: kind >= minimum = default".
TFOP_COLD inline void ParseAttr(AttrDef& attr, Arena& arena) {
  Scanner scanner(attr.spec.data());
  attr.name = arena.Copy(scanner.NameAndColon());
  if ((attr.name[0] | 32) < 'a' || (attr.name[0] | 32) > 'z' ||
      DTypeNamed(attr.name) != DType::kAny) {
    scanner.Reject({"an attr's name must start with a letter, and cannot be a dtype's."});
  }
  if ((attr.list = scanner.Take("list"))) scanner.Expect("(");
  ParseKind(scanner, attr, arena);
  if (attr.list) scanner.Expect(")");
  if ((attr.has_minimum = (attr.list || attr.kind == AttrKind::kInt) && scanner.Take(">="))) {
    attr.minimum = scanner.Integer();
    if (attr.list && attr.minimum < 0) scanner.Reject({"a list's length cannot be negative."});
  }
  if ((attr.has_default = scanner.Take("="))) {
    attr.default_value = ValueReader(scanner, arena).Read(attr.kind, attr.list);
  }
  scanner.ExpectEnd();
}

TFOP_COLD inline int FindAttr(const Op& op, std::string_view name) {
  for (int i = 0; i < op.attrs.size; ++i) {
    if (Equal(op.attrs.data[i].name, name)) return i;
  }
  return kNone;
}

TFOP_COLD inline bool IsIntAttr(const Op& op, int attr) {
  return attr != kNone && op.attrs[attr].kind == AttrKind::kInt && !op.attrs[attr].list;
}

// op.symbols has room for every name that the specs could hold.
TFOP_COLD inline Term ParseTerm(Scanner& scanner, Op& op) {
  if (scanner.Take("?")) return {};
  if (scanner.Take("...")) scanner.Reject({"\"...\" can only be the first item of a shape."});
  const std::string_view word = scanner.Word();
  if (word.empty()) scanner.Reject({"each size in a shape must be a name, a number or \"?\"."});
  if (Scanner::IsDigit(word[0])) {
    int64_t size = 0;
    for (const char digit : word) {
      if (!Scanner::IsDigit(digit) || word.size() > 18) {
        scanner.Reject({word, " is neither a name nor a number of up to 18 digits."});
      }
      size = size * 10 + (digit - '0');
    }
    return {kNone, size};
  }
  for (int i = 0; i < op.symbols.size; ++i) {
    if (Equal(op.symbols[i].name, word)) return {i};
  }
  const int attr = FindAttr(op, word);
  if (attr != kNone && !IsIntAttr(op, attr)) {
    scanner.Reject({"the attr ", word, " is not an int, so it cannot be a size. Rename the size."});
  }
  op.symbols[op.symbols.size] = {word, attr};
  return {op.symbols.size++};
}

TFOP_COLD inline Pattern ParsePattern(Scanner& scanner, Op& op) {
  Pattern pattern;
  const char* start = scanner.Next();
  if (scanner.Take("[")) {
    pattern.terms.data = op.arena.Uninitialized<Term>(static_cast<int>(std::strlen(start)));
    pattern.ellipsis = scanner.Take("...");
    for (bool first = !pattern.ellipsis; !scanner.Take("]"); first = false) {
      if (!first && !scanner.Take(",")) {
        scanner.Reject({"a size must be followed by \",\" or \"]\". For a size that has to be ",
                        "computed, give Output a shape function."});
      }
      pattern.terms[pattern.terms.size++] = ParseTerm(scanner, op);
    }
    pattern.text = {start, static_cast<size_t>(std::strrchr(start, ']') + 1 - start)};
  }
  scanner.ExpectEnd();
  return pattern;
}

// Parses "name: T[shape]" or "name: N * T[shape]", and cuts the shape from argument.spec.
TFOP_COLD inline void ParseArgument(Argument& argument, Op& op) {
  Scanner scanner(argument.spec.data());
  argument.name = op.arena.Copy(scanner.NameAndColon());
  for (const char letter : argument.name) {
    if ((letter >= 'A' && letter <= 'Z') || argument.name[0] < 'a') {
      scanner.Reject({"a tensor's name must start with a letter, and have no capital ones."});
    }
  }
  std::string_view type = scanner.Word();
  if (scanner.Take("*")) {
    argument.list = true;
    argument.length_attr = FindAttr(op, type);
    if (!IsIntAttr(op, argument.length_attr)) {
      scanner.Reject({"a list's length must be an int attr. Add .Attr(\"", type, ": int\")."});
    }
    type = scanner.Word();
  }
  argument.dtype = DTypeNamed(type);
  if (Equal(type, "Ref") || (argument.dtype != DType::kAny && !InfoOf(argument.dtype).bytes)) {
    scanner.Reject(
        {"references, resources and variants need a classic op, on the runtime's own C++ API."});
  }
  if (argument.dtype == DType::kAny) {
    const int attr = argument.type_attr = FindAttr(op, type);
    if (attr == kNone || op.attrs[attr].kind != AttrKind::kType) {
      scanner.Reject({"\"", type, "\" is neither a dtype nor a type attr of the op."});
    }
    if (argument.list && op.attrs[attr].list) scanner.Reject({"a list of dtypes needs no length."});
    argument.list |= op.attrs[attr].list;
  }
  if (argument.optional || argument.variable) {
    if (argument.list) scanner.Reject({"a variable or an optional input cannot be a list."});
    if (argument.optional) argument.length_attr = FindAttr(op, Concat({"N_", argument.name}));
    argument.list = argument.optional;
  }
  if (argument.list) {
    AttrDef& length =
        op.attrs[argument.length_attr == kNone ? argument.type_attr : argument.length_attr];
    if (!length.has_minimum) length.has_minimum = true, length.minimum = 1;
    if (length.minimum < 0) scanner.Reject({"a list's length cannot be negative."});
  }
  const size_t length = static_cast<size_t>(scanner.Next() - argument.spec.data());
  argument.pattern = ParsePattern(scanner, op);
  argument.spec = op.arena.Copy({argument.spec.data(), length});
}

// Finds the outputs whose shapes do not follow from the inputs, attrs and shape functions.
TFOP_COLD inline void FindUndetermined(Op& op) {
  const Span<bool> known = op.arena.New<bool>(op.symbols.size);
  for (int i = 0; i < op.symbols.size; ++i) {
    known[i] = op.symbols[i].attr != kNone;
    op.shapes_need_attrs |= known[i];
  }
  bool ellipsis_known = false;
  for (int i = 0; i < op.arguments.size; ++i) {
    Argument& argument = op.arguments[i];
    const Pattern& pattern = argument.pattern;
    const bool given = i < op.inputs || argument.shape_function.pointer;
    ellipsis_known |= given && pattern.ellipsis && !argument.optional;
    if (!given && pattern.text.empty()) argument.undetermined = "its shape";
    if (i >= op.inputs && pattern.ellipsis && !ellipsis_known) argument.undetermined = "...";
    for (const Term& term : pattern.terms) {
      if (term.symbol == kNone) {
        if (!given && term.size == kUnknown) argument.undetermined = "?";
      } else if (!(known[term.symbol] |= given)) {
        argument.undetermined = op.symbols[term.symbol].name;
      }
    }
  }
}

TFOP_COLD inline void CheckNames(const Op& op) {
  if (op.name[0] < 'A' || op.name[0] > 'Z') Invalid({"its name must start with a capital letter."});
  std::string names = " ";
  for (int i = 0; i < op.attrs.size + op.arguments.size; ++i) {
    const auto name = i < op.attrs.size ? op.attrs[i].name : op.arguments[i - op.attrs.size].name;
    if (names.find(Concat({" ", name, " "})) != names.npos) {
      Invalid({"it has two inputs, outputs or attrs named ", name, ". Rename one."});
    }
    names += Concat({name, " "});
  }
}

// Fills in an op whose attrs and arguments have only their specs, as C strings.
TFOP_COLD inline void ParseOp(Op& op) {
  for (AttrDef& attr : op.attrs) ParseAttr(attr, op.arena);
  size_t characters = 0;
  for (const Argument& argument : op.arguments) characters += argument.spec.size();
  op.symbols.data = op.arena.Uninitialized<Symbol>(static_cast<int>(characters));
  for (Argument& argument : op.arguments) {
    ParseArgument(argument, op);
    op.has_lists |= argument.list;
    op.variables += argument.variable;
    op.shapes_need_attrs |=
        argument.list || argument.variable || argument.shape_function.parameters.size > op.inputs;
  }
  for (const Argument& input : Span<Argument>{op.arguments.data, op.inputs}) {
    for (const int attr : {input.type_attr, input.length_attr}) {
      if (attr != kNone) op.attrs[attr].is_inferred = true;
    }
  }
  op.value_attrs = {op.arena.Uninitialized<int>(op.attrs.size), 0};
  for (int i = 0; i < op.attrs.size; ++i) {
    bool is_parameter = op.attrs[i].kind != AttrKind::kType;
    for (const Argument& input : op.arguments)
      is_parameter &= !input.optional || input.length_attr != i;
    if (is_parameter) op.value_attrs[op.value_attrs.size++] = i;
  }
  for (const AttrDef& attr : op.attrs) {
    if (attr.has_default) CheckConstraints(attr, attr.default_value);
  }
  FindUndetermined(op);
}

TFOP_END_DETAIL
