// name tensorflow::GetCudaStream: GetGpuStream
// A template, so that it gives way to the function that many projects define under this name.
#if GOOGLE_CUDA
namespace tensorflow {
template <typename Context>
cudaStream_t GetCudaStream(Context* context) {
  return GetGpuStream(context);
}
}  // namespace tensorflow
#endif
