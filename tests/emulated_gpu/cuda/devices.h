// The two GPUs, and the one that each thread is using.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdint>

#include "fail.h"

namespace emulator {

constexpr int kDevices = 2;
constexpr uint64_t kDeviceBytes = uint64_t{4} << 30;
constexpr char kDeviceName[] = "Emulated GPU";
constexpr int kMaxThreads = 1024;
constexpr int kMaxSharedBytes = 163 << 10;

inline thread_local int current_device = 0;
inline thread_local bool has_context = false;
// Once the runtime has allocated on a GPU, PyTorch no longer selects it in each new thread.
inline std::atomic<bool> is_started[kDevices];

// These are an A100's limits, with few multiprocessors. The driver numbers its attributes alike.
inline int Attribute(int attribute) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor:
      return 8;
    case cudaDevAttrMultiProcessorCount:
      return 3;
    case cudaDevAttrMaxThreadsPerBlock:
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY:
      return kMaxThreads;
    case cudaDevAttrMaxBlockDimZ:
      return 64;
    case cudaDevAttrMaxGridDimX:
      return INT32_MAX;
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ:
      return 65535;
    case cudaDevAttrWarpSize:
    case cudaDevAttrMaxBlocksPerMultiprocessor:
      return 32;
    case cudaDevAttrMaxThreadsPerMultiProcessor:
      return 2048;
    case cudaDevAttrMaxSharedMemoryPerBlock:
      return 48 << 10;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
      return kMaxSharedBytes;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
      return kMaxSharedBytes + 1024;
    case cudaDevAttrTotalConstantMemory:
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor:
      return 65536;
    case cudaDevAttrClockRate:
    case cudaDevAttrMemoryClockRate:
      return 1'000'000;
    case cudaDevAttrGlobalMemoryBusWidth:
      return 512;
    case cudaDevAttrL2CacheSize:
      return 4 << 20;
    case cudaDevAttrUnifiedAddressing:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:  // TensorFlow 2.22 requires it.
      return 1;
    default:  // The others are optional features, and limits of textures.
      return 0;
  }
}

}  // namespace emulator
