// name tensorflow::To32BitDims: an Eigen::DSizes<int, N> that you fill
namespace tensorflow {
template <typename Sizes>
auto To32BitDims(const Sizes& sizes) {
  Eigen::DSizes<int, Sizes::count> narrow;
  for (int axis = 0; axis != Sizes::count; ++axis) narrow[axis] = static_cast<int>(sizes[axis]);
  return narrow;
}
}  // namespace tensorflow

// always
#include "tensorflow/core/platform/tstring.h"
namespace tensorflow {
/* String tensors held std::string once. overlay.py makes Tensor's accessors use this. */
template <typename T>
using StoredAs =
    std::conditional_t<std::is_same_v<std::remove_const_t<T>, std::string>, tstring, T>;
template <int NDIMS, typename IndexType>
struct TTypes<std::string, NDIMS, IndexType> : TTypes<tstring, NDIMS, IndexType> {};
}  // namespace tensorflow
