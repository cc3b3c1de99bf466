// FFTs of contiguous rows of any length, on the calling thread. TensorFlow exports none that every
// version has. Complex numbers are interleaved.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "fft_passes.h"

namespace bilinear_fft::cpu {

// Zeros, aligned for any vector, with the slack that a pass needs.
template <typename Real>
class Buffer : public Split<Real> {
 public:
  explicit Buffer(int64_t size) : lines_(2 * (size / kPerLine + kSpareLines)) {
    this->re = lines_.front().values;
    this->im = lines_[lines_.size() / 2].values;
  }
  Buffer(Buffer&&) = default;
  Buffer& operator=(Buffer&&) = default;

 private:
  static constexpr int kPerLine = 64 / sizeof(Real);
  // More than the slack, so that the parts of a power of two fall in different sets of the cache.
  static constexpr int kSpareLines = 5;
  struct alignas(64) Line {
    Real values[kPerLine];
  };

  std::vector<Line> lines_;
};

// The tables for one length. Several threads may use them at once.
template <typename Real>
class Fft {
 public:
  explicit Fft(int64_t length);
  int64_t length() const { return length_; }

  // The inverse divides by the length.
  void Run(const Real* input, Real* output, int64_t rows, bool inverse) const;

 private:
  friend class RealFft;

  // Room for a row in `data`, and for the passes to alternate with `spare`.
  struct Work {
    explicit Work(const Fft& fft) : data(fft.size_), spare(fft.size_) {}
    void Swap() { std::swap(data, spare); }

    Buffer<Real> data, spare;
  };

  void Run(Work& work, bool inverse) const;
  void Direct(Work& work) const;

  int64_t length_;
  // A length with a large prime factor is transformed as a convolution of a larger size, with
  // `chirp_` and `filter_` (Bluestein's algorithm).
  int64_t size_;
  Buffer<Real> chirp_, filter_;
  // A row is taken as a matrix. Its columns are transformed, and then those of its transpose, so
  // each pass works on whole vectors.
  int64_t height_ = 1;
  std::vector<Pass<Real>> passes_[2];
  Buffer<Real> twiddles_;
};

// These transforms are unscaled. A spectrum has length / 2 + 1 bins.
class RealFft {
 public:
  explicit RealFft(int64_t length);
  int64_t length() const { return length_; }

  void RealToComplex(const float* input, float* output, int64_t rows) const;
  void ComplexToReal(const float* input, float* output, int64_t rows) const;

 private:
  void Untangle(Fft<float>::Work& work, bool inverse) const;

  int64_t length_;
  Fft<float> fft_;  // An even number of reals is transformed as half as many complex numbers.
  Buffer<float> roots_;
};

}  // namespace bilinear_fft::cpu
