// TensorFlow's thread pool and CUDA stream, which its C API does not give.
//
// They come from the context's Eigen devices. No function is called through one before the name of
// that function has shown it to be the expected one.
#pragma once

#include <atomic>
#include <cstring>

#include "tf_build_ext/core/parallel.h"
#include "unpromised.h"

// All of <functional> would add a fifth to the compile time.
#if defined(__GLIBCXX__) && __has_include(<bits/std_function.h>)
#include <bits/std_function.h>
#else
#include <functional>
#endif

TFOP_BEGIN_DETAIL

using unpromised::CpuDevice, unpromised::GpuDevice;

TFOP_INLINE inline bool IsPlausible(const CpuDevice* device) {
  return device && device->threads >= 1 && device->threads <= 4096;
}

#if defined(_WIN32)

// A function there has no name at run time, so the pool cannot be checked. Only its size is used.
TFOP_COLD inline ThreadPool ThreadPoolOf(const CpuDevice* device) {
  return OwnThreads::Pool(IsPlausible(device) ? device->threads : ProcessorCount());
}

TFOP_INLINE inline bool CanFindStreams() { return false; }
TFOP_INLINE inline CUstream_st* StreamOf(const void*) { return nullptr; }

#else

TFOP_COLD inline bool HoldsPointer(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % alignof(void*) == 0 && IsReadable(address);
}

TFOP_COLD inline bool IsSchedule(void* function) {
  const char* const ending = unpromised::kEndOfSchedule;
  Dl_info symbol;
  if (!dladdr(function, &symbol) || symbol.dli_saddr != function || !symbol.dli_sname) return false;
  const char* found = std::strstr(symbol.dli_sname, ending);
  return found && std::strcmp(found, ending) == 0;
}

TFOP_COLD inline bool ScheduleOnEigenPool(const ThreadPool& pool, Loop* loop) {
  using Schedule = void (*)(void*, std::function<void()>);
  const auto schedule = reinterpret_cast<Schedule>(**static_cast<void***>(pool.handle));
  try {
    schedule(pool.handle, [loop] { loop->Help(); });
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

TFOP_COLD inline ThreadPool ThreadPoolOf(const CpuDevice* device) {
  // Finding a function's name takes milliseconds, so each answer is kept, by the pool's vtable.
  static std::atomic<const void*> accepted, refused;
  if (!IsPlausible(device)) return OwnThreads::Pool(ProcessorCount());
  if (accepted.load() || HoldsPointer(device->pool)) {
    void* const* vtable = *device->pool;
    if (vtable != accepted.load() && vtable != refused.load()) {
      (HoldsPointer(vtable) && IsSchedule(vtable[0]) ? accepted : refused).store(vtable);
    }
    if (vtable && vtable == accepted.load()) {
      return {device->threads, ScheduleOnEigenPool, const_cast<void* const**>(device->pool)};
    }
  }
  return OwnThreads::Pool(device->threads);
}

TFOP_COLD inline bool CanFindStreams() {
  const unpromised::ForKernels& found = unpromised::for_kernels;
  // The vtable's functions start after two words, and stream() follows two destructors.
  return found.gpu_device && found.stream && found.stream_vtable &&
         found.stream_vtable[4] == reinterpret_cast<void*>(found.stream);
}

// Calls EigenGpuStreamDevice::stream() by its name, on an object with that class's vtable.
TFOP_COLD inline CUstream_st* StreamOf(const void* context) {
  static std::atomic<const void*> confirmed;
  const unpromised::ForKernels& found = unpromised::for_kernels;
  const GpuDevice* device = found.gpu_device(context);
  if (!device || !(confirmed.load() || HoldsPointer(device->stream_interface)) ||
      *device->stream_interface != found.stream_vtable + 2) {
    Fail(Code::kUnimplemented,
         {"This TensorFlow's GPU device is not one whose stream the op can find. Rebuild the op "
          "with a later tf-build-ext, or call it under tf.device(\"CPU:0\")."});
  }
  confirmed.store(device);
  return *found.stream(device->stream_interface);
}

#endif

TFOP_COLD inline ThreadPool FindThreadPool(const void* context) {
  const auto accessor = unpromised::for_kernels.cpu_device;
  return ThreadPoolOf(accessor ? accessor(context) : nullptr);
}

TFOP_END_DETAIL
