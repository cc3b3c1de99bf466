// Random numbers that depend on a seed and an index alone, and so not on threads or the device.
#pragma once

#include <cstdint>

#include "functions.h"
#include "tensor.h"

TFOP_BEGIN_DETAIL

struct RandomBits {
  uint64_t low, high;
};

// Philox4x32-10, of Salmon, Moraes, Dror and Shaw (2011). The low half of a number comes first.
template <int kRounds = 10>
TFOP_PER_ELEMENT RandomBits Philox(uint32_t c0, uint32_t c1, uint32_t c2, uint32_t c3, uint32_t k0,
                                   uint32_t k1) {
  if constexpr (kRounds == 0) {
    return {uint64_t{c1} << 32 | c0, uint64_t{c3} << 32 | c2};
  } else {
    const uint64_t first = uint64_t{0xD2511F53} * c0, second = uint64_t{0xCD9E8D57} * c2;
    return Philox<kRounds - 1>(uint32_t(second >> 32) ^ c1 ^ k0, uint32_t(second),
                               uint32_t(first >> 32) ^ c3 ^ k1, uint32_t(first), k0 + 0x9E3779B9,
                               k1 + 0xBB67AE85);
  }
}

// Returns a number from 0 to below 1, from the highest bits. Few processors can convert vectors of
// 64-bit integers, so they become a fraction.
template <class T>
TFOP_PER_ELEMENT T Fraction(uint64_t bits) {
  using M = Math<T>;
  return BitCast<T>(typename M::Bits(bits >> (64 - M::kFraction)) |
                    BitCast<typename M::Bits>(T(1))) -
         1;
}

TFOP_END_DETAIL

TFOP_BEGIN_NAMESPACE

class Random {
 public:
  // The seed is an int64[2]. It is read where the numbers are drawn, as it is in that memory.
  template <class Seed>
  TFOP_HOST_DEVICE explicit Random(const Seed& seed) : seed_(seed.data()) {
    static_assert(std::is_same_v<Seed, In<int64_t>>, "A seed is a tfop::In<int64_t>.");
#if !defined(__CUDA_ARCH__)
    Require(seed.size() == 2, "A seed has 2 elements, got ", seed.size(), ".");
#endif
  }

  // Returns a number from 0 to below 1, as a float or a double.
  template <class T = float>
  TFOP_PER_ELEMENT T Uniform(int64_t index) const {
    return detail::Fraction<T>(Draw<T>(static_cast<uint64_t>(index)).low);
  }

  // Returns a number from the standard normal distribution, which is independent of Uniform's.
  template <class T = float>
  TFOP_PER_ELEMENT T Normal(int64_t index) const {
    const auto bits = Draw<T>(static_cast<uint64_t>(index) ^ uint64_t{1} << 63);
    // This is the method of Box and Muller. In double, the devices' roundings do not reach a float.
    const double radius = Sqrt(-2 * Log(1 - detail::Fraction<double>(bits.low)));
    const double turn = detail::Fraction<double>(bits.high) - 0.5;
    return static_cast<T>(
        radius * turn *
        detail::Polynomial(turn * turn, 3.141592653589793, -5.167712780049969, 2.5501640398773007,
                           -0.599264529318946, 0.08214588657312355, -0.007370430506093225,
                           0.00046629981702308817, -2.1903499125519212e-05, 7.697847275590284e-07));
  }

 private:
  template <class>
  TFOP_PER_ELEMENT auto Draw(uint64_t index) const {
    const uint64_t key = static_cast<uint64_t>(seed_[0]), stream = static_cast<uint64_t>(seed_[1]);
    return detail::Philox(uint32_t(index), uint32_t(index >> 32), uint32_t(stream),
                          uint32_t(stream >> 32), uint32_t(key), uint32_t(key >> 32));
  }

  const int64_t* seed_;
};

TFOP_END_NAMESPACE
