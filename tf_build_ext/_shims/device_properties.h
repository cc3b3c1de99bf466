// Gives Eigen the device's properties in the layout of the toolkit that compiles the op.
//
// _compat/device_properties.py pastes this file into its copy of Eigen's TensorDeviceGpu.h, inside
// namespace Eigen. There Eigen's own StreamInterface has been renamed to StreamInterfaceBase, and
// TensorFlowDeviceProp and CopyDeviceProp have been generated from both versions of CUDA's headers.

// TensorFlow implements the base class, whose virtual functions must keep their order.
class StreamInterface : public StreamInterfaceBase {
 public:
  // The parameter makes this hide the virtual function, which a subclass can still override.
  const cudaDeviceProp& deviceProperties(int = 0) const {
    const cudaDeviceProp& given = static_cast<const StreamInterfaceBase*>(this)->deviceProperties();
    return HasToolkitLayout(given) ? given : Converted(&given);
  }

 private:
  // A subclass in the op fills the struct with the op's own CUDA runtime. Each layout has a flag
  // where the other has the number of multiprocessors, which tells the two apart.
  static bool HasToolkitLayout(const cudaDeviceProp& given) {
    int count_if_tensorflows;
    const size_t offset = offsetof(TensorFlowDeviceProp, multiProcessorCount);
    std::memcpy(&count_if_tensorflows, reinterpret_cast<const char*>(&given) + offset, sizeof(int));
    return count_if_tensorflows == 0 ||
           (count_if_tensorflows == 1 && given.multiProcessorCount > 1);
  }

  // Callers may keep the reference, so each device's copy lives as long as the process.
  static const cudaDeviceProp& Converted(const void* given) {
    TensorFlowDeviceProp from;
    std::memcpy(&from, given, sizeof(from));
    cudaDeviceProp to;
    std::memset(&to, 0, sizeof(to));
    CopyDeviceProp(from, to);

    static std::mutex* const mutex = new std::mutex;
    static auto* const copies = new std::map<const void*, cudaDeviceProp>;
    const std::lock_guard<std::mutex> lock(*mutex);
    cudaDeviceProp& copy = (*copies)[given];
    // Other threads may be reading an unchanged copy.
    if (std::memcmp(&copy, &to, sizeof(to)) != 0) std::memcpy(&copy, &to, sizeof(to));
    return copy;
  }
};
