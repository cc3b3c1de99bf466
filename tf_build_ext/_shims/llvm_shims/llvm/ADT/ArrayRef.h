// A replacement for the LLVM header: see SmallVector.h.
#pragma once

#include "absl/types/span.h"

namespace llvm {

template <typename T>
using ArrayRef = absl::Span<const T>;

}  // namespace llvm
