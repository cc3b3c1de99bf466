// Implements the device interface of sketch.h with CUDA and cuFFT.
#pragma once

#include <cufft.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <tuple>
#include <type_traits>

#include "by_fft.h"

namespace bilinear_fft::gpu {

template <typename Work>
struct InRows {
  __device__ void operator()(int64_t i) const { work(i / columns, i % columns); }

  Work work;
  int64_t columns;
};

struct Plan {
  std::tuple<cufftType, int64_t, int64_t> key;  // type, rows, length
  cufftHandle handle;
  size_t work_bytes;
};

// Plans are cached, most recently used first, because making one takes far longer than running it.
constexpr size_t kMaxPlans = 64;
inline std::map<int, std::list<Plan>> plans_by_gpu;
// This stays locked while a plan is set to one op's stream and work area.
inline std::mutex plans_mutex;

inline void Check(cudaError_t status) { tfop::Gpu::Check(status); }

inline void Check(cufftResult status) {
  if (status == CUFFT_SUCCESS) return;
  throw tfop::Error(
      status == CUFFT_ALLOC_FAILED ? tfop::Code::kResourceExhausted : tfop::Code::kInternal,
      "cuFFT failed with status ", status);
}

class StepDevice {
 public:
  explicit StepDevice(tfop::Gpu& gpu) : gpu_(gpu), stream_(gpu.stream()) {}

  template <typename T>
  T* Allocate(int64_t count) {
    return gpu_.Scratch<T>(count);
  }

  // The copy reads its source when the stream reaches it. `values` may be gone by then, whereas a
  // HostTemp lasts until the queued work has finished.
  template <typename T>
  const T* Upload(const T* values, int64_t count) {
    const int64_t bytes = count * sizeof(T);
    uint8_t* staged = gpu_.HostTemp<uint8_t>({bytes}).data();
    std::memcpy(staged, values, bytes);
    T* copy = Allocate<T>(count);
    Check(cudaMemcpyAsync(copy, staged, bytes, cudaMemcpyHostToDevice, stream_));
    return copy;
  }

  template <typename Work>
  void ForEach(int64_t rows, int64_t columns, Work work) {
    gpu_.ForEach(rows * columns, InRows<Work>{work, columns});
  }

  void RealToComplex(float* input, Complex* output, int64_t rows, int64_t length) {
    Execute(CUFFT_R2C, rows, length, [&](cufftHandle plan) {
      return cufftExecR2C(plan, input, reinterpret_cast<cufftComplex*>(output));
    });
  }

  void ComplexToReal(Complex* input, float* output, int64_t rows, int64_t length) {
    Execute(CUFFT_C2R, rows, length, [&](cufftHandle plan) {
      return cufftExecC2R(plan, reinterpret_cast<cufftComplex*>(input), output);
    });
  }

  template <typename Real>
  void ComplexToComplex(const Real* input, Real* output, int64_t rows, int64_t length,
                        bool inverse) {
    constexpr bool kSingle = std::is_same_v<Real, float>;
    using Pair = std::conditional_t<kSingle, cufftComplex, cufftDoubleComplex>;
    // A complex transform between two buffers does not modify its input, so the cast is safe.
    Pair* from = reinterpret_cast<Pair*>(const_cast<Real*>(input));
    Pair* to = reinterpret_cast<Pair*>(output);
    const int direction = inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
    Execute(kSingle ? CUFFT_C2C : CUFFT_Z2Z, rows, length,
            [&](cufftHandle plan) { return ExecComplex(plan, from, to, direction); });
  }

 private:
  static cufftResult ExecComplex(cufftHandle plan, cufftComplex* from, cufftComplex* to, int sign) {
    return cufftExecC2C(plan, from, to, sign);
  }
  static cufftResult ExecComplex(cufftHandle plan, cufftDoubleComplex* from, cufftDoubleComplex* to,
                                 int sign) {
    return cufftExecZ2Z(plan, from, to, sign);
  }

  template <typename Call>
  void Execute(cufftType type, int64_t rows, int64_t length, Call call) {
    const std::lock_guard lock(plans_mutex);
    const Plan& plan = FindPlan(type, rows, length);
    if (plan.work_bytes > work_bytes_) work_ = Allocate<char>(work_bytes_ = plan.work_bytes);
    if (plan.work_bytes > 0) Check(cufftSetWorkArea(plan.handle, work_));
    Check(cufftSetStream(plan.handle, stream_));
    Check(call(plan.handle));
  }

  static const Plan& FindPlan(cufftType type, int64_t rows, int64_t length) {
    int gpu = 0;
    Check(cudaGetDevice(&gpu));
    std::list<Plan>& plans = plans_by_gpu[gpu];
    Plan plan{{type, rows, length}, 0, 0};
    const auto found = std::find_if(plans.begin(), plans.end(),
                                    [&](const Plan& cached) { return cached.key == plan.key; });
    if (found != plans.end()) {
      plans.splice(plans.begin(), plans, found);
      return plans.front();
    }
    if (plans.size() == kMaxPlans) {
      // Queued work may still read the plan's tables, so it has to finish first.
      Check(cudaDeviceSynchronize());
      const cufftHandle oldest = plans.back().handle;
      plans.pop_back();
      Check(cufftDestroy(oldest));
    }
    Check(cufftCreate(&plan.handle));
    long long size = length;
    try {
      Check(cufftSetAutoAllocation(plan.handle, 0));
      Check(cufftMakePlanMany64(plan.handle, 1, &size, nullptr, 1, 0, nullptr, 1, 0, type, rows,
                                &plan.work_bytes));
    } catch (const tfop::Error&) {
      cufftDestroy(plan.handle);
      throw;
    }
    return plans.emplace_front(plan);
  }

  tfop::Gpu& gpu_;
  const cudaStream_t stream_;
  char* work_ = nullptr;
  size_t work_bytes_ = 0;
};

}  // namespace bilinear_fft::gpu
