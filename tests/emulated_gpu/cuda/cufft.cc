// cuFFT, for batches of contiguous rows. NVIDIA's own fails on this driver.
#include <cufft.h>

#include <complex>
#include <deque>
#include <vector>

#include "copies.h"

namespace emulator::fft {

using Row = std::vector<std::complex<double>>;

static void TransformPowerOfTwo(Row& row, int sign) {
  const size_t length = row.size();
  for (size_t i = 1, reversed = 0; i < length; ++i) {
    size_t bit = length / 2;
    for (; reversed & bit; bit /= 2) reversed ^= bit;
    reversed ^= bit;
    if (i < reversed) std::swap(row[i], row[reversed]);
  }
  for (size_t half = 1; half < length; half *= 2) {
    for (size_t k = 0; k < half; ++k) {
      const std::complex<double> twiddle = std::polar(1.0, sign * M_PI * k / half);
      for (size_t i = k; i < length; i += 2 * half) {
        const std::complex<double> odd = row[i + half] * twiddle;
        row[i + half] = row[i] - odd;
        row[i] += odd;
      }
    }
  }
}

// Other lengths become a convolution, by Bluestein's method.
static void Transform(Row& row, int sign) {
  const size_t length = row.size();
  if ((length & (length - 1)) == 0) return TransformPowerOfTwo(row, sign);
  size_t padded = 1;
  while (padded < 2 * length) padded *= 2;
  Row chirp(length), signal(padded), filter(padded);
  for (size_t i = 0; i < length; ++i) {
    chirp[i] = std::polar(1.0, sign * M_PI * (i * i % (2 * length)) / length);
    signal[i] = row[i] * chirp[i];
    filter[i] = filter[(padded - i) % padded] = std::conj(chirp[i]);
  }
  TransformPowerOfTwo(signal, CUFFT_FORWARD);
  TransformPowerOfTwo(filter, CUFFT_FORWARD);
  for (size_t i = 0; i < padded; ++i) signal[i] *= filter[i];
  TransformPowerOfTwo(signal, CUFFT_INVERSE);
  for (size_t i = 0; i < length; ++i) row[i] = signal[i] * chirp[i] / static_cast<double>(padded);
}

constexpr size_t kWorkBytes = 256;

struct Plan {
  int device;
  cufftType type = {};
  long long length = 0, rows = 0;
  Stream* stream = nullptr;
  bool allocates = true;
  void* work_area = nullptr;
};

static std::mutex plans_mutex;
static auto& plans = *new std::deque<Plan>;

static Plan& PlanOf(cufftHandle handle) {
  const std::lock_guard lock(plans_mutex);
  return plans.at(handle);
}

template <class Real>
static cufftResult Execute(cufftHandle handle, cufftType type, void* from, void* to, int sign) {
  const Plan plan = PlanOf(handle);
  if (plan.type != type || plan.device != current_device) return CUFFT_INVALID_PLAN;
  if (!plan.allocates && !plan.work_area) return CUFFT_NO_WORKSPACE;
  if (from == to && type != CUFFT_C2C && type != CUFFT_Z2Z) Lacks("real transforms in place");
  for (const void* data : {from, to, plan.allocates ? to : plan.work_area}) {
    RequireOnGpu(AddressOf(data), plan.stream, "a buffer of cuFFT");
    if (AddressOf(data) % (2 * sizeof(Real))) return CUFFT_INVALID_VALUE;
  }
  TheStreams().Queue(plan.stream, [=] {
    const bool from_real = type == CUFFT_R2C, to_real = type == CUFFT_C2R;
    const long long length = plan.length, half = length / 2 + 1;
    const Real* input = reinterpret_cast<Real*>(memory.Bytes(AddressOf(from)));
    Real* output = reinterpret_cast<Real*>(memory.Bytes(AddressOf(to)));
    Row row(length);
    for (long long done = 0; done < plan.rows; ++done) {
      for (long long i = 0; i < length; ++i) {
        if (to_real && i >= half) {
          row[i] = std::conj(row[length - i]);
        } else {
          row[i] = {input[0], from_real ? 0 : input[1]};
          input += from_real ? 1 : 2;
        }
      }
      Transform(row, sign);
      for (long long i = 0; i < (from_real ? half : length); ++i) {
        *output++ = row[i].real();
        if (!to_real) *output++ = row[i].imag();
      }
    }
    // NVIDIA's may overwrite these.
    if (to_real)
      std::memset(memory.Bytes(AddressOf(from)), 0xff, plan.rows * half * 2 * sizeof(Real));
    if (!plan.allocates) std::memset(memory.Bytes(AddressOf(plan.work_area)), 0xff, kWorkBytes);
  });
  return CUFFT_SUCCESS;
}

extern "C" {

cufftResult cufftCreate(cufftHandle* handle) {
  const std::lock_guard lock(plans_mutex);
  *handle = plans.size();
  plans.push_back({current_device});
  return CUFFT_SUCCESS;
}
cufftResult cufftDestroy(cufftHandle handle) { return PlanOf(handle).type = {}, CUFFT_SUCCESS; }

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* lengths,
                                long long* input_layout, long long, long long,
                                long long* output_layout, long long, long long, cufftType type,
                                long long rows, size_t* work_bytes) {
  if (rank != 1 || input_layout || output_layout) Lacks("cuFFT plans other than of plain rows");
  if (lengths[0] < 1 || rows < 1) return CUFFT_INVALID_SIZE;
  Plan& plan = PlanOf(handle);
  plan.type = type, plan.length = lengths[0], plan.rows = rows;
  *work_bytes = kWorkBytes;
  return CUFFT_SUCCESS;
}
cufftResult cufftPlan1d(cufftHandle* handle, int length, cufftType type, int rows) {
  long long lengths[] = {length};
  size_t work_bytes;
  cufftCreate(handle);
  return cufftMakePlanMany64(*handle, 1, lengths, {}, 1, 0, {}, 1, 0, type, rows, &work_bytes);
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  return PlanOf(handle).stream = stream, CUFFT_SUCCESS;
}
cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) {
  return PlanOf(handle).allocates = allocates, CUFFT_SUCCESS;
}
cufftResult cufftSetWorkArea(cufftHandle handle, void* work_area) {
  return PlanOf(handle).work_area = work_area, CUFFT_SUCCESS;
}

cufftResult cufftExecR2C(cufftHandle handle, cufftReal* from, cufftComplex* to) {
  return Execute<float>(handle, CUFFT_R2C, from, to, CUFFT_FORWARD);
}
cufftResult cufftExecC2R(cufftHandle handle, cufftComplex* from, cufftReal* to) {
  return Execute<float>(handle, CUFFT_C2R, from, to, CUFFT_INVERSE);
}
cufftResult cufftExecC2C(cufftHandle handle, cufftComplex* from, cufftComplex* to, int sign) {
  return Execute<float>(handle, CUFFT_C2C, from, to, sign);
}
cufftResult cufftExecZ2Z(cufftHandle handle, cufftDoubleComplex* from, cufftDoubleComplex* to,
                         int sign) {
  return Execute<double>(handle, CUFFT_Z2Z, from, to, sign);
}

}  // extern "C"
}  // namespace emulator::fft
