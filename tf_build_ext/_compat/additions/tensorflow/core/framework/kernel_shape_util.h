// name tensorflow::GetWindowedOutputSizeV2: GetWindowedOutputSize
// The V2 functions took over the plain names, whose old forms had no dilation.
namespace tensorflow {
inline absl::Status GetWindowedOutputSizeV2(int64_t size, int64_t window, int64_t dilation,
                                            int64_t stride, Padding padding, int64_t* output,
                                            int64_t* before) {
  return GetWindowedOutputSize(size, window, dilation, stride, padding, output, before);
}

inline absl::Status GetWindowedOutputSize(int64_t size, int64_t window, int64_t stride,
                                          Padding padding, int64_t* output, int64_t* before) {
  return GetWindowedOutputSize(size, window, 1, stride, padding, output, before);
}
}  // namespace tensorflow

// name tensorflow::GetWindowedOutputSizeVerboseV2: GetWindowedOutputSizeVerbose
namespace tensorflow {
inline absl::Status GetWindowedOutputSizeVerboseV2(int64_t size, int64_t window, int64_t dilation,
                                                   int64_t stride, Padding padding, int64_t* output,
                                                   int64_t* before, int64_t* after) {
  return GetWindowedOutputSizeVerbose(size, window, dilation, stride, padding, output, before,
                                      after);
}

inline absl::Status GetWindowedOutputSizeVerbose(int64_t size, int64_t window, int64_t stride,
                                                 Padding padding, int64_t* output, int64_t* before,
                                                 int64_t* after) {
  return GetWindowedOutputSizeVerbose(size, window, 1, stride, padding, output, before, after);
}
}  // namespace tensorflow

// name tensorflow::Get3dOutputSize: Get3dOutputSizeV2
namespace tensorflow {
inline absl::Status Get3dOutputSize(const std::array<int64_t, 3>& sizes,
                                    const std::array<int64_t, 3>& window,
                                    const std::array<int64_t, 3>& strides, Padding padding,
                                    std::array<int64_t, 3>* output,
                                    std::array<int64_t, 3>* before) {
  return Get3dOutputSizeV2(sizes, window, {1, 1, 1}, strides, padding, output, before);
}
}  // namespace tensorflow
