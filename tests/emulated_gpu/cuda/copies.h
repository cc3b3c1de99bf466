// Copying and filling memory on a stream.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>

#include "memory.h"
#include "streams.h"

namespace emulator {

// Pinned memory will do too, because a GPU can reach it.
inline void RequireOnGpu(uint64_t address, Stream* stream, const char* what) {
  if (memory.IsPageable(address)) Fail(what, " is host memory, and should be a GPU's");
  const int device = memory.DeviceOf(address);
  if (device != Memory::kHost && device != TheStreams().Find(stream)->device) {
    Fail(what, " is the memory of another GPU");
  }
}

// As in NVIDIA's driver, only a copy that involves no pageable memory may finish later.
inline void Copy(uint64_t to, uint64_t from, size_t bytes, cudaMemcpyKind kind, Stream* stream) {
  if (bytes == 0) return;
  // The kind's two bits say whether the source and the target are a GPU's. Pinned memory is either.
  for (const auto& [address, bit] : {std::pair(from, 2), std::pair(to, 1)}) {
    const bool fits =
        kind & bit ? !memory.IsPageable(address) : memory.DeviceOf(address) == Memory::kHost;
    if (kind != cudaMemcpyDefault && !fits) Fail("a copy does not go the way that it says");
  }
  char* const target = memory.Bytes(to);
  const char* const source = memory.Bytes(from);
  Streams& streams = TheStreams();
  if (memory.IsPageable(to)) {
    streams.Wait(streams.Queue(stream, [=] { std::memmove(target, source, bytes); }));
  } else if (memory.IsPageable(from)) {
    streams.Queue(stream, [=, staged = std::string(source, bytes)] { staged.copy(target, bytes); });
  } else {
    streams.Queue(stream, [=] { std::memmove(target, source, bytes); });
  }
}

inline void CopyAndWait(uint64_t to, uint64_t from, size_t bytes, cudaMemcpyKind kind) {
  Copy(to, from, bytes, kind, nullptr);
  TheStreams().Finish(nullptr);
}

template <class T>
void Fill(uint64_t to, T value, size_t count, Stream* stream) {
  if (count == 0) return;
  RequireOnGpu(to, stream, "the target of a memset");
  T* const target = reinterpret_cast<T*>(memory.Bytes(to));
  TheStreams().Queue(stream, [=] { std::fill_n(target, count, value); });
}

// CUDA waits for the GPU before it frees memory.
inline void FreeAfterWork(uint64_t address) {
  TheStreams().FinishDevice(current_device);
  memory.Free(address);
}

inline void FreePinnedAfterWork(void* data) {
  for (int device = 0; device < kDevices; ++device) TheStreams().FinishDevice(device);
  memory.FreePinned(data);
}

}  // namespace emulator
