// libcudart. NVIDIA's own cannot run on this driver, because it needs undocumented tables from it.
#include <utility>

#include "copies.h"
#include "launch.h"

using namespace emulator;

static thread_local cudaError_t last_error = cudaSuccess;
static thread_local std::vector<Configuration> pushed_launches;

// Stores the result of a function that cannot fail.
template <class T, class Value>
static cudaError_t Store(T* result, Value value) {
  if (result) *result = static_cast<T>(value);
  return cudaSuccess;
}

static cudaError_t Record(cudaError_t status) { return status ? last_error = status : status; }

// The code that nvcc generates registers each kernel and variable under an address on the host.
static std::mutex symbols_mutex;
static auto& symbols = *new std::map<const void*, Symbol*>;

static void Register(const void* on_host, Module* module, const char* name) {
  const std::lock_guard lock(symbols_mutex);
  symbols[on_host] = new Symbol{module, name};
}

static Symbol* Registered(const void* on_host) {
  const std::lock_guard lock(symbols_mutex);
  const auto found = symbols.find(on_host);
  if (found == symbols.end()) Fail("no kernel or variable is registered at ", on_host);
  return found->second;
}

static uint64_t VariableAt(const void* on_host) {
  const Symbol* symbol = Registered(on_host);
  return symbol->module->FindVariable(symbol->name, current_device).value().address;
}

extern "C" {

cudaError_t cudaDriverGetVersion(int* version) { return Store(version, 13000); }
cudaError_t cudaRuntimeGetVersion(int* version) { return Store(version, CUDART_VERSION); }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }
const char* cudaGetErrorString(cudaError_t error) { return cudaGetErrorName(error); }
const char* cudaGetErrorName(cudaError_t error) {
  switch (error) {
#define NAMED(code) \
  case code:        \
    return #code
    NAMED(cudaSuccess);
    NAMED(cudaErrorInvalidValue);
    NAMED(cudaErrorMemoryAllocation);
    NAMED(cudaErrorInvalidConfiguration);
    NAMED(cudaErrorInvalidResourceHandle);
    NAMED(cudaErrorInvalidDevice);
    NAMED(cudaErrorNotReady);
#undef NAMED
    default:
      return "another error";
  }
}

// PyTorch finds the driver's functions by this.
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* result) {
  *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  return Store(result,
               *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound);
}

// Devices. cudaGetDeviceProperties is in properties.cc.

cudaError_t cudaGetDeviceCount(int* count) { return Store(count, kDevices); }
cudaError_t cudaGetDevice(int* device) { return Store(device, current_device); }
cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return Record(cudaErrorInvalidDevice);
  has_context = true;
  return Store(&current_device, device);
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  return Store(value, Attribute(attribute));
}
cudaError_t cudaDeviceCanAccessPeer(int* can, int, int) { return Store(can, 0); }
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  Store(least, 0);
  return Store(greatest, 0);
}
cudaError_t cudaDeviceSynchronize() {
  return TheStreams().FinishDevice(current_device), cudaSuccess;
}

// Memory

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  Store(free, kDeviceBytes);
  return Store(total, kDeviceBytes);
}
cudaError_t cudaMalloc(void** data, size_t bytes) {
  is_started[current_device] = has_context = true;
  *data = reinterpret_cast<void*>(memory.Allocate(current_device, bytes));
  return Record(*data ? cudaSuccess : cudaErrorMemoryAllocation);
}
cudaError_t cudaFree(void* data) { return FreeAfterWork(AddressOf(data)), cudaSuccess; }
cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned) {
  return Store(data, memory.AllocatePinned(bytes));
}
cudaError_t cudaMallocHost(void** data, size_t bytes) { return cudaHostAlloc(data, bytes, 0); }
cudaError_t cudaFreeHost(void* data) { return FreePinnedAfterWork(data), cudaSuccess; }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return Copy(AddressOf(to), AddressOf(from), bytes, kind, stream), cudaSuccess;
}
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return CopyAndWait(AddressOf(to), AddressOf(from), bytes, kind), cudaSuccess;
}
cudaError_t cudaMemcpyToSymbol(const void* variable, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return CopyAndWait(VariableAt(variable) + offset, AddressOf(from), bytes, kind), cudaSuccess;
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return Fill(AddressOf(to), static_cast<char>(value), bytes, stream), cudaSuccess;
}
cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, nullptr);
}

// Streams and events

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return Store(stream, TheStreams().Create(current_device, !(flags & cudaStreamNonBlocking)));
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return TheStreams().Poll(TheStreams().Queue(stream)), cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return TheStreams().Finish(stream), cudaSuccess;
}
cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }
cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return Store(device, TheStreams().Find(stream)->device);
}
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return Store(status, cudaStreamCaptureStatusNone);
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long*, cudaGraph_t*, const cudaGraphNode_t**,
                                     size_t*) {
  return cudaStreamIsCapturing(stream, status);
}
#undef cudaStreamGetCaptureInfo  // CUDA 13 drops the suffix that this macro adds.
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cudaStreamIsCapturing(stream, status);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return TheStreams().Queue(stream, {}, event->recorded), cudaSuccess;
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return TheStreams().Queue(stream, [=] { function(data); }), cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return Store(event, new CUevent_st{current_device});
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return cudaEventCreate(event);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (TheStreams().Find(stream)->device != event->device) {
    Fail("an event is recorded on another GPU's stream");
  }
  return Store(&event->recorded, TheStreams().Queue(stream));
}
cudaError_t cudaEventQuery(cudaEvent_t event) {
  return TheStreams().Poll(event->recorded) ? cudaSuccess : cudaErrorNotReady;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return TheStreams().Wait(event->recorded), cudaSuccess;
}

// Kernels

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* function, const void* on_host) {
  return Store(function, Registered(on_host));
}
cudaError_t cudaFuncSetAttribute(const void* on_host, cudaFuncAttribute attribute, int value) {
  return cudaError_t(
      cuFuncSetAttribute(Registered(on_host), CUfunction_attribute(attribute), value));
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* on_host) {
  const Symbol& symbol = *Registered(on_host);
  const Kernel& kernel = symbol.module->FindKernel(symbol.name);
  *attributes = {};
  attributes->maxThreadsPerBlock = kernel.max_threads;
  attributes->sharedSizeBytes = kernel.static_shared_bytes;
  attributes->ptxVersion = attributes->binaryVersion = kernel.architecture;
  return cudaSuccess;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void*, int threads,
                                                          size_t) {
  return Store(blocks, std::min(Attribute(cudaDevAttrMaxBlocksPerMultiprocessor),
                                Attribute(cudaDevAttrMaxThreadsPerMultiProcessor) / threads));
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel,
                                                                   int threads, size_t, unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, 0);
}
cudaError_t cudaLaunchKernel(const void* on_host, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return Record(Launch(*Registered(on_host), {grid, block, shared_bytes, stream}, arguments));
}

// Only the code that nvcc generates calls these. The last two are new in CUDA 13.

Module* __cudaRegisterFatBinary(const void* const* wrapper) {
  return new Module(wrapper[1], /*copy=*/false);
}
void __cudaRegisterFatBinaryEnd(Module*) {}
void __cudaUnregisterFatBinary(Module*) {}
char __cudaInitModule(Module*) { return 1; }
void __cudaRegisterFunction(Module* module, const void* on_host, char*, const char* name) {
  Register(on_host, module, name);
}
void __cudaRegisterVar(Module* module, const void* on_host, char*, const char* name) {
  Register(on_host, module, name);
}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, Stream* stream) {
  pushed_launches.push_back({grid, block, shared_bytes, stream});
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       Stream** stream) {
  const Configuration launch = pushed_launches.back();
  pushed_launches.pop_back();
  *grid = launch.grid, *block = launch.block, *shared_bytes = launch.shared_bytes;
  return Store(stream, launch.stream);
}
cudaError_t __cudaGetKernel(const void** kernel, const void* on_host) {
  return Store(kernel, on_host);
}
cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"
