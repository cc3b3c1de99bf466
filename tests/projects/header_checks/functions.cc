// Prints the largest error of each function in ULP, for each dtype, and checks special values.
#include <tf_build_ext/op.h>

#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

using tfop::detail::BitCast;

template <class T>
std::vector<T> Samples(int count) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> samples;
  for (const T x : {T(0), T(1), Limits::infinity(), Limits::quiet_NaN(), Limits::max(),
                    Limits::min(), Limits::denorm_min()}) {
    samples.insert(samples.end(), {x, -x});
  }
  std::mt19937_64 random;
  for (int i = 0; i < count; ++i) {
    samples.push_back(BitCast<T>(typename tfop::detail::Math<T>::Bits(random())));
    for (const double range : {1.5, 7.0, 110.0, 750.0}) {
      samples.push_back(static_cast<T>((static_cast<double>(random()) * 0x1p-63 - 1) * range));
    }
  }
  return samples;
}

template <class T, class Ours>
void Measure(const char* name, int count, Ours ours, long double (*exact)(long double)) {
  const std::vector<T> xs = Samples<T>(count);
  std::vector<T> ys(xs.size());
  auto body = [x = xs.data(), y = ys.data(), ours](int64_t i) { y[i] = ours(x[i]); };
  tfop::detail::BestRangeFunction<decltype(body)>()(&body, 0, static_cast<int64_t>(xs.size()));
  long double worst = 0;
  for (size_t i = 0; i < xs.size(); ++i) {
    const long double wanted = exact(xs[i]);
    const T nearest = static_cast<T>(wanted), size = std::fabs(nearest);
    long double error = std::fabs(ys[i] - wanted) / (size - std::nextafter(size, T(-1)));
    if (std::isnan(nearest)) {
      error = std::isnan(ys[i]) ? 0 : INFINITY;
    } else if (std::isinf(nearest) || wanted == 0) {
      error = ys[i] == nearest && std::signbit(ys[i]) == std::signbit(nearest) ? 0 : INFINITY;
    }
    worst = std::isnan(error) ? INFINITY : std::fmax(worst, error);
  }
  std::printf("%s %s %.2Lf\n", name, sizeof(T) == 4 ? "float" : "double", worst);
}

template <class T>
void MeasureAll(int count) {
  Measure<T>("Exp", count, [](T x) { return tfop::Exp(x); }, expl);
  Measure<T>("Log", count, [](T x) { return tfop::Log(x); }, logl);
  Measure<T>("Sqrt", count, [](T x) { return tfop::Sqrt(x); }, sqrtl);
  Measure<T>("Tanh", count, [](T x) { return tfop::Tanh(x); }, tanhl);
  Measure<T>("Erf", count, [](T x) { return tfop::Erf(x); }, erfl);
}

int main(int, char** argv) {
  MeasureAll<float>(std::atoi(argv[1]));
  MeasureAll<double>(std::atoi(argv[1]));
  // These inputs are those of Random123's known-answer tests.
  for (const auto bits :
       {tfop::detail::Philox(0, 0, 0, 0, 0, 0), tfop::detail::Philox(~0u, ~0u, ~0u, ~0u, ~0u, ~0u),
        tfop::detail::Philox(0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822,
                             0x299f31d0)}) {
    std::printf("%08x %08x %08x %08x\n", uint32_t(bits.low), uint32_t(bits.low >> 32),
                uint32_t(bits.high), uint32_t(bits.high >> 32));
  }
}
