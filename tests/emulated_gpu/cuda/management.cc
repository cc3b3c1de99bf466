// NVML and cuDNN. TensorFlow needs them to start, and they compute nothing.
#include <dlfcn.h>

#include <cstdio>

#include "devices.h"

constexpr int kNvmlNotSupported = 3;

extern "C" {

int nvmlInit() { return 0; }
int nvmlInit_v2() { return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { return *count = emulator::kDevices, 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char*, void**) { return kNvmlNotSupported; }
const char* nvmlErrorString(int) { return "not supported"; }
int nvmlSystemGetDriverVersion(char* version, unsigned size) {
  std::snprintf(version, size, "580.65.06");
  return 0;
}

// TensorFlow accepts its own major version, with any later minor one.
int cudnnGetProperty(int property, int* value) {
  const int major = dlopen("libcudnn.so.8", RTLD_LAZY | RTLD_NOLOAD) ? 8 : 9;
  *value = property == 0 ? major : 99;
  return 0;
}
size_t cudnnGetVersion() { return 99999; }
int cudnnCreate(void** handle) {
  *handle = handle;
  return 0;
}
int cudnnSetStream(void*, void*) { return 0; }
int cudnnDestroy(void*) { return 0; }

// The libraries that build.py generates call this for each function that is not here.
[[noreturn]] void EmulatorLacks(const char* name) { emulator::Lacks("the function ", name); }

}  // extern "C"
