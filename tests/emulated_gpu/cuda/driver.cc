// libcuda: the part of the driver API that TensorFlow, XLA and PyTorch call.
#include <cuda.h>

#include "copies.h"
#include "launch.h"

using namespace emulator;

struct CUctx_st {};

static CUctx_st contexts[kDevices];

// Stores the result of a function that cannot fail.
template <class T, class Value>
static CUresult Give(T* result, Value value) {
  if (result) *result = static_cast<T>(value);
  return CUDA_SUCCESS;
}

static CUresult AllocateHere(CUdeviceptr* address, size_t bytes) {
  *address = memory.Allocate(current_device, bytes);
  return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult LaunchFunction(CUfunction function, const Configuration& launch, void** arguments,
                               void** extra) {
  if (extra) Lacks("launches with packed arguments");
  const cudaError_t status = Launch(*function, launch, arguments);
  // The driver has no code of its own for a bad configuration, and the runtime's others are its.
  return status == cudaErrorInvalidConfiguration ? CUDA_ERROR_INVALID_VALUE : CUresult(status);
}

extern "C" {

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return Give(version, 13000); }
// NVIDIA's own libraries start with this. They then fail, as they do on a machine with no driver.
CUresult cuGetProcAddress(const char*, void** function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult*) {
  return *function = nullptr, CUDA_ERROR_NOT_FOUND;
}
CUresult cuGetErrorName(CUresult error, const char** name) {
  return Give(name, cudaGetErrorName(cudaError_t(error)));
}
CUresult cuGetErrorString(CUresult error, const char** text) { return cuGetErrorName(error, text); }

// Devices and contexts

CUresult cuDeviceGetCount(int* count) { return Give(count, kDevices); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return Give(device, ordinal); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return Give(bytes, kDeviceBytes); }
CUresult cuDeviceCanAccessPeer(int* can, CUdevice, CUdevice) { return Give(can, 0); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  return Give(value, Attribute(attribute));
}
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, size, "%s", kDeviceName);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
  std::snprintf(id, size, "0000:%02d:00.0", device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  *flags = 0;
  return Give(active, is_started[device].load());
}
CUresult cuDevicePrimaryCtxSetFlags(CUdevice, unsigned) { return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return Give(context, &contexts[device]);
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }

CUresult cuCtxSetCurrent(CUcontext context) {
  has_context = context != nullptr;
  return Give(&current_device, context ? context - contexts : 0);
}
CUresult cuCtxGetCurrent(CUcontext* context) {
  return Give(context, has_context ? &contexts[current_device] : nullptr);
}
CUresult cuCtxGetDevice(CUdevice* device) {
  return has_context ? Give(device, current_device) : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return CUresult(cudaDeviceGetStreamPriorityRange(least, greatest));
}
CUresult cuCtxSynchronize() { return CUresult(cudaDeviceSynchronize()); }

// Memory

CUresult cuMemGetInfo(size_t* free, size_t* total) { return CUresult(cudaMemGetInfo(free, total)); }
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) { return AllocateHere(address, bytes); }
CUresult cuMemFree(CUdeviceptr address) { return FreeAfterWork(address), CUDA_SUCCESS; }
CUresult cuMemHostAlloc(void** data, size_t bytes, unsigned) {
  return Give(data, memory.AllocatePinned(bytes));
}
CUresult cuMemFreeHost(void* data) { return FreePinnedAfterWork(data), CUDA_SUCCESS; }

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  if (memory.IsPageable(address)) return CUDA_ERROR_INVALID_VALUE;
  const bool on_host = memory.DeviceOf(address) == Memory::kHost;
  const int device = on_host ? current_device : memory.DeviceOf(address);
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return Give(static_cast<CUcontext*>(value), &contexts[device]);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return Give(static_cast<int*>(value), on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return Give(static_cast<int*>(value), device);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      return Give(static_cast<int*>(value), CU_MEM_HANDLE_TYPE_NONE);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return Give(static_cast<bool*>(value), false);
    default:
      Lacks("cuPointerGetAttribute of the attribute ", attribute);
  }
}

// Unlike the above, this gives zeros for the host's ordinary memory.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values,
                                CUdeviceptr address) {
  const auto [start, bytes] = memory.BlockOf(address);
  for (unsigned i = 0; i < count; ++i) {
    if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) {
      Give(static_cast<uint64_t*>(values[i]), start);
    } else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE) {
      Give(static_cast<uint64_t*>(values[i]), bytes);
    } else if (cuPointerGetAttribute(values[i], attributes[i], address)) {
      if (attributes[i] != CU_POINTER_ATTRIBUTE_MEMORY_TYPE) Lacks("the attribute ", attributes[i]);
      Give(static_cast<int*>(values[i]), 0);
    }
  }
  return CUDA_SUCCESS;
}

// Reserved addresses have their memory at once, so a handle only has to name its GPU.
CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  return Give(bytes, Memory::kPage);
}
CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t, CUdeviceptr,
                             unsigned long long) {
  return AllocateHere(address, bytes);
}
CUresult cuMemAddressFree(CUdeviceptr address, size_t) { return cuMemFree(address); }
CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t,
                     const CUmemAllocationProp* properties, unsigned long long) {
  return Give(handle, properties->location.id + 1);
}
CUresult cuMemMap(CUdeviceptr address, size_t, size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
  if (memory.DeviceOf(address) + 1u != handle) Lacks("cuMemMap of another GPU's memory");
  return CUDA_SUCCESS;
}
CUresult cuMemSetAccess(CUdeviceptr, size_t, const CUmemAccessDesc*, size_t) {
  return CUDA_SUCCESS;
}
CUresult cuMemUnmap(CUdeviceptr, size_t) { return CUDA_SUCCESS; }
CUresult cuMemRelease(CUmemGenericAllocationHandle) { return CUDA_SUCCESS; }

// Copies

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  // TensorFlow itself passes a GPU's memory here, as in ones_like of int32.
  const bool is_host = memory.DeviceOf(AddressOf(from)) == Memory::kHost;
  const cudaMemcpyKind kind = is_host ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToDevice;
  return Copy(to, AddressOf(from), bytes, kind, stream), CUDA_SUCCESS;
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Copy(AddressOf(to), from, bytes, cudaMemcpyDeviceToHost, stream), CUDA_SUCCESS;
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Copy(to, from, bytes, cudaMemcpyDeviceToDevice, stream), CUDA_SUCCESS;
}
CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes,
                           CUstream stream) {
  return cuMemcpyDtoDAsync(to, from, bytes, stream);
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return CopyAndWait(to, AddressOf(from), bytes, cudaMemcpyHostToDevice), CUDA_SUCCESS;
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return CopyAndWait(AddressOf(to), from, bytes, cudaMemcpyDeviceToHost), CUDA_SUCCESS;
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return Fill(to, value, count, stream), CUDA_SUCCESS;
}
CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return Fill(to, value, count, nullptr), CUresult(cudaStreamSynchronize(nullptr));
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return Fill(to, value, count, stream), CUDA_SUCCESS;
}

// Streams and events are the runtime's, and so are the codes that these return.

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return CUresult(cudaStreamCreateWithFlags(stream, flags));
}
CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int) {
  return cuStreamCreate(stream, flags);
}
CUresult cuStreamDestroy(CUstream stream) { return CUresult(cudaStreamDestroy(stream)); }
CUresult cuStreamSynchronize(CUstream stream) { return CUresult(cudaStreamSynchronize(stream)); }
CUresult cuStreamQuery(CUstream stream) { return CUresult(cudaStreamQuery(stream)); }
CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) {
  return Give(status, CU_STREAM_CAPTURE_STATUS_NONE);
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return CUresult(cudaStreamWaitEvent(stream, event, flags));
}
// TensorFlow and XLA wait for their callbacks by other means than CUDA's, so the stream starts.
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  TheStreams().Poll(TheStreams().Queue(stream, [=] { function(data); }));
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  if (!has_context) Fail("cuEventCreate is called with no current context");
  return CUresult(cudaEventCreate(event));
}
CUresult cuEventDestroy(CUevent event) { return CUresult(cudaEventDestroy(event)); }
CUresult cuEventQuery(CUevent event) { return CUresult(cudaEventQuery(event)); }
CUresult cuEventSynchronize(CUevent event) { return CUresult(cudaEventSynchronize(event)); }
// TensorFlow times algorithms to choose one, and here they are all the same.
CUresult cuEventElapsedTime(float* milliseconds, CUevent, CUevent) { return Give(milliseconds, 1); }
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return CUresult(cudaEventRecord(event, stream));
}

// Modules and launches

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return Give(module, new Module(image, /*copy=*/true));
}
CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned, CUjit_option*, void**) {
  return cuModuleLoadData(module, image);
}
CUresult cuModuleLoadFatBinary(CUmodule* module, const void* image) {
  return cuModuleLoadData(module, image);
}
CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }  // Queued work may still need it.
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return Give(function, new Symbol{module, name});
}
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  const auto variable = module->FindVariable(name, current_device);
  if (!variable) return CUDA_ERROR_NOT_FOUND;
  Give(bytes, variable->bytes);
  return Give(address, variable->address);
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction) {
  return Give(value, attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? kMaxThreads : 0);
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_SUCCESS;  // a hint
  return Give(&function->allowed_dynamic_bytes[current_device], value);
}
CUresult cuFuncSetCacheConfig(CUfunction, CUfunc_cache) { return CUDA_SUCCESS; }
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction, int threads,
                                                              size_t, unsigned) {
  return CUresult(cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, nullptr, threads, 0));
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned x, unsigned y, unsigned z, unsigned shared_bytes, CUstream stream,
                        void** arguments, void** extra) {
  const Configuration launch = {{grid_x, grid_y, grid_z}, {x, y, z}, shared_bytes, stream};
  return LaunchFunction(function, launch, arguments, extra);
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* given, CUfunction function, void** arguments,
                          void** extra) {
  if (given->numAttrs) Lacks("cuLaunchKernelEx with attributes");
  return cuLaunchKernel(function, given->gridDimX, given->gridDimY, given->gridDimZ,
                        given->blockDimX, given->blockDimY, given->blockDimZ, given->sharedMemBytes,
                        given->hStream, arguments, extra);
}

}  // extern "C"
