// The GPUs' memory and pinned memory. A GPU's addresses are not mapped, so host code that reads one
// crashes, as it would with a real GPU. Their bytes are kMirror further on.
#pragma once

#include <sys/mman.h>

#include <map>
#include <mutex>

#include "devices.h"

namespace emulator {

class Memory {
 public:
  static constexpr uint64_t kMirror = kDevices * kDeviceBytes;
  static constexpr uint64_t kPage = 4096;
  static constexpr int kHost = -1;

  uint64_t StartOf(int device) const { return start_ + device * kDeviceBytes; }

  int DeviceOf(uint64_t address) const {
    return address - start_ < kMirror ? (address - start_) / kDeviceBytes : kHost;
  }

  char* Bytes(uint64_t address) const {
    return reinterpret_cast<char*>(DeviceOf(address) == kHost ? address : address + kMirror);
  }

  bool IsPageable(uint64_t address) {
    return DeviceOf(address) == kHost && !BlockOf(address).second;
  }

  // Returns the start and the size of the allocation that has the address, or zeros.
  std::pair<uint64_t, uint64_t> BlockOf(uint64_t address) {
    const std::lock_guard lock(mutex_);
    const Sizes& sizes = DeviceOf(address) == kHost ? pinned_ : blocks_;
    auto after = sizes.upper_bound(address);
    if (after == sizes.begin() || (--after, address >= after->first + after->second)) return {};
    return *after;
  }

  // Returns 0 if the GPU is full.
  uint64_t Allocate(int device, uint64_t bytes) {
    if (bytes > kDeviceBytes) return 0;
    bytes = RoundUp(bytes ? bytes : 1);
    const std::lock_guard lock(mutex_);
    uint64_t address = StartOf(device);
    for (auto next = blocks_.lower_bound(address);
         next != blocks_.end() && next->first < address + bytes; ++next) {
      address = next->first + next->second;
    }
    if (address + bytes > StartOf(device + 1)) return 0;
    blocks_[address] = bytes;
    return address;
  }

  void Free(uint64_t address) {
    if (!address) return;
    const std::lock_guard lock(mutex_);
    madvise(Bytes(address), Take(blocks_, address), MADV_DONTNEED);
  }

  void* AllocatePinned(uint64_t bytes) {
    void* data = std::aligned_alloc(kPage, RoundUp(bytes));
    const std::lock_guard lock(mutex_);
    pinned_[reinterpret_cast<uint64_t>(data)] = bytes;
    return data;
  }

  void FreePinned(void* data) {
    if (!data) return;
    const std::lock_guard lock(mutex_);
    Take(pinned_, reinterpret_cast<uint64_t>(data));
    std::free(data);
  }

 private:
  using Sizes = std::map<uint64_t, uint64_t>;  // by address

  static uint64_t RoundUp(uint64_t bytes) { return (bytes + kPage - 1) / kPage * kPage; }

  static uint64_t Take(Sizes& sizes, uint64_t address) {
    const auto entry = sizes.extract(address);
    if (!entry) Fail("the program frees memory that is not allocated");
    return entry.mapped();
  }

  static uint64_t Reserve() {
    void* start =
        mmap(nullptr, 2 * kMirror, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED ||
        mprotect(static_cast<char*>(start) + kMirror, kMirror, PROT_READ | PROT_WRITE)) {
      Fail("the system refuses ", 2 * kMirror >> 30, " GiB of address space");
    }
    return reinterpret_cast<uint64_t>(start);
  }

  const uint64_t start_ = Reserve();
  std::mutex mutex_;
  Sizes blocks_, pinned_;
};

// TensorFlow calls CUDA while the process exits, so the emulator's objects are never destroyed.
inline Memory& memory = *new Memory;

inline uint64_t AddressOf(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

}  // namespace emulator
