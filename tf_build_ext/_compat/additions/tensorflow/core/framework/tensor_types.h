// name tensorflow::To32BitDims: an Eigen::DSizes<int, N> that you fill
namespace tensorflow {
template <typename Sizes>
auto To32BitDims(const Sizes& sizes) {
  Eigen::DSizes<int, Sizes::count> narrow;
  for (int axis = 0; axis != Sizes::count; ++axis) narrow[axis] = static_cast<int>(sizes[axis]);
  return narrow;
}
}  // namespace tensorflow
