// A count sketch's tables in a device's memory.
//
// This header and by_fft.h are templates on a device, which has:
//   Allocate<T>(count), Upload(values, count)   memory that lasts until the op's work is done
//   ForEach(rows, columns, work)                calls work(row, column), in any order
//   RealToComplex, ComplexToReal                unscaled FFTs of rows; the input may be destroyed
#pragma once

#include <numeric>
#include <vector>

#include "problem.h"

namespace bilinear_fft {

struct Sketch {
  const float* values;
  const int64_t* buckets;
  const float* signs;
  const int64_t* order;  // the channels, sorted by bucket
  int64_t channels;

  TFOP_HOST_DEVICE int64_t BucketAt(int64_t rank) const { return buckets[order[rank]]; }

  TFOP_HOST_DEVICE float Signed(int64_t pixel, int64_t channel) const {
    return signs[channel] * values[pixel * channels + channel];
  }

  // Returns the first position in `order` whose bucket is at least `bucket`.
  TFOP_HOST_DEVICE int64_t FirstRank(int64_t bucket) const {
    int64_t low = 0, high = channels;
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      if (BucketAt(middle) < bucket) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }
};

template <typename Device>
void UploadSketches(Device& device, const Pooling& pooling, Sketch (&sketches)[2]) {
  for (int i = 0; i < 2; ++i) {
    const Side& side = pooling.sides[i];
    std::vector<int64_t> order(side.channels);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t a, int64_t b) { return side.buckets[a] < side.buckets[b]; });
    sketches[i] = {side.values, device.Upload(side.buckets, side.channels),
                   device.Upload(side.signs, side.channels),
                   device.Upload(order.data(), side.channels), side.channels};
  }
}

}  // namespace bilinear_fft
