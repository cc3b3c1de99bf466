// The kernels on the CPU.
#include <cmath>
#include <memory>
#include <mutex>

#include "by_fft.h"
#include "by_gram.h"
#include "by_lanes.h"
#include "fft.h"
#include "kernels.h"

namespace bilinear_fft::cpu {
namespace {

// A kernel keeps the tables of the last length that it has transformed, unless they are large.
template <typename Tables>
std::shared_ptr<const Tables> TablesFor(tfop::Cpu& cpu, int64_t length) {
  struct Last {
    mutable std::mutex mutex;
    mutable std::shared_ptr<const Tables> tables;
  };
  if (length > 1 << 20) return std::make_shared<Tables>(length);
  const Last& last = cpu.State<const Last>();
  const std::lock_guard lock(last.mutex);
  if (!last.tables || last.tables->length() != length) last.tables.reset(new Tables(length));
  return last.tables;
}

// Calls work(first, count) for batches of rows, and for at most compute_size rows at a time.
template <typename Work>
void ShareRows(tfop::Cpu& cpu, int64_t rows, int64_t length, int64_t compute_size, Work work) {
  const int64_t workers = std::min<int64_t>(cpu.threads(), compute_size);
  const int64_t run = std::max(CeilDiv(rows, 4 * workers), 16384 / length);
  Share(cpu, CeilDiv(rows, run), workers,
        [&](int64_t, int64_t task) { work(task * run, std::min(run, rows - task * run)); });
}

// Implements the device interface of sketch.h on the CPU, for by_fft.h.
class StepDevice {
 public:
  explicit StepDevice(tfop::Cpu& cpu) : cpu_(cpu) {}

  template <typename T>
  T* Allocate(int64_t count) {
    return cpu_.Scratch<T>(count);
  }

  template <typename T>
  const T* Upload(const T* values, int64_t count) {
    T* copy = Allocate<T>(count);
    std::copy_n(values, count, copy);
    return copy;
  }

  template <typename Work>
  void ForEach(int64_t rows, int64_t columns, const Work& work) {
    constexpr int64_t kSpan = 1024;
    const int64_t spans = CeilDiv(columns, kSpan), run = CeilDiv(rows, 4 * cpu_.threads());
    Share(cpu_, CeilDiv(rows, run) * spans, cpu_.threads(), [&](int64_t, int64_t task) {
      const Work local = work;  // The compiler can keep a local copy in registers.
      const int64_t top = task / spans * run, bottom = std::min(top + run, rows);
      const int64_t left = task % spans * kSpan, right = std::min(left + kSpan, columns);
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; ++column) local(row, column);
      }
    });
  }

  void RealToComplex(float* input, Complex* output, int64_t rows, int64_t length) {
    if (!fft_) fft_ = TablesFor<RealFft>(cpu_, length);
    ShareRows(cpu_, rows, length, rows, [&](int64_t row, int64_t count) {
      fft_->RealToComplex(input + row * length, Spectrum(output, row, length), count);
    });
  }

  void ComplexToReal(Complex* input, float* output, int64_t rows, int64_t length) {
    if (!fft_) fft_ = TablesFor<RealFft>(cpu_, length);
    ShareRows(cpu_, rows, length, rows, [&](int64_t row, int64_t count) {
      fft_->ComplexToReal(Spectrum(input, row, length), output + row * length, count);
    });
  }

 private:
  static float* Spectrum(Complex* spectra, int64_t row, int64_t length) {
    return reinterpret_cast<float*>(spectra + row * (length / 2 + 1));
  }

  tfop::Cpu& cpu_;
  std::shared_ptr<const RealFft> fft_;
};

enum class Algorithm { kGram, kLanes, kFft };

// The costs are nanoseconds of one core for a forward pass, fitted to benchmarks/bilinear_fft.py.
Algorithm CheapestAlgorithm(const Pooling& p, int lanes) {
  if (p.method == Method::kFft) return Algorithm::kFft;
  const double rows = p.rows, pairs = 1.0 * p.sides[0].channels * p.sides[1].channels;
  const double scatters = CeilDiv(p.pixels, by_gram::kDepth), transforms = 2.0 * p.pixels + 1;
  const double gram = rows * pairs * std::max(0.5 * scatters, 0.18 * p.pixels / lanes);
  const double block = 1.4 * pairs + 0.5 * lanes * p.length;
  const double in_lanes = p.pixels > 1 ? INFINITY : CeilDiv(p.rows, lanes) * block;
  const double sketches = 3.0 * p.pixels * (p.sides[0].channels + p.sides[1].channels);
  const double fft = rows * (transforms * (300 + FftSteps(p.length) * 0.15) + sketches);
  if (p.method == Method::kAuto && fft < std::min(gram, in_lanes)) return Algorithm::kFft;
  return in_lanes < gram ? Algorithm::kLanes : Algorithm::kGram;
}

struct Runner {
  using Device = tfop::Cpu;
  explicit Runner(tfop::Cpu& device) : cpu(device) {}

  void Clear(Out<float> tensor) { std::fill(tensor.begin(), tensor.end(), 0.0f); }

  template <typename Real>
  void Run(const Transform<Real>& t) {
    const auto fft = TablesFor<Fft<Real>>(cpu, t.length);
    ShareRows(cpu, t.rows, t.length, t.compute_size, [&](int64_t row, int64_t count) {
      const int64_t offset = 2 * row * t.length;
      fft->Run(t.input + offset, t.output + offset, count, t.inverse);
    });
  }

  void Forward(const Pooling& p, float* output) {
    StepDevice device(cpu);
    switch (CheapestAlgorithm(p, lanes)) {
      case Algorithm::kGram:
        return by_gram::Forward(cpu, p, lanes, output);
      case Algorithm::kLanes:
        return by_lanes::ForEachBlock<by_lanes::Convolve>(cpu, p, lanes, output);
      case Algorithm::kFft:
        return by_fft::Steps(device, p).Forward(output);
    }
  }

  void Backward(const Pooling& p, const float* gradient, float* const results[2]) {
    StepDevice device(cpu);
    switch (CheapestAlgorithm(p, lanes)) {
      case Algorithm::kGram:
        return by_gram::Backward(cpu, p, lanes, gradient, results);
      case Algorithm::kLanes:
        return by_lanes::ForEachBlock<by_lanes::Correlate>(cpu, p, lanes, gradient, results);
      case Algorithm::kFft:
        return by_fft::Steps(device, p).Backward(gradient, results);
    }
  }

  tfop::Cpu& cpu;
  const int lanes = Lanes();
};

BILINEAR_FFT_KERNELS(Runner);

}  // namespace
}  // namespace bilinear_fft::cpu
