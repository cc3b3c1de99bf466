// Reading a small input without the C API, which copies each tensor's header to the heap.
#pragma once

#include <cstring>

#include "tf_build_ext/core/definition.h"
#include "unpromised.h"

TFOP_BEGIN_DETAIL

// Returns whether it has filled in the input. What it reads has to agree with itself and with the
// node's dtype.
inline bool ReadSmallInput(const void* context, int index, TensorOrAttr& input, Arena& arena) {
  const unpromised::ForKernels& functions = unpromised::for_kernels;
  if (!functions.input || !functions.data) return false;
  const void* tensor = functions.input(context, index);
  unpromised::CompactShape shape;
  std::memcpy(&shape, tensor, sizeof shape);
  if (shape.representation != 0 || shape.rank > 6 || DType(shape.dtype) != input.dtype) {
    return false;
  }
  int64_t* dims = arena.Uninitialized<int64_t>(shape.rank);
  uint64_t size = 1;
  for (int axis = 0; axis < shape.rank; ++axis) size *= dims[axis] = shape.dims[axis];
  // A product of 0 would not confirm the other sizes.
  if (size == 0 || size != static_cast<uint64_t>(shape.size)) return false;
  input.data = functions.data(tensor);
  input.size = shape.size;
  input.dims = dims;
  input.rank = shape.rank;
  return true;
}

TFOP_END_DETAIL
