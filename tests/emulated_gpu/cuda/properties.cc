// cudaDeviceProp has another layout in CUDA 13, and its function another name. So this file is
// compiled with the headers of each version.
#include <cstring>

#include "devices.h"

extern "C" cudaError_t cudaGetDeviceProperties(cudaDeviceProp* gpu, int device) {
  using namespace emulator;
  *gpu = {};
  std::strcpy(gpu->name, kDeviceName);
  gpu->pciBusID = device;
  gpu->totalGlobalMem = kDeviceBytes;
  gpu->major = Attribute(cudaDevAttrComputeCapabilityMajor);
  gpu->multiProcessorCount = Attribute(cudaDevAttrMultiProcessorCount);
  gpu->warpSize = Attribute(cudaDevAttrWarpSize);
  gpu->maxThreadsPerBlock = Attribute(cudaDevAttrMaxThreadsPerBlock);
  gpu->maxThreadsPerMultiProcessor = Attribute(cudaDevAttrMaxThreadsPerMultiProcessor);
  gpu->sharedMemPerBlock = Attribute(cudaDevAttrMaxSharedMemoryPerBlock);
  for (int axis = 0; axis < 3; ++axis) {
    gpu->maxThreadsDim[axis] = Attribute(cudaDevAttrMaxBlockDimX + axis);
    gpu->maxGridSize[axis] = Attribute(cudaDevAttrMaxGridDimX + axis);
  }
  return cudaSuccess;
}
