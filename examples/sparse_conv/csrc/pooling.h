// The kernels of pooling and unpooling, for the CPU and the GPU alike. They run on a runner, which
// is made from its `Device`, and has:
//   device                          for temporaries
//   ForEach(rows, columns, step)    calls step(row, column), in any order
//   Sort(points)                    returns their Entries
//   Number(entries)                 returns, for each, how many sites of its item precede its own
// Each element has one writer, and sums follow the order of the rows, so results are reproducible.
#pragma once

#include <tf_build_ext/op.h>

#include <vector>

#include "points.h"

namespace sparse_conv::pooling {

template <typename T>
struct Zero {
  TFOP_HOST_DEVICE void operator()(int64_t row, int64_t i) const { values[row * width + i] = 0; }

  T* values;
  int64_t width;
};

template <typename Runner, typename T>
void Clear(Runner& runner, Out<T> tensor) {
  if (tensor.size() == 0) return;
  runner.ForEach(tensor.size() / tensor.dim(-1), tensor.dim(-1),
                 Zero<T>{tensor.data(), tensor.dim(-1)});
}

// The valid rows, grouped by their cells. The thread of a cell's first entry works on the whole
// cell.
struct Cells {
  TFOP_HOST_DEVICE int64_t End(int64_t first) const {
    while (!entries.IsLastAtSite(first)) ++first;
    return first + 1;
  }

  TFOP_HOST_DEVICE float Sum(int64_t first, const float* features, int64_t channel) const {
    float sum = 0;
    for (int64_t i = first, end = End(first); i < end; ++i) sum += features[At(i, channel)];
    return sum;
  }

  // Returns the index of the first maximum, where a NaN counts as one.
  TFOP_HOST_DEVICE int64_t ArgMax(int64_t first, const float* features, int64_t channel) const {
    int64_t best = At(first, channel);
    for (int64_t i = first + 1, end = End(first); i < end; ++i) {
      const float most = features[best];
      best = most == most && !(features[At(i, channel)] <= most) ? At(i, channel) : best;
    }
    return best;
  }

  TFOP_HOST_DEVICE int64_t At(int64_t i, int64_t channel) const {
    return entries[i].row * channels + channel;
  }

  Entries entries;
  int64_t channels;
};

// The cells, with the rows that they get in the pooled tensors.
struct PooledCells : Cells {
  TFOP_HOST_DEVICE int64_t PooledRow(int64_t i) const {
    return entries[i].key.owner * capacity + numbers[i];
  }

  const int32_t* numbers;
  int64_t capacity;
};

struct WriteSites {
  TFOP_HOST_DEVICE void operator()(int64_t i, int64_t) const {
    const Key key = cells.entries[i].key;
    if (i + 1 == cells.entries.size || cells.entries[i + 1].key.owner != key.owner) {
      counts[key.owner] = cells.numbers[i] + 1;
    }
    if (!cells.entries.IsFirstAtSite(i)) return;
    int32_t* point = coordinates + cells.PooledRow(i) * dimensions;
    point[0] = ToCoordinate(key.x);
    point[1] = ToCoordinate(key.y);
    point[dimensions - 1] = ToCoordinate(key.z);
  }

  PooledCells cells;
  int dimensions;
  int32_t *coordinates, *counts;
};

struct Reduce {
  TFOP_HOST_DEVICE void operator()(int64_t i, int64_t channel) const {
    if (!cells.entries.IsFirstAtSite(i)) return;
    pooled[cells.PooledRow(i) * cells.channels + channel] =
        is_max ? features[cells.ArgMax(i, features, channel)]
               : cells.Sum(i, features, channel) / static_cast<float>(cells.End(i) - i);
  }

  PooledCells cells;
  bool is_max;
  const float* features;
  float* pooled;
};

struct SpreadGradient {
  TFOP_HOST_DEVICE void operator()(int64_t first, int64_t channel) const {
    if (!cells.entries.IsFirstAtSite(first)) return;
    const float gradient = pooled[cells.PooledRow(first) * cells.channels + channel];
    if (is_max) {
      result[cells.ArgMax(first, features, channel)] = gradient;
      return;
    }
    for (int64_t i = first, end = cells.End(first); i < end; ++i) {
      result[cells.At(i, channel)] = gradient / static_cast<float>(end - first);
    }
  }

  PooledCells cells;
  bool is_max;
  const float *features, *pooled;
  float* result;
};

struct FindParents {
  TFOP_HOST_DEVICE void operator()(int64_t i, int64_t) const {
    parents[i] = pooled.LastRowAt(fine[i].key);
  }

  Entries fine, pooled;
  int32_t* parents;
};

// The cells, with each entry's row in the pooled tensors, or -1 if its cell has none.
struct MatchedCells : Cells {
  const int32_t* parents;
};

struct CopyFromParent {
  TFOP_HOST_DEVICE void operator()(int64_t i, int64_t channel) const {
    if (cells.parents[i] < 0) return;
    result[cells.At(i, channel)] = pooled[cells.parents[i] * cells.channels + channel];
  }

  MatchedCells cells;
  const float* pooled;
  float* result;
};

struct SumIntoParent {
  TFOP_HOST_DEVICE void operator()(int64_t i, int64_t channel) const {
    if (cells.parents[i] < 0 || !cells.entries.IsFirstAtSite(i)) return;
    result[cells.parents[i] * cells.channels + channel] = cells.Sum(i, gradient, channel);
  }

  MatchedCells cells;
  const float* gradient;
  float* result;
};

using Strides = std::vector<int32_t>;

template <typename Runner>
Entries SortByCell(Runner& runner, In<int32_t> coordinates, HostIn<int32_t> counts,
                   const Strides& strides) {
  Points points = CheckedPoints(coordinates, counts, "num_valid_coordinates");
  tfop::Require(strides.size() == 1 || int(strides.size()) == points.dimensions, "There are ",
                strides.size(), " strides. Pass one, or one for each of the ", points.dimensions,
                " dimensions.");
  for (int axis = 0; axis < points.dimensions; ++axis) {
    points.strides[axis] = strides[axis % strides.size()];
    tfop::Require(points.strides[axis] > 0, "A stride is ", points.strides[axis],
                  ". Pass 1 or more.");
  }
  return runner.Sort(points);
}

template <typename Runner>
PooledCells FindCells(Runner& runner, In<int32_t> coordinates, HostIn<int32_t> counts,
                      In<float> features, const Strides& strides) {
  const Entries entries = SortByCell(runner, coordinates, counts, strides);
  return {{entries, features.dim(2)}, runner.Number(entries), features.dim(1)};
}

template <typename Runner>
MatchedCells MatchCells(Runner& runner, Entries fine, In<int32_t> pooled_coordinates,
                        HostIn<int32_t> pooled_counts, In<float> pooled) {
  const Points points = CheckedPoints(pooled_coordinates, pooled_counts, "num_pooled_coordinates");
  int32_t* parents = runner.device.template Scratch<int32_t>(fine.size);
  runner.ForEach(fine.size, 1, FindParents{fine, runner.Sort(points), parents});
  return {{fine, pooled.dim(2)}, parents};
}

template <typename Runner>
void Pool(typename Runner::Device& device, In<int32_t> coordinates, HostIn<int32_t> counts,
          In<float> features, Out<int32_t> pooled_coordinates, Out<int32_t> pooled_counts,
          Out<float> pooled, const Strides& strides, std::string_view reduction) {
  Runner runner{device};
  const PooledCells cells = FindCells(runner, coordinates, counts, features, strides);
  Clear(runner, pooled_coordinates);
  Clear(runner, pooled_counts);
  Clear(runner, pooled);
  runner.ForEach(
      cells.entries.size, 1,
      WriteSites{cells, int(coordinates.dim(2)), pooled_coordinates.data(), pooled_counts.data()});
  runner.ForEach(cells.entries.size, cells.channels,
                 Reduce{cells, reduction == "max", features.data(), pooled.data()});
}

template <typename Runner>
void PoolGrad(typename Runner::Device& device, In<int32_t> coordinates, HostIn<int32_t> counts,
              In<float> features, In<float> gradient, Out<float> result, const Strides& strides,
              std::string_view reduction) {
  Runner runner{device};
  const PooledCells cells = FindCells(runner, coordinates, counts, features, strides);
  Clear(runner, result);
  runner.ForEach(
      cells.entries.size, cells.channels,
      SpreadGradient{cells, reduction == "max", features.data(), gradient.data(), result.data()});
}

template <typename Runner>
void Unpool(typename Runner::Device& device, In<int32_t> coordinates, HostIn<int32_t> counts,
            In<int32_t> pooled_coordinates, HostIn<int32_t> pooled_counts, In<float> pooled,
            Out<float> result, const Strides& strides) {
  Runner runner{device};
  const Entries fine = SortByCell(runner, coordinates, counts, strides);
  const MatchedCells cells = MatchCells(runner, fine, pooled_coordinates, pooled_counts, pooled);
  Clear(runner, result);
  runner.ForEach(fine.size, cells.channels, CopyFromParent{cells, pooled.data(), result.data()});
}

template <typename Runner>
void UnpoolGrad(typename Runner::Device& device, In<int32_t> coordinates, HostIn<int32_t> counts,
                In<int32_t> pooled_coordinates, HostIn<int32_t> pooled_counts, In<float> pooled,
                In<float> gradient, Out<float> result, const Strides& strides) {
  Runner runner{device};
  const Entries fine = SortByCell(runner, coordinates, counts, strides);
  const MatchedCells cells = MatchCells(runner, fine, pooled_coordinates, pooled_counts, pooled);
  Clear(runner, result);
  runner.ForEach(fine.size, cells.channels, SumIntoParent{cells, gradient.data(), result.data()});
}

#define SPARSE_POOLING_KERNELS(Runner)                        \
  TFOP_KERNEL(SparseSitePool, pooling::Pool<Runner>);         \
  TFOP_KERNEL(SparseSitePoolGrad, pooling::PoolGrad<Runner>); \
  TFOP_KERNEL(SparseSiteUnpool, pooling::Unpool<Runner>);     \
  TFOP_KERNEL(SparseSiteUnpoolGrad, pooling::UnpoolGrad<Runner>)

}  // namespace sparse_conv::pooling
