// Checking a launch, and queueing its blocks.
#pragma once

#include <string>
#include <vector>

#include "blocks.h"
#include "modules.h"
#include "streams.h"

namespace emulator {

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  Stream* stream;
};

inline bool Fits(dim3 sizes, cudaDeviceAttr first_limit) {
  const auto fits = [&](u32 size, int axis) {
    return size >= 1 && size <= static_cast<u32>(Attribute(first_limit + axis));
  };
  return fits(sizes.x, 0) && fits(sizes.y, 1) && fits(sizes.z, 2);
}

// The errors are those that CUDA returns too, so a caller's check of them gets tested.
inline cudaError_t Launch(const Symbol& symbol, const Configuration& launch, void** arguments) {
  const auto [grid, threads, dynamic_bytes, handle] = launch;
  if (!Fits(grid, cudaDevAttrMaxGridDimX) || !Fits(threads, cudaDevAttrMaxBlockDimX) ||
      threads.x * threads.y * threads.z > kMaxThreads) {
    return cudaErrorInvalidConfiguration;
  }
  Stream* const stream = TheStreams().Find(handle);
  if (stream->device != current_device) return cudaErrorInvalidResourceHandle;
  const Kernel& kernel = symbol.module->FindKernel(symbol.name);
  Block block = {{}, {threads.x, threads.y, threads.z}, {grid.x, grid.y, grid.z}};
  block.memory_start = memory.StartOf(stream->device), block.memory_bytes = kDeviceBytes;
  block.mirror = Memory::kMirror;
  block.shared_bytes = kernel.static_shared_bytes + dynamic_bytes;
  const bool is_small = block.shared_bytes <= u64(Attribute(cudaDevAttrMaxSharedMemoryPerBlock));
  const bool is_allowed = dynamic_bytes <= u64(symbol.allowed_dynamic_bytes[current_device]);
  if (!(is_small || is_allowed) || block.shared_bytes > kMaxSharedBytes ||
      threads.x * threads.y * threads.z > kernel.max_threads) {
    return cudaErrorInvalidValue;
  }

  std::vector<std::vector<char>> copies;
  for (const u32* bytes = kernel.parameter_bytes; *bytes; ++bytes) {
    const char* argument = static_cast<char*>(arguments[copies.size()]);
    copies.emplace_back(argument, argument + *bytes);
  }
  std::vector<u64> variables;
  for (const char* const* name = kernel.variables; *name; ++name) {
    variables.push_back(symbol.module->FindVariable(*name, stream->device).value().address);
  }
  TheStreams().Queue(stream, [&symbol, &kernel, block, copies, variables]() mutable {
    std::vector<char*> pointers;
    for (std::vector<char>& copy : copies) pointers.push_back(copy.data());
    block.variables = variables.data();
    auto& [x, y, z] = block.ctaid;
    for (z = 0; z < block.nctaid[2]; ++z) {
      for (y = 0; y < block.nctaid[1]; ++y) {
        for (x = 0; x < block.nctaid[0]; ++x) {
          BlockRunner::Get().Run(symbol.name.c_str(), kernel, pointers.data(), block);
        }
      }
    }
  });
  return cudaSuccess;
}

}  // namespace emulator
