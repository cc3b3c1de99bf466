// TensorFlow 2.19's gpu_kernel_helper.h reaches this LLVM header, which its wheel lacks. The type
// appears only in XLA declarations that ops do not use, so it has to compile and nothing more.
#pragma once

#include <vector>

namespace llvm {

template <typename T, unsigned N = 0>
class SmallVector : public std::vector<T> {
 public:
  using std::vector<T>::vector;
};

}  // namespace llvm
