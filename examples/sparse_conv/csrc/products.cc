#include "products.h"

#include <algorithm>

// The templates take on the instruction set of the function that they are inlined into, and their
// arrays become registers once the loops over them are unrolled.
#if defined(__GNUC__)
#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")
#else
#define INLINE inline
#define UNROLL
#endif

namespace sparse_conv {
namespace {

// A block of sums has kRows rows of kVectors vectors. An instruction set's registers have room for
// kSums vectors of sums, in rows of at most kWidest.
template <typename Isa, int kVectors>
constexpr int kRowsOf = std::min(8, Isa::kSums / kVectors);

template <typename Isa>
constexpr int kLanesOf = sizeof(typename Isa::Vector) / sizeof(float);

// ToTile and ToMatrix each work on the kVectors vectors that start at `column`.
struct ToTile {
  template <typename Isa, int kVectors>
  static INLINE void Run(const Pairs& pairs, const Operands& in, int64_t column) {
    using Vector = typename Isa::Vector;
    constexpr int kRows = kRowsOf<Isa, kVectors>;
    for (int first = 0; first < pairs.count; first += kRows) {
      const float* sources[kRows];
      Vector* targets[kRows];
      Vector sums[kRows][kVectors];
      UNROLL for (int i = 0; i < kRows; ++i) {
        // A short block repeats its last pair, and so stores the same sums more than once.
        const Pairs::Pair pair = pairs.items[std::min(first + i, pairs.count - 1)];
        sources[i] = in.source + pair.row * in.channels;
        targets[i] = reinterpret_cast<Vector*>(in.tile + pair.slot * in.stride + column);
        UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] = targets[i][j];
      }
      for (int64_t channel = 0; channel < in.channels; ++channel) {
        const auto* weights = reinterpret_cast<Vector*>(in.matrix + channel * in.stride + column);
        UNROLL for (int i = 0; i < kRows; ++i) {
          UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] += sources[i][channel] * weights[j];
        }
      }
      UNROLL for (int i = 0; i < kRows; ++i) {
        UNROLL for (int j = 0; j < kVectors; ++j) targets[i][j] = sums[i][j];
      }
    }
  }
};

struct ToMatrix {
  template <typename Isa, int kVectors, int kRows = kRowsOf<Isa, kVectors>>
  static INLINE void Run(const Pairs& pairs, const Operands& in, int64_t column,
                         int64_t channel = 0) {
    using Vector = typename Isa::Vector;
    for (; channel + kRows <= in.channels; channel += kRows) {
      Vector sums[kRows][kVectors];
      UNROLL for (int i = 0; i < kRows; ++i) {
        UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] = Vector{};
      }
      for (int index = 0; index < pairs.count; ++index) {
        const Pairs::Pair pair = pairs.items[index];
        const float* source = in.source + pair.row * in.channels + channel;
        const auto* factors = reinterpret_cast<Vector*>(in.tile + pair.slot * in.stride + column);
        UNROLL for (int i = 0; i < kRows; ++i) {
          UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] += source[i] * factors[j];
        }
      }
      UNROLL for (int i = 0; i < kRows; ++i) {
        auto* target = reinterpret_cast<Vector*>(in.matrix + (channel + i) * in.stride + column);
        UNROLL for (int j = 0; j < kVectors; ++j) target[j] += sums[i][j];
      }
    }
    constexpr int kFewerRows = kRows > 4 ? 4 : kRows / 2;
    if constexpr (kFewerRows > 0) Run<Isa, kVectors, kFewerRows>(pairs, in, column, channel);
  }
};

// Covers the columns with the widest blocks, and what is left with a narrower one.
template <typename Product, typename Isa, int kVectors = Isa::kWidest>
INLINE void Cover(const Pairs& pairs, const Operands operands, int64_t column = 0) {
  constexpr int kColumns = kVectors * kLanesOf<Isa>;
  for (; column + kColumns <= operands.stride; column += kColumns) {
    Product::template Run<Isa, kVectors>(pairs, operands, column);
  }
  if constexpr (kVectors > 1) Cover<Product, Isa, kVectors - 1>(pairs, operands, column);
}

// MSVC has no vector types. The tests define SPARSE_CONV_PLAIN to compile what it gets.
#if defined(__GNUC__) && !defined(SPARSE_CONV_PLAIN)
// AVX-512 has 32 registers, and AVX2 and SSE2 have 16.
template <int kLanes>
struct Registers {
  typedef float Vector __attribute__((vector_size(4 * kLanes)));
  static constexpr int kWidest = kLanes == 16 ? 4 : 2, kSums = kLanes == 16 ? 24 : 12;
};
#else
template <int kLanes>
struct Registers {
  using Vector = float;
  static constexpr int kWidest = 4, kSums = 8;
};
#endif

template <typename Product>
void Run(const Pairs& pairs, const Operands& operands) {
  tfop::Vectorize(
      [&](auto lanes) { Cover<Product, Registers<decltype(lanes)::value>>(pairs, operands); })();
}

}  // namespace

int Lanes() {
  return tfop::Vectorize([](auto lanes) { return kLanesOf<Registers<decltype(lanes)::value>>; })();
}

void AddToTile(const Pairs& pairs, const Operands& operands) { Run<ToTile>(pairs, operands); }

void AddToMatrix(const Pairs& pairs, const Operands& operands) { Run<ToMatrix>(pairs, operands); }

}  // namespace sparse_conv
