// The data that describes an op, its kernels and the values of a call.
#pragma once

#include <cstdint>
#include <string_view>

#include "arena.h"
#include "tf_build_ext/dtype.h"
#include "tf_build_ext/shape.h"

TFOP_BEGIN_DETAIL

class Call;
class ShapeContext;

constexpr int kNone = -1;  // in place of an index

enum class AttrKind : char { kString, kInt, kFloat, kBool, kType, kShape, kTensor, kFunc };
inline constexpr const char* kAttrKinds[] = {"string", "int",   "float",  "bool",
                                             "type",   "shape", "tensor", "func"};

// One tensor, or one item of an attr.
struct TensorOrAttr {
  void* data;           // a tensor's elements, or a string's bytes
  int64_t size;         // how many of those
  const int64_t* dims;  // of a tensor or a shape
  int rank;             // kUnknown, too, for an output that has no shape yet
  DType dtype;          // of a tensor, or a type attr's value
  union {
    int64_t integer;  // an int or a bool
    float real;
    struct {
      int argument, member;  // which input or output a tensor is, and where in its list
    } place;
  };
};

// What the type of a C++ parameter says about it.
struct Parameter {
  enum Role : char { kInput, kVariable, kOutput, kAttr } role;
  DType dtype = DType::kAny;          // of a tensor
  AttrKind kind = AttrKind::kTensor;  // of an attr
  bool on_host = false, dynamic = false, list = false, optional = false;
};

// A user's function. `invoke` knows its real type, and converts the arguments.
template <class Context>
struct Function {
  void (*pointer)() = nullptr;
  void (*invoke)(void (*pointer)(), Context&) = nullptr;
  Span<const Parameter> parameters;
};

struct AttrDef {
  std::string_view spec, name;
  AttrKind kind;
  bool list;
  uint32_t allowed;            // for a type attr, a bit for each DType
  Span<TensorOrAttr> choices;  // for a string attr, those that are allowed, or none for any
  bool has_minimum, has_default;
  bool is_inferred;  // from the inputs
  int64_t minimum;   // of an int, or of a list's length
  Span<TensorOrAttr> default_value;
};

// One size in a shape string: a name, a number, or neither for "?".
struct Term {
  int symbol = kNone;
  int64_t size = kUnknown;
};

// A shape string, such as "[..., d, 3]".
struct Pattern {
  std::string_view text;  // empty if the argument has none
  bool ellipsis = false;
  Span<Term> terms;  // those after the ellipsis
};

// A name in an op's shape strings.
struct Symbol {
  std::string_view name;
  int attr;  // the int attr of that name, if there is one
};

// An input or an output.
struct Argument {
  std::string_view spec;  // without the shape string
  std::string_view name;
  DType dtype = DType::kAny;  // unless type_attr gives it
  int type_attr = kNone, length_attr = kNone;
  bool list = false, saved = false, variable = false;
  bool optional = false;  // Then it is a list of at most one tensor.
  Pattern pattern;
  Function<ShapeContext> shape_function;
  std::string_view undetermined;  // the part of an output's shape that only a kernel can give
};

struct Kernel {
  const char* op_name;
  const char* source;  // as written in TFOP_KERNEL
  bool on_gpu;
  Function<Call> function;
  Span<DType> types;  // by attr: the dtype that it is for, or kAny
  Span<int> reuses;   // by argument: the input whose buffer that output may take, or kNone
  struct Reuse {
    std::string_view input, output;
    Reuse* next;
  }* wanted_reuses = nullptr;
  Kernel* next = nullptr;
};

// Some runtimes give a callback no data of ours. So each op has a function of its own, which calls
// Registry::named_callback with the op's name.
using OpCallback = void (*)(void* first, void* second);

struct Op {
  std::string_view name, doc, gradient;
  bool stateful = false, batched = false;
  Span<AttrDef> attrs;
  Span<int> value_attrs;     // those that are a kernel's parameters
  Span<Argument> arguments;  // the inputs, and then the outputs
  int inputs = 0;
  Span<Symbol> symbols;
  int variables = 0;  // how many of the inputs are
  bool has_lists = false;
  bool shapes_need_attrs = false;
  bool valid = false;
  OpCallback callback = nullptr;
  Kernel* kernels = nullptr;
  Op* next = nullptr;
  Arena arena;
};

TFOP_END_DETAIL
