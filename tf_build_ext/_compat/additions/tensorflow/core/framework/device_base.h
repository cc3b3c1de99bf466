// member DeviceBase::GpuDeviceInfo: AcceleratorDeviceInfo
using GpuDeviceInfo = AcceleratorDeviceInfo;

// member DeviceBase::tensorflow_gpu_device_info: tensorflow_accelerator_device_info()
const AcceleratorDeviceInfo* tensorflow_gpu_device_info() const {
  return tensorflow_accelerator_device_info();
}
