// Pooling on the CPU as a matrix product. The sum over pixels of each pair of channels is an entry
// of the inputs' Gram matrix, whose tiles go from registers straight into their buckets.
#pragma once

#include "threads.h"
#include "vectors.h"

namespace bilinear_fft::cpu::by_gram {

constexpr int kTileRows = 6;
// A panel has at most this many rows, so that it stays in the cache.
constexpr int64_t kDepth = 512;

// AVX-512 has enough registers for four vectors in each row of a tile.
constexpr int PanelWidth(int lanes) { return lanes * (lanes == 16 ? 4 : 2); }

// tile[r][c] = sum over k of matrix[r * row_stride + k * depth_stride] * panel[k][c]
// `scalar_work` is called for each k. It is nearly free, as the vector units are the bottleneck.
template <int kLanes, typename ScalarWork>
INLINE void MultiplyTile(const float* matrix, int64_t rows, int64_t row_stride,
                         int64_t depth_stride, int64_t depth, const float* panel, float* tile,
                         ScalarWork scalar_work) {
  using V = typename Vector<kLanes>::Type;
  constexpr int kVectors = PanelWidth(kLanes) / kLanes;
  int64_t offsets[kTileRows];
  for (int r = 0; r < kTileRows; ++r) offsets[r] = std::min<int64_t>(r, rows - 1) * row_stride;
  V sums[kTileRows * kVectors] = {};
  const V* vectors = reinterpret_cast<const V*>(panel);
  for (int64_t k = 0; k < depth; ++k) {
    // This prefetches for a later tile, because the CPU does not predict reads this far apart.
    PREFETCH(matrix + k * depth_stride + 16);
    scalar_work();
    UNROLL(24) for (int i = 0; i < kTileRows * kVectors; ++i) {
      sums[i] +=
          vectors[k * kVectors + i % kVectors] * matrix[k * depth_stride + offsets[i / kVectors]];
    }
  }
  UNROLL(24) for (int i = 0; i < kTileRows * kVectors; ++i) reinterpret_cast<V*>(tile)[i] = sums[i];
}

// Adds to `output` the pairs whose second channel is in the panel that starts at `column`.
template <int kLanes>
struct AddPanel {
  static INLINE void Run(const Pooling& p, int64_t row, int64_t column, float* panel,
                         float* output) {
    constexpr int kWidth = PanelWidth(kLanes);
    const Side &first = p.sides[0], &second = p.sides[1];
    const int width = std::min<int64_t>(kWidth, second.channels - column);
    const uint32_t length = p.length;
    alignas(64) float tile[kTileRows][kWidth];
    alignas(64) float signs[kWidth] = {};
    alignas(64) uint32_t buckets[kWidth] = {};
    std::copy_n(second.signs + column, width, signs);
    std::copy_n(second.buckets + column, width, buckets);

    // One tile's terms are added to their buckets while the next tile is multiplied.
    alignas(64) float terms[kTileRows * kWidth];
    alignas(64) uint32_t targets[kTileRows * kWidth];
    int64_t pending = 0;
    const auto add_one = [&] {
      --pending;
      output[targets[pending]] += terms[pending];
    };

    for (int64_t done = 0; done < p.pixels; done += kDepth) {
      const int64_t pixel = row * p.pixels + done, depth = std::min(kDepth, p.pixels - done);
      for (int64_t k = 0; k < depth; ++k) {
        const float* values = second.values + (pixel + k) * second.channels + column;
        std::fill(std::copy_n(values, width, panel + k * kWidth), panel + (k + 1) * kWidth, 0);
      }
      for (int64_t i = 0; i < first.channels; i += kTileRows) {
        const int64_t rows = std::min<int64_t>(kTileRows, first.channels - i);
        MultiplyTile<kLanes>(first.values + pixel * first.channels + i, rows, 1, first.channels,
                             depth, panel, tile[0], [&] {
                               if (pending >= 2) add_one(), add_one();
                             });
        while (pending > 0) add_one();
        for (int r = 0; r < rows; ++r, pending += width) {
          const float sign = first.signs[i + r];
          const uint32_t bucket = first.buckets[i + r];
          for (int c = 0; c < kWidth; ++c) {
            terms[pending + c] = tile[r][c] * (sign * signs[c]);
            targets[pending + c] = std::min(bucket + buckets[c], bucket + buckets[c] - length);
          }
        }
      }
    }
    while (pending > 0) add_one();
  }
};

// Writes one side's gradient, in one row, for the panel of its channels that starts at `column`.
template <int kLanes>
struct PanelGradient {
  static INLINE void Run(const Pooling& p, int side, int64_t row, int64_t column,
                         const float* gradient, float* panel, float* result) {
    constexpr int kWidth = PanelWidth(kLanes);
    const Side &own = p.sides[side], &other = p.sides[1 - side];
    const int width = std::min<int64_t>(kWidth, own.channels - column);
    const uint32_t length = p.length;
    alignas(64) float tile[kTileRows][kWidth];
    alignas(64) float signs[kWidth] = {};
    alignas(64) uint32_t buckets[kWidth] = {}, sources[kWidth];
    std::copy_n(own.signs + column, width, signs);
    std::copy_n(own.buckets + column, width, buckets);

    for (int64_t j = 0; j < other.channels; j += kDepth) {
      const int64_t depth = std::min(kDepth, other.channels - j);
      for (int64_t k = 0; k < depth; ++k) {
        const float sign = other.signs[j + k];
        const uint32_t bucket = other.buckets[j + k];
        for (int c = 0; c < kWidth; ++c) {
          sources[c] = std::min(bucket + buckets[c], bucket + buckets[c] - length);
        }
        for (int c = 0; c < kWidth; ++c) panel[k * kWidth + c] = sign * gradient[sources[c]];
      }
      for (int64_t done = 0; done < p.pixels; done += kTileRows) {
        const int64_t pixel = row * p.pixels + done;
        const int64_t rows = std::min<int64_t>(kTileRows, p.pixels - done);
        MultiplyTile<kLanes>(other.values + pixel * other.channels + j, rows, other.channels, 1,
                             depth, panel, tile[0], [] {});
        for (int r = 0; r < rows; ++r) {
          float* sums = result + (pixel + r) * own.channels + column;
          for (int c = 0; c < kWidth; ++c) tile[r][c] *= signs[c];
          for (int c = 0; j > 0 && c < width; ++c) tile[r][c] += sums[c];
          std::copy_n(tile[r], width, sums);
        }
      }
    }
  }
};

inline void Forward(tfop::Cpu& cpu, const Pooling& p, int lanes, float* output) {
  const int64_t width = PanelWidth(lanes), panels = CeilDiv(p.sides[1].channels, width);
  // A small batch has too few rows to keep the threads busy, so each row is summed in parts. The
  // parts depend only on the shapes, so the result does not depend on the number of threads.
  const int64_t parts =
      std::clamp<int64_t>(std::min<int64_t>(p.compute_size, 64) / p.rows, 1, panels);
  float* panels_by_worker = cpu.Scratch<float>(cpu.threads() * kDepth * width);
  float* sums = parts > 1 ? cpu.Scratch<float>(p.rows * parts * p.length) : output;

  Share(cpu, p.rows * parts, cpu.threads(), [&](int64_t worker, int64_t task) {
    float* sum = sums + task * p.length;
    std::fill_n(sum, p.length, 0);
    for (int64_t panel = task % parts; panel < panels; panel += parts) {
      Dispatch<AddPanel>(p, task / parts, panel * width, panels_by_worker + worker * kDepth * width,
                         sum);
    }
  });
  if (parts == 1) return;
  Share(cpu, p.rows, cpu.threads(), [&](int64_t, int64_t row) {
    const float* part = sums + row * parts * p.length;
    for (int64_t i = 0; i < p.length; ++i) {
      float sum = 0;
      for (int64_t n = 0; n < parts; ++n) sum += part[n * p.length + i];
      output[row * p.length + i] = sum;
    }
  });
}

inline void Backward(tfop::Cpu& cpu, const Pooling& p, int lanes, const float* gradient,
                     float* const results[2]) {
  const int64_t width = PanelWidth(lanes);
  float* panels_by_worker = cpu.Scratch<float>(cpu.threads() * kDepth * width);
  for (int side = 0; side < 2; ++side) {
    const int64_t panels = CeilDiv(p.sides[side].channels, width);
    Share(cpu, p.rows * panels, cpu.threads(), [&](int64_t worker, int64_t task) {
      const int64_t row = task / panels;
      Dispatch<PanelGradient>(p, side, row, task % panels * width, gradient + row * p.length,
                              panels_by_worker + worker * kDepth * width, results[side]);
    });
  }
}

}  // namespace bilinear_fft::cpu::by_gram
