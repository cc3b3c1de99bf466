// The parts of LiteRT's C structs that a delegate needs. Its interpreters export no function, so
// everything is reached through these. LiteRT does not promise their layouts, so they are checked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "tf_build_ext/core/symbols.h"
#include "tf_build_ext/dtype.h"

TFOP_BEGIN_DETAIL
namespace litert {

constexpr int kOk = 0, kError = 1;
constexpr int kCustomOp = 32;
constexpr int kDynamicMemory = 4;
constexpr int64_t kAllowsDynamicTensors = 1;

// The items follow the count.
struct Ints {
  TFOP_INLINE const int* begin() const { return &count + 1; }
  TFOP_INLINE const int* end() const { return begin() + count; }
  int count;
};

struct Tensor {
  int type;
  void* data;
  Ints* dims;
  int32_t scale_and_zero_point[2];
  int memory;
  size_t bytes;
  const void *allocation, *name, *delegate;
  int32_t handle_and_flags[2];
  const void* quantization_and_sparsity[4];
};

struct Node {
  Ints *inputs, *outputs, *intermediates, *temporaries;
  void *user_data, *builtin_data;
  const char* options;
  int options_size;
};

struct Context;

struct Delegate {
  void* data;
  int (*prepare)(Context*, Delegate*);
  void* buffer_functions[3];
  int64_t flags;
  void* later_fields[8];
};

// The nodes that a delegate has taken, and the tensors that cross their border.
struct Partition {
  Delegate* delegate;
  Ints *nodes, *inputs, *outputs;
};

struct Registration {
  void* (*init)(Context*, const char* partition, size_t);
  void (*free)(Context*, void* user_data);
  int (*prepare)(Context*, Node*);
  int (*invoke)(Context*, Node*);
  void* profiling;
  int32_t builtin_code;
  const char* custom_name;
  int version;
  void* later_fields[12];  // It is passed by value, so these zeros cover what releases add.
};

struct Context {
  size_t tensor_count;
  int (*get_plan)(Context*, Ints** nodes);
  Tensor* tensors;
  void* interpreter;
  int (*resize)(Context*, Tensor*, Ints* dims);  // It frees the dims.
  void (*report)(Context*, const char* format, ...);
  void* add_tensors;
  int (*get_node)(Context*, int index, Node**, Registration**);
  int (*replace_nodes)(Context*, Registration, const Ints* nodes, Delegate*);
  int threads;
};

// LiteRT numbers the dtypes in one way in memory, and in another in a model's file.
inline constexpr struct {
  DType dtype;
  int in_memory, in_file;
} kTypes[] = {
    {DType::kFloat32, 1, 0},    {DType::kInt32, 2, 2},     {DType::kUInt8, 3, 3},
    {DType::kInt64, 4, 4},      {DType::kString, 5, 5},    {DType::kBool, 6, 6},
    {DType::kInt16, 7, 7},      {DType::kComplex64, 8, 8}, {DType::kInt8, 9, 9},
    {DType::kHalf, 10, 1},      {DType::kFloat64, 11, 10}, {DType::kComplex128, 12, 11},
    {DType::kUInt64, 13, 12},   {DType::kUInt32, 16, 15},  {DType::kUInt16, 17, 16},
    {DType::kBFloat16, 19, 18},
};

TFOP_COLD inline DType DTypeOf(int64_t number, bool in_file = false) {
  for (const auto& type : kTypes) {
    if (number == (in_file ? type.in_file : type.in_memory)) return type.dtype;
  }
  return DType::kAny;
}

TFOP_COLD inline bool IsList(const Ints* list, size_t max_count) {
  return IsReadable(list) && static_cast<size_t>(list->count) <= max_count;
}

// With another stride, some tensor would show the wrong fields.
TFOP_COLD inline bool HasKnownTensors(const Context& context) {
  for (size_t i = 0; i < context.tensor_count; ++i) {
    const Tensor& tensor = context.tensors[i];
    if (!IsReadable(&tensor) || !IsReadable(&tensor.bytes)) return false;
    const bool has_dims = !tensor.dims || IsList(tensor.dims, 254);
    if (!has_dims || unsigned(tensor.type) >= 64 || unsigned(tensor.memory) >= 16) return false;
  }
  return true;
}

TFOP_COLD inline bool HasKnownFields(const Context& context) {
  const auto is_code = [](auto function) { return IsReadable(reinterpret_cast<void*>(function)); };
  return context.tensor_count <= INT32_MAX && context.threads >= -1 && is_code(context.get_plan) &&
         is_code(context.resize) && is_code(context.report) && is_code(context.get_node) &&
         is_code(context.replace_nodes);
}

TFOP_COLD inline bool HasKnownFields(const Node& node, const Context& context) {
  for (const Ints* list : {node.inputs, node.outputs}) {
    if (!IsList(list, UINT16_MAX)) return false;
    for (const int index : *list) {
      if (static_cast<size_t>(index) >= context.tensor_count) return false;
    }
  }
  return node.options_size == 0 ||
         (node.options_size > 0 && IsReadable(node.options + node.options_size - 1));
}

}  // namespace litert
TFOP_END_DETAIL
