// The CPU's inner loops, compiled once for each instruction set.
#pragma once

#include <cstdint>
#include <string_view>

#include "sites.h"

namespace sparse_conv {

// The operands at one tap. `source` is a tensor with rows of `channels`. The other two have rows of
// `stride` floats, which is a whole number of aligned vectors.
struct Operands {
  const float* source;
  int64_t channels;
  float* tile;    // a row for each slot
  float* matrix;  // a row for each channel
  int64_t stride;
};

struct Products {
  int lanes;  // floats in a vector
  // For each pair, tile[slot] += source[row] * matrix.
  void (*add_to_tile)(const Pairs&, const Operands&);
  // For each pair, matrix += the outer product of source[row] and tile[slot].
  void (*add_to_matrix)(const Pairs&, const Operands&);
};

// Returns the fastest loops that this machine runs, up to `limit`: "avx512", "avx2", "baseline" or
// "scalar". Returns null for any other name.
const Products* ChooseProducts(std::string_view limit);

}  // namespace sparse_conv
