// The convolution on the CPU. The order of each sum depends on the inputs alone, and not on how
// threads share the work.
#include <algorithm>
#include <vector>

#include "convolution.h"
#include "products.h"
#include "sites.h"

namespace sparse_conv {
namespace {

constexpr int kLineFloats = 16;  // in a cache line

// A thread's own buffer, with a row of floats for each site of a tile.
class TileBuffer {
 public:
  TileBuffer(Tile largest, int64_t stride)
      : stride_(stride), lines_(DivideUp(largest.size * stride, kLineFloats)) {}

  float* row(int64_t slot) { return reinterpret_cast<float*>(lines_.data()) + slot * stride_; }
  void Clear(Tile tile) { std::fill(row(0), row(tile.size), 0.0f); }

 private:
  struct alignas(64) CacheLine {
    float values[kLineFloats];
  };

  int64_t stride_;
  std::vector<CacheLine> lines_;
};

void Add(const float* source, int64_t count, float* target) {
  for (int64_t i = 0; i < count; ++i) target[i] += source[i];
}

// Rows are stored in the caller's order, not in site order, so the CPU cannot predict the next.
void Prefetch([[maybe_unused]] const float* row, [[maybe_unused]] int64_t channels) {
#if defined(__GNUC__)
  for (int64_t i = 0; i < channels; i += kLineFloats) __builtin_prefetch(row + i);
  asm volatile("");  // Without this, GCC removes the call as having no effect.
#endif
}

void Prefetch(const Pairs& pairs, const float* source, int64_t channels) {
  for (int i = 0; i < pairs.count; ++i) Prefetch(source + pairs.items[i].row * channels, channels);
}

class Passes {
 public:
  Passes(tfop::Cpu& cpu, const Problem& problem)
      : cpu_(cpu),
        problem_(problem),
        points_(problem.points),
        shape_(problem.shape),
        sites_(cpu, problem),
        filter_(problem),
        stride_(DivideUp(filter_.outputs, Lanes()) * Lanes()) {}

  void Run() {
    switch (problem_.pass) {
      case Pass::kForward:
        return Convolve(problem_.features);
      case Pass::kBackpropInput:
        return Convolve(sites_.HasDuplicates() ? MergedGradient() : problem_.out_backprop);
      case Pass::kBackpropFilter:
        return BackpropFilter();
    }
  }

 private:
  void Convolve(const float* source) {
    float* const matrices = PaddedFilter();
    ClearIgnoredRows();
    cpu_.ParallelFor(sites_.tiles(), TileCycles(), [&](int64_t begin, int64_t end) {
      TileBuffer sums(sites_.tile(0), stride_);
      const Sites::Visit add = [&](int64_t tap, const Pairs& pairs) {
        float* matrix = matrices + tap * filter_.inputs * stride_;
        Prefetch(pairs, source, filter_.inputs);
        AddToTile(pairs, {source, filter_.inputs, sums.row(0), matrix, stride_});
      };
      for (int64_t index = begin; index < end; ++index) {
        const Tile tile = sites_.tile(index);
        sums.Clear(tile);
        PrefetchLastRows(tile, problem_.result);
        for (int64_t plane = 0; plane < shape_.size[0]; ++plane) {
          sites_.ForEachTap(tile, plane, add);
        }
        for (int slot = 0; slot < tile.size; ++slot) Store(sums.row(slot), tile.first + slot);
      }
    });
  }

  // All rows at a site get its output. Only the last row's features were read, so only that row
  // gets a gradient.
  void Store(const float* sums, int64_t site) {
    for (const int32_t row : sites_.rows(site)) {
      float* target = problem_.result + row * filter_.outputs;
      if (problem_.pass == Pass::kForward || row == sites_.last_row(site)) {
        std::copy_n(sums, filter_.outputs, target);
      } else {
        std::fill_n(target, filter_.outputs, 0.0f);
      }
    }
  }

  void ClearIgnoredRows() {
    const int64_t size = points_.capacity * filter_.outputs;
    cpu_.ParallelFor(points_.batch, size / 4.0, [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        float* rows = problem_.result + item * size;
        std::fill(rows + points_.counts[item] * filter_.outputs, rows + size, 0.0f);
      }
    });
  }

  float* PaddedFilter() {
    float* padded = cpu_.Scratch<float>(filter_.taps * filter_.inputs * stride_);
    cpu_.ParallelFor(filter_.taps, 2.0 * filter_.inputs * stride_, [&](int64_t begin, int64_t end) {
      float* next = padded + begin * filter_.inputs * stride_;
      for (int64_t tap = begin; tap < end; ++tap) {
        for (int64_t i = 0; i < filter_.inputs; ++i) {
          for (int64_t j = 0; j < stride_; ++j) *next++ = filter_.At(tap, i, j);
        }
      }
    });
    return padded;
  }

  // The gradient of a site's output is the sum over its rows.
  void SumGradient(int64_t site, float* target) const {
    const int64_t channels = shape_.out_channels;
    const Rows rows = sites_.rows(site);
    std::copy_n(problem_.out_backprop + *rows.begin() * channels, channels, target);
    for (const int32_t row : Rows{rows.begin() + 1, rows.end()}) {
      Add(problem_.out_backprop + row * channels, channels, target);
    }
  }

  // Returns a tensor that has each site's summed gradient in the site's last row.
  const float* MergedGradient() {
    float* merged = cpu_.Scratch<float>(points_.rows() * shape_.out_channels);
    cpu_.ParallelFor(sites_.size(), 2.0 * shape_.out_channels, [&](int64_t begin, int64_t end) {
      for (int64_t site = begin; site < end; ++site) {
        SumGradient(site, merged + sites_.last_row(site) * shape_.out_channels);
      }
    });
    return merged;
  }

  // The tiles are split into parts that are summed separately and then added in order, so the
  // result does not depend on the threads. A task is one plane of the filter in one part.
  void BackpropFilter() {
    constexpr int64_t kMaxParts = 32, kMaxFloats = 1 << 23;
    const int64_t planes = shape_.size[0], tiles = sites_.tiles();
    const int64_t matrix_size = filter_.inputs * stride_, part_size = filter_.taps * matrix_size;
    const int64_t parts =
        std::min({kMaxParts, DivideUp(tiles, 4), DivideUp(kMaxFloats, part_size)});
    float* const sums = cpu_.Scratch<float>(parts * part_size);

    const double cycles = TileCycles() * tiles / (parts * planes);
    cpu_.ParallelFor(parts * planes, cycles, [&](int64_t begin, int64_t end) {
      std::fill(sums + begin * (part_size / planes), sums + end * (part_size / planes), 0.0f);
      TileBuffer gradients(sites_.tile(0), stride_);
      for (int64_t task = begin; task < end; ++task) {
        const int64_t part = task / planes;
        const Sites::Visit add = [&](int64_t tap, const Pairs& pairs) {
          float* matrix = sums + part * part_size + tap * matrix_size;
          Prefetch(pairs, problem_.features, filter_.inputs);
          AddToMatrix(pairs,
                      {problem_.features, filter_.inputs, gradients.row(0), matrix, stride_});
        };
        for (int64_t index = part * tiles / parts; index < (part + 1) * tiles / parts; ++index) {
          const Tile tile = sites_.tile(index);
          PrefetchLastRows(tile, problem_.out_backprop);
          for (int slot = 0; slot < tile.size; ++slot) {
            SumGradient(tile.first + slot, gradients.row(slot));
          }
          sites_.ForEachTap(tile, task % planes, add);
        }
      }
    });
    AddParts(sums, parts);
  }

  void AddParts(const float* sums, int64_t parts) {
    const int64_t rows = filter_.taps * filter_.inputs;
    cpu_.ParallelFor(rows, 1.0 * parts * stride_, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        float* target = problem_.result + row * filter_.outputs;
        std::copy_n(sums + row * stride_, filter_.outputs, target);
        for (int64_t part = 1; part < parts; ++part) {
          Add(sums + (part * rows + row) * stride_, filter_.outputs, target);
        }
      }
    });
  }

  void PrefetchLastRows(Tile tile, const float* tensor) const {
    for (int slot = 0; slot < tile.size; ++slot) {
      Prefetch(tensor + sites_.last_row(tile.first + slot) * filter_.outputs, filter_.outputs);
    }
  }

  double TileCycles() const {
    return (10.0 + 0.25 * filter_.inputs * stride_ / Lanes()) * filter_.taps * Tile::kSites;
  }

  tfop::Cpu& cpu_;
  const Problem& problem_;
  const Points& points_;
  const Shape& shape_;
  const Sites sites_;
  const FilterView filter_;
  const int64_t stride_;  // the filter's outputs, padded to whole vectors
};

void Run(tfop::Cpu& cpu, const Problem& problem) {
  if (problem.IsTrivial()) {
    std::fill_n(problem.result, problem.ResultSize(), 0.0f);
  } else {
    Passes(cpu, problem).Run();
  }
}

SPARSE_CONV_KERNELS(tfop::Cpu, Run);

}  // namespace
}  // namespace sparse_conv
