// Functions of float and double that vectorize and work in device code.
//
// The C library's do neither without -ffast-math or a recent glibc. These have no branch and no
// table. tools/coefficients.py fits their polynomials.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "half.h"

#if !defined(__GNUC__) && !defined(__clang__)
#include <cmath>
#endif

TFOP_BEGIN_DETAIL

template <class T, class... Rest>
TFOP_PER_ELEMENT T Polynomial(T x, double lowest, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return T(lowest);
  } else {
    return Polynomial(x, rest...) * x + T(lowest);
  }
}

template <class T>
struct Math {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                "This function takes a float, a double, a tfop::Half or a tfop::BFloat16.");
  static constexpr bool kIsFloat = sizeof(T) == 4;
  using Bits = std::conditional_t<kIsFloat, uint32_t, uint64_t>;
  static constexpr int kFraction = kIsFloat ? 23 : 52, kBias = kIsFloat ? 127 : 1023;
  static constexpr Bits kSign = Bits(1) << (8 * sizeof(T) - 1);
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  static constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();
  static constexpr T kSmallestNormal = (std::numeric_limits<T>::min)();
  // The first part of log(2) is so short that its products with exponents are exact.
  static constexpr T kLn2High = T(0x1.62e4p-1), kLn2Low = T(1.4286068203094173e-6);

  TFOP_PER_ELEMENT static T Abs(T x) { return BitCast<T>(BitCast<Bits>(x) & ~kSign); }

  TFOP_PER_ELEMENT static T WithSignOf(T x, T size) {
    return BitCast<T>(BitCast<Bits>(size) | (BitCast<Bits>(x) & kSign));
  }

  TFOP_PER_ELEMENT static T PowerOfTwo(int32_t n) {
    return BitCast<T>(Bits(static_cast<uint32_t>(n) + kBias) << kFraction);
  }

  // Splits x into n log(2) + r, and returns exp(r) - 1.
  TFOP_PER_ELEMENT static T Reduce(T x, int32_t& n) {
    // The sum's last bits are the nearest integer. Casting NaN to one would be undefined.
    constexpr T kRounder = T(Bits(3) << (kFraction - 1));
    const Bits sum = BitCast<Bits>(x * T(1.4426950408889634) + kRounder);
    n = static_cast<int32_t>(sum - BitCast<Bits>(T(kRounder)));
    const T r = x - T(n) * kLn2High - T(n) * kLn2Low;
    if constexpr (kIsFloat) {
      return r + r * r *
                     Polynomial(r, 0.500000005, 0.166665406, 0.0416663516, 0.00836682783,
                                0.00139412156);
    } else {
      return r + r * r *
                     Polynomial(r, 0.5, 0.16666666666666677, 0.04166666666666669,
                                0.008333333333321336, 0.001388888888887175, 0.0001984126988683683,
                                2.4801587350404538e-05, 2.755724351568636e-06,
                                2.7557251632877626e-07, 2.5109274173665046e-08,
                                2.092167017912071e-09);
    }
  }

  TFOP_PER_ELEMENT static T Exp(T x) {
    // Beyond these the result is zero or infinite. NaN passes both tests.
    constexpr T kLow = kIsFloat ? -105 : -747, kHigh = kIsFloat ? 90 : 711;
    x = kLow > x ? kLow : x;
    x = kHigh < x ? kHigh : x;
    int32_t n;
    const T rest = 1 + Reduce(x, n);
    // One power of two could be neither denormal nor beyond the largest number.
    return rest * PowerOfTwo(n >> 1) * PowerOfTwo(n - (n >> 1));
  }

  TFOP_PER_ELEMENT static T Tanh(T x) {
    T size = Abs(x);
    size = T(20) < size ? T(20) : size;
    int32_t n;
    const T rest = Reduce(2 * size, n);
    const T grown = PowerOfTwo(n) * rest + (PowerOfTwo(n) - 1);  // exp(2 |x|) - 1
    return WithSignOf(x, grown / (grown + 2));
  }

  TFOP_PER_ELEMENT static T Log(T x) {
    const bool is_denormal = x < kSmallestNormal;
    const T scaled = x * (is_denormal ? T(Bits(1) << kFraction) : T(1));
    // This splits it into a power of two, and a factor from sqrt(1/2) to sqrt(2).
    const Bits start = BitCast<Bits>(T(0.7071067811865476));
    const Bits shifted = BitCast<Bits>(scaled) - start + BitCast<Bits>(T(1));
    const T n = T(static_cast<int32_t>(shifted >> kFraction)) -
                (is_denormal ? T(kBias + kFraction) : T(kBias));
    const T f = BitCast<T>((shifted & ((Bits(1) << kFraction) - 1)) + start) - 1;
    // log(1 + f) is 2 atanh(s), and 2 s is f - s f.
    const T s = f / (2 + f), z = s * s;
    T series;
    if constexpr (kIsFloat) {
      series = Polynomial(z, 0.666667784, 0.399773463, 0.298760949);
    } else {
      series = Polynomial(z, 0.6666666666666736, 0.3999999999940507, 0.2857142874413889,
                          0.22222198419192385, 0.1818357138419732, 0.15313888042339555,
                          0.1479743510950102);
    }
    const T result = n * kLn2High + (f + (s * (z * series - f) + n * kLn2Low));
    const T outside = x == 0 ? -kInfinity : kNaN;
    return x > 0 ? (x < kInfinity ? result : x) : outside;
  }

  TFOP_PER_ELEMENT static T Erf(T x) {
    constexpr T kLast = kIsFloat ? 4 : 6;  // From here on the result is 1.
    const T size = Abs(x), z = x * x, t = (kLast < size ? kLast : size) - 1;
    T series, log_of_rest;
    if constexpr (kIsFloat) {
      series = Polynomial(z, 0.128379166, -0.376126269, 0.112835975, -0.0268543288, 0.00518931194,
                          -0.000801885499, 7.88249711e-05);
      log_of_rest = Polynomial(t, -1.84960552, -2.63896686, -0.843117797, -0.0415030535,
                               0.00989525301, -0.00182963569, 0.00018655171);
    } else {
      series = Polynomial(z, 0.12837916709551256, -0.37612638903183543, 0.1128379167094513,
                          -0.026866170643256995, 0.005223977607269946, -0.0008548325982543225,
                          0.00012055295112667001, -1.4924740785377576e-05, 1.6447471190594618e-06,
                          -1.6208829856810202e-07, 1.3721520406351094e-08, -7.798543850549947e-10);
      log_of_rest =
          Polynomial(t, -1.8496055099332485, -2.638967514234718, -0.8431072563625377,
                     -0.04156109796008069, 0.010033824487107112, -0.0019778968635633092,
                     0.00023729884094834199, 2.6344569140522587e-05, -2.7291927307357773e-05,
                     9.800141301190635e-06, -2.2618741717055576e-06, 3.0077806962287596e-07,
                     6.33358761281976e-09, -1.3387189060560063e-08, 3.111795251498792e-09,
                     -3.526630544001113e-10, 1.6896359034429283e-11);
    }
    const T distant = 1 - Exp(log_of_rest);
    return WithSignOf(x, size < 1 ? size + size * series : distant);
  }

  TFOP_PER_ELEMENT static T Sqrt(T x) {
#if defined(__CUDA_ARCH__)
    return kIsFloat ? T(sqrtf(float(x))) : T(sqrt(double(x)));
#elif defined(__GNUC__) || defined(__clang__)
    return kIsFloat ? T(__builtin_sqrtf(float(x))) : T(__builtin_sqrt(x));
#else
    return std::sqrt(x);
#endif
  }
};

TFOP_END_DETAIL

TFOP_BEGIN_NAMESPACE

// The 16-bit floats are computed in float.
#define TFOP_FUNCTION(Name)                       \
  template <class T>                              \
  TFOP_PER_ELEMENT T Name(T x) {                  \
    return detail::Math<Accumulator<T>>::Name(x); \
  }
TFOP_FUNCTION(Exp)
TFOP_FUNCTION(Log)
TFOP_FUNCTION(Sqrt)
TFOP_FUNCTION(Tanh)
TFOP_FUNCTION(Erf)
#undef TFOP_FUNCTION

TFOP_END_NAMESPACE
