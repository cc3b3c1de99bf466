// The GPU's neighbour search: a merge sort of the valid rows, then a binary search for each tap.
#pragma once

#include <tf_build_ext/op.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "problem.h"

namespace sparse_conv::gpu {

struct Sites : Entries {
  // [taps, size]: the last row at each neighbour of an entry, or -1 if it has none there.
  const int32_t* neighbours;
};

// Lists the valid rows of up to kItems batch items, with one thread per row. Their counts are
// passed in the kernel's argument, which the launch copies, so no host memory has to outlive the
// call.
struct ListRows {
  static constexpr int kItems = 128;

  __device__ void operator()(int64_t i) const {
    const int64_t item = i / points.capacity, place = starts[item] + i % points.capacity;
    if (place >= starts[item + 1]) return;
    const int64_t row = first_item * points.capacity + i;
    entries[place] = {points.KeyOf(row, first_item + item), int32_t(row)};
  }

  Points points;
  Entry* entries;
  int64_t first_item;
  int32_t starts[kItems + 1];
};

// Merges sorted runs in pairs. Each thread places one entry, by its rank in the other run.
struct MergeRuns {
  __device__ void operator()(int64_t i) const {
    const int64_t own = i / length * length, other = own ^ length;
    const int64_t other_size = size - other < length ? size - other : length;
    const int64_t rank = other_size > 0 ? Entries{from + other, other_size}.Rank(from[i]) : 0;
    to[(own & other) + (i - own) + rank] = from[i];
  }

  const Entry* from;
  Entry* to;
  int64_t size;
  int64_t length;  // a power of two
};

// Fills the table of neighbours, with one thread per tap and entry.
struct FindNeighbours {
  __device__ void operator()(int64_t i) const {
    const int64_t tap = i / entries.size;
    const Key key = entries[i % entries.size].key;
    const int64_t x = key.x + tap / shape.size[2] / shape.size[1] - shape.size[0] / 2;
    const int64_t y = key.y + tap / shape.size[2] % shape.size[1] - shape.size[1] / 2;
    const int64_t z = key.z + tap % shape.size[2] - shape.size[2] / 2;
    const Key neighbour = {uint32_t(z), uint32_t(y), uint32_t(x), key.owner};
    neighbours[i] = OnGrid(x) && OnGrid(y) && OnGrid(z) ? entries.LastRowAt(neighbour) : -1;
  }

  Shape shape;
  Entries entries;
  int32_t* neighbours;
};

// One round of a prefix sum within each batch item. The first, with no distance, marks each entry
// that starts a further site of its item.
struct CountSites {
  __device__ void operator()(int64_t i) const {
    const int64_t other = i - (distance ? distance : 1);
    const bool same_item = other >= 0 && entries[other].key.owner == entries[i].key.owner;
    to[i] =
        distance ? from[i] + (same_item ? from[other] : 0) : same_item && entries.IsFirstAtSite(i);
  }

  Entries entries;
  int64_t distance;
  const int32_t* from;
  int32_t* to;
};

inline Entries SortRows(tfop::Gpu& gpu, const Points& points) {
  const int64_t size = points.valid_rows;
  Entry* entries = gpu.Scratch<Entry>(size);
  Entry* spare = gpu.Scratch<Entry>(size);
  ListRows list{points, entries, 0, {}};
  for (; list.first_item < points.batch; list.first_item += ListRows::kItems) {
    const int64_t items = std::min<int64_t>(ListRows::kItems, points.batch - list.first_item);
    for (int64_t i = 0; i < items; ++i) {
      list.starts[i + 1] = list.starts[i] + points.counts[list.first_item + i];
    }
    gpu.ForEach(items * points.capacity, list);
    list.starts[0] = list.starts[items];
  }
  for (int64_t length = 1; length < size; length *= 2) {
    gpu.ForEach(size, MergeRuns{entries, spare, size, length});
    std::swap(entries, spare);
  }
  return {entries, size};
}

inline Sites FindSites(tfop::Gpu& gpu, const Problem& problem) {
  const Entries entries = SortRows(gpu, problem.points);
  const int64_t count = problem.shape.taps() * entries.size;
  int32_t* neighbours = gpu.Scratch<int32_t>(count);
  gpu.ForEach(count, FindNeighbours{problem.shape, entries, neighbours});
  return {entries, neighbours};
}

inline const int32_t* NumberSites(tfop::Gpu& gpu, Entries entries) {
  int32_t* numbers = gpu.Scratch<int32_t>(entries.size);
  int32_t* spare = gpu.Scratch<int32_t>(entries.size);
  for (int64_t distance = 0; distance < entries.size; distance = distance ? 2 * distance : 1) {
    gpu.ForEach(entries.size, CountSites{entries, distance, numbers, spare});
    std::swap(numbers, spare);
  }
  return numbers;
}

}  // namespace sparse_conv::gpu
