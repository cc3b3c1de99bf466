#include "fft.h"

#include <cmath>
#include <utility>

namespace bilinear_fft::cpu {
namespace {

// Returns exp(-2 pi i * numerator / denominator).
template <typename Real>
Number<Real> Root(int64_t numerator, int64_t denominator) {
  const double angle = -6.283185307179586 * (numerator % denominator) / denominator;
  return {static_cast<Real>(std::cos(angle)), static_cast<Real>(std::sin(angle))};
}

// Returns the radixes. The last is more than kMaxRadix if a prime factor is.
std::vector<int64_t> Factors(int64_t size) {
  std::vector<int64_t> factors;
  for (; size % 4 == 0; size /= 4) factors.push_back(4);
  for (int factor = 2; factor <= kMaxRadix; ++factor) {
    for (; size % factor == 0; size /= factor) factors.push_back(factor);
  }
  if (size > 1) factors.push_back(size);
  return factors;
}

// Returns the size to transform: the length itself, or a product of small primes for a convolution.
int64_t SizeFor(int64_t length) {
  if (length == 1 || Factors(length).back() <= kMaxRadix) return length;
  int64_t best = INT64_MAX;
  for (int64_t size : {16, 16 * 3, 16 * 5, 16 * 9, 16 * 15, 16 * 25}) {
    while (size < 2 * length - 1) size *= 2;
    best = std::min(best, size);
  }
  return best;
}

// Returns the passes that transform each column of a [height, stride] matrix.
template <typename Real>
std::vector<Pass<Real>> ColumnPasses(int64_t height, int64_t stride) {
  std::vector<Pass<Real>> passes;
  for (const int64_t radix : Factors(height)) {
    passes.push_back({static_cast<int>(radix), height / radix, stride,
                      std::vector<Number<Real>>(radix), std::vector<Number<Real>>(height)});
    Pass<Real>& pass = passes.back();
    for (int64_t i = 0; i < radix; ++i) pass.roots[i] = Root<Real>(i, radix);
    for (int64_t i = 0; i < height; ++i) {
      pass.twiddles[i] = Root<Real>(i / radix * (i % radix), height);
    }
    height /= radix;
    stride *= radix;
  }
  return passes;
}

// Calls body(0) to body(count - 1) in the lanes of vectors.
template <typename Body>
void ForEach(int64_t count, Body body) {
  tfop::Vectorize([=] {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) body(i);
  })();
}

template <typename Real>
void Transpose(const Real* from, int64_t height, int64_t width, Real* to) {
  int64_t row = 0;
  for (; row + 4 <= height; row += 4, from += 4 * width) {
    for (int64_t i = 0; i < width; ++i) {
      const Real part[] = {from[i], from[width + i], from[2 * width + i], from[3 * width + i]};
      std::memcpy(to + i * height + row, part, sizeof part);
    }
  }
  for (; row < height; ++row, from += width) {
    for (int64_t i = 0; i < width; ++i) to[i * height + row] = from[i];
  }
}

template <typename Real>
void Multiply(int64_t count, Split<Real> x, Split<Real> by) {
  ForEach(count, [=](int64_t i) { x.Set(i, x[i] * by[i]); });
}

template <typename Real>
void Deinterleave(int64_t count, const Real* from, Split<Real> to) {
  ForEach(count, [=](int64_t i) { to.Set(i, {from[2 * i], from[2 * i + 1]}); });
}

template <typename Real>
void Interleave(int64_t count, Split<Real> from, Real* to, Real scale = 1) {
  ForEach(count, [=](int64_t i) {
    to[2 * i] = from.re[i] * scale;
    to[2 * i + 1] = from.im[i] * scale;
  });
}

}  // namespace

template <typename Real>
Fft<Real>::Fft(int64_t length)
    : length_(length),
      size_(SizeFor(length)),
      chirp_(size_ > length ? length : 0),
      filter_(size_ > length ? size_ : 0),
      twiddles_(size_) {
  Work work(*this);  // It comes first, so that a lack of memory shows before any table is computed.
  int64_t width = 1;
  for (const int64_t factor : Factors(size_)) (height_ <= width ? height_ : width) *= factor;
  passes_[0] = ColumnPasses<Real>(height_, width);
  passes_[1] = ColumnPasses<Real>(width, height_);
  for (int64_t i = 0; i < size_; ++i) twiddles_.Set(i, Root<Real>(i / width * (i % width), size_));
  if (size_ == length_) return;

  for (int64_t i = 0; i < length_; ++i) {
    chirp_.Set(i, Root<Real>(i * i, 2 * length_));
    work.data.Set(i, chirp_[i].Conjugate());
    work.data.Set((size_ - i) % size_, chirp_[i].Conjugate());
  }
  Direct(work);
  for (int64_t i = 0; i < size_; ++i) filter_.Set(i, work.data[i].Scaled(Real{1} / size_));
}

template <typename Real>
void Fft<Real>::Direct(Work& work) const {
  const auto transform_columns = [&](const std::vector<Pass<Real>>& passes) {
    for (const Pass<Real>& pass : passes) {
      Dispatch<RunPass>(pass, Split<Real>(work.data), Split<Real>(work.spare));
      work.Swap();
    }
  };
  transform_columns(passes_[0]);
  Multiply<Real>(size_, work.data, twiddles_);
  Transpose(work.data.re, height_, size_ / height_, work.spare.re);
  Transpose(work.data.im, height_, size_ / height_, work.spare.im);
  work.Swap();
  transform_columns(passes_[1]);
}

template <typename Real>
void Fft<Real>::Run(Work& work, bool inverse) const {
  // A transform with its real and imaginary parts swapped is the inverse one.
  const auto swap_parts = [&] { std::swap(work.data.re, work.data.im); };
  if (inverse) swap_parts();
  if (size_ == length_) {
    Direct(work);
  } else {
    Multiply<Real>(length_, work.data, chirp_);
    for (Real* part : {work.data.re, work.data.im})
      std::fill(part + length_, part + size_, Real{0});
    Direct(work);
    Multiply<Real>(size_, work.data, filter_);
    swap_parts();
    Direct(work);
    swap_parts();
    Multiply<Real>(length_, work.data, chirp_);
  }
  if (inverse) swap_parts();
}

template <typename Real>
void Fft<Real>::Run(const Real* input, Real* output, int64_t rows, bool inverse) const {
  Work work(*this);
  for (; rows > 0; --rows, input += 2 * length_, output += 2 * length_) {
    Deinterleave<Real>(length_, input, work.data);
    Run(work, inverse);
    Interleave<Real>(length_, work.data, output, inverse ? 1.0 / length_ : 1);
  }
}

template class Fft<float>;
template class Fft<double>;

RealFft::RealFft(int64_t length)
    : length_(length), fft_(length % 2 ? length : length / 2), roots_(length / 2 + 1) {
  for (int64_t i = 0; i <= length / 2; ++i) roots_.Set(i, Root<float>(i, length));
}

// Turns the transform of the packed samples into their spectrum, times two, or the reverse. A sum
// and a difference of mirrored bins are the spectra of the even and of the odd samples.
void RealFft::Untangle(Fft<float>::Work& work, bool inverse) const {
  const Split<float> from = work.data, to = work.spare, roots = roots_;
  const int64_t size = length_ / 2;
  const float sign = inverse ? -1 : 1;
  ForEach(size + 1, [=](int64_t k) {
    const Number<float> mirror = from[size - k].Conjugate(),
                        root = {sign * roots.re[k], roots.im[k]};
    to.Set(k, from[k] + mirror + (from[k] - mirror).TimesMinusI() * root);
  });
  work.Swap();
}

void RealFft::RealToComplex(const float* input, float* output, int64_t rows) const {
  const int64_t size = fft_.length(), bins = length_ / 2 + 1;
  Fft<float>::Work work(fft_);
  for (; rows > 0; --rows, input += length_, output += 2 * bins) {
    if (size < length_) {
      Deinterleave<float>(size, input, work.data);
      fft_.Run(work, /*inverse=*/false);
      work.data.Set(size, work.data[0]);
      Untangle(work, /*inverse=*/false);
    } else {
      std::copy_n(input, size, work.data.re);
      std::fill_n(work.data.im, size, 0.0f);
      fft_.Run(work, /*inverse=*/false);
    }
    Interleave<float>(bins, work.data, output, size < length_ ? 0.5f : 1);
  }
}

void RealFft::ComplexToReal(const float* input, float* output, int64_t rows) const {
  const int64_t size = fft_.length(), bins = length_ / 2 + 1;
  Fft<float>::Work work(fft_);
  for (; rows > 0; --rows, input += 2 * bins, output += length_) {
    Deinterleave<float>(bins, input, work.data);
    if (size < length_) {
      Untangle(work, /*inverse=*/true);
      fft_.Run(work, /*inverse=*/true);
      Interleave<float>(size, work.data, output);
    } else {
      for (int64_t k = bins; k < size; ++k) work.data.Set(k, work.data[size - k].Conjugate());
      fft_.Run(work, /*inverse=*/true);
      std::copy_n(work.data.re, size, output);
    }
  }
}

}  // namespace bilinear_fft::cpu
