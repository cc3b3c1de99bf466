// Pooling on the CPU for rows of one pixel, as a sum over pairs of channels. A pair has the same
// bucket in every row, so each lane of a vector computes one row.
#pragma once

#include "threads.h"
#include "vectors.h"

namespace bilinear_fft::cpu::by_lanes {

// The rows that one worker computes at a time. Its arrays have the lane as their last axis.
struct Block {
  int64_t first_row, rows;
  float* channels[2];  // already multiplied by their signs
  float* buckets;
};

// ToLanes and FromLanes transpose in blocks that fit the cache. Lanes past the last row hold zero.
template <int kLanes>
INLINE void ToLanes(const Block& block, const float* matrix, int64_t columns, float* lanes) {
  if (block.rows < kLanes) std::fill_n(lanes, columns * kLanes, 0);
  for (int64_t start = 0; start < columns; start += 64) {
    const int64_t end = std::min(start + 64, columns);
    for (int64_t lane = 0; lane < block.rows; ++lane) {
      const float* row = matrix + (block.first_row + lane) * columns;
      for (int64_t i = start; i < end; ++i) lanes[i * kLanes + lane] = row[i];
    }
  }
}

template <int kLanes>
INLINE void FromLanes(const Block& block, const float* lanes, int64_t columns, float* matrix) {
  for (int64_t start = 0; start < columns; start += 64) {
    const int64_t end = std::min(start + 64, columns);
    for (int64_t lane = 0; lane < block.rows; ++lane) {
      float* row = matrix + (block.first_row + lane) * columns;
      for (int64_t i = start; i < end; ++i) row[i] = lanes[i * kLanes + lane];
    }
  }
}

template <int kLanes>
INLINE void LoadSide(const Block& block, const Side& side, float* lanes) {
  using V = typename Vector<kLanes>::Type;
  ToLanes<kLanes>(block, side.values, side.channels, lanes);
  for (int64_t i = 0; i < side.channels; ++i) reinterpret_cast<V*>(lanes)[i] *= side.signs[i];
}

template <int kLanes>
struct Convolve {
  static INLINE void Run(const Pooling& p, const Block& block, float* output) {
    using V = typename Vector<kLanes>::Type;
    const Side first = p.sides[0], second = p.sides[1];
    const int64_t length = p.length;
    LoadSide<kLanes>(block, first, block.channels[0]);
    LoadSide<kLanes>(block, second, block.channels[1]);
    std::fill_n(block.buckets, length * kLanes, 0);
    const V* xs = reinterpret_cast<const V*>(block.channels[0]);
    const V* ys = reinterpret_cast<const V*>(block.channels[1]);
    V* sums = reinterpret_cast<V*>(block.buckets);
    for (int64_t i = 0; i < first.channels; ++i) {
      const V x = xs[i];
      const int64_t bucket = first.buckets[i];
      UNROLL(4) for (int64_t j = 0; j < second.channels; ++j) {
        sums[Wrap(bucket + second.buckets[j], length)] += x * ys[j];
      }
    }
    FromLanes<kLanes>(block, block.buckets, length, output);
  }
};

template <int kLanes>
struct Correlate {
  static INLINE void Run(const Pooling& p, const Block& block, const float* gradient,
                         float* const results[2]) {
    using V = typename Vector<kLanes>::Type;
    // Independent sums hide the latency of each addition.
    constexpr int kSums = 4;
    const int64_t length = p.length;
    ToLanes<kLanes>(block, gradient, length, block.buckets);
    const V* gs = reinterpret_cast<const V*>(block.buckets);
    for (int side = 0; side < 2; ++side) {
      const Side own = p.sides[side], other = p.sides[1 - side];
      LoadSide<kLanes>(block, other, block.channels[1 - side]);
      const V* ys = reinterpret_cast<const V*>(block.channels[1 - side]);
      for (int64_t i = 0; i < own.channels; i += kSums) {
        int64_t buckets[kSums];
        for (int n = 0; n < kSums; ++n) buckets[n] = own.buckets[std::min(i + n, own.channels - 1)];
        V sums[kSums] = {};
        for (int64_t j = 0; j < other.channels; ++j) {
          UNROLL(4) for (int n = 0; n < kSums; ++n) {
            sums[n] += gs[Wrap(buckets[n] + other.buckets[j], length)] * ys[j];
          }
        }
        V* xs = reinterpret_cast<V*>(block.channels[side]);
        UNROLL(4) for (int n = 0; n < kSums; ++n) {
          if (i + n < own.channels) xs[i + n] = sums[n] * own.signs[i + n];
        }
      }
      FromLanes<kLanes>(block, block.channels[side], own.channels, results[side]);
    }
  }
};

// Calls Loop::Run(p, block, arguments...) for each block of rows.
template <template <int> class Loop, typename... Arguments>
void ForEachBlock(tfop::Cpu& cpu, const Pooling& p, int lanes, Arguments... arguments) {
  const int64_t blocks = CeilDiv(p.rows, lanes);
  const int64_t workers =
      std::min<int64_t>({blocks, cpu.threads(), CeilDiv(p.compute_size, lanes)});
  const int64_t first = p.sides[0].channels * lanes, second = p.sides[1].channels * lanes;
  const int64_t size = first + second + p.length * lanes;
  float* scratch = cpu.Scratch<float>(workers * size);
  Share(cpu, blocks, workers, [&](int64_t worker, int64_t task) {
    float* own = scratch + worker * size;
    const int64_t row = task * lanes, rows = std::min<int64_t>(lanes, p.rows - row);
    Dispatch<Loop>(p, Block{row, rows, {own, own + first}, own + first + second}, arguments...);
  });
}

}  // namespace bilinear_fft::cpu::by_lanes
