// The kernels on a GPU.
#include <cmath>

#include "by_fft.h"
#include "by_pairs.h"
#include "gpu_device.h"
#include "kernels.h"

namespace bilinear_fft::gpu {
namespace {

template <typename Real>
struct DivideInPlace {
  Real* values;
  int64_t length;
  __device__ void operator()(int64_t row, int64_t i) const {
    values[2 * row * length + i] /= static_cast<Real>(length);
  }
};

// Compares the methods' operation counts for one row. `searches` is the cost of finding the pairs.
bool UsesFft(const Pooling& p, double searches) {
  if (p.method != Method::kAuto) return p.method == Method::kFft;
  const double pairs = 1.0 * p.pixels * p.sides[0].channels * p.sides[1].channels;
  return (2.0 * p.pixels + 1) * FftSteps(p.length) < 4 * (pairs + searches);
}

struct Runner {
  using Device = tfop::Gpu;
  explicit Runner(tfop::Gpu& gpu) : device(gpu) {}

  void Clear(Out<float> tensor) {
    device.ForEach(1, tensor.size(), by_fft::Clear{tensor.data(), 0});
  }

  template <typename Real>
  void Run(const Transform<Real>& t) {
    for (int64_t row = 0; row < t.rows; row += t.compute_size) {
      const int64_t rows = std::min(t.compute_size, t.rows - row), offset = 2 * row * t.length;
      device.ComplexToComplex(t.input + offset, t.output + offset, rows, t.length, t.inverse);
    }
    if (t.inverse) device.ForEach(t.rows, 2 * t.length, DivideInPlace<Real>{t.output, t.length});
  }

  void Forward(const Pooling& p, float* output) {
    if (UsesFft(p, std::log2(2.0 * p.sides[1].channels) * p.sides[0].channels * p.length)) {
      by_fft::Steps(device, p).Forward(output);
    } else {
      by_pairs::Forward(device, p, output);
    }
  }

  void Backward(const Pooling& p, const float* gradient, float* const results[2]) {
    if (UsesFft(p, 0)) {
      by_fft::Steps(device, p).Backward(gradient, results);
    } else {
      by_pairs::Backward(device, p, gradient, results);
    }
  }

  StepDevice device;
};

BILINEAR_FFT_KERNELS(Runner);

}  // namespace
}  // namespace bilinear_fft::gpu
