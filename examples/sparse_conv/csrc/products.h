// The CPU's inner loops, compiled once for each instruction set.
#pragma once

#include <cstdint>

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

// Returns the number of floats in a vector.
int Lanes();

// For each pair, tile[slot] += source[row] * matrix.
void AddToTile(const Pairs& pairs, const Operands& operands);

// For each pair, matrix += the outer product of source[row] and tile[slot].
void AddToMatrix(const Pairs& pairs, const Operands& operands);

}  // namespace sparse_conv
