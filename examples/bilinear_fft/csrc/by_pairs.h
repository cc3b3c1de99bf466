// Pooling on the GPU as a sum over pairs of channels, with one thread for each result.
#pragma once

#include "gpu_device.h"
#include "sketch.h"

namespace bilinear_fft::by_pairs {

struct SumBucket {
  Sketch first, second;
  int64_t pixels, length;
  float* output;
  __device__ void operator()(int64_t row, int64_t bucket) const {
    float sum = 0;
    for (int64_t i = 0; i < first.channels; ++i) {
      const int64_t partner = Wrap(bucket + length - first.buckets[i], length);
      // Nested short sums have less rounding error than one long sum.
      float channel_sum = 0;
      for (int64_t rank = second.FirstRank(partner);
           rank < second.channels && second.BucketAt(rank) == partner; ++rank) {
        float pair_sum = 0;
        for (int64_t pixel = row * pixels; pixel < (row + 1) * pixels; ++pixel) {
          pair_sum += first.Signed(pixel, i) * second.Signed(pixel, second.order[rank]);
        }
        channel_sum += pair_sum;
      }
      sum += channel_sum;
    }
    output[row * length + bucket] = sum;
  }
};

struct SumChannel {
  Sketch own, other;
  int64_t pixels, length;
  const float* gradient;
  float* result;
  __device__ void operator()(int64_t pixel, int64_t i) const {
    const float* row = gradient + pixel / pixels * length;
    float sum = 0;
    for (int64_t j = 0; j < other.channels; ++j) {
      sum += row[Wrap(own.buckets[i] + other.buckets[j], length)] * other.Signed(pixel, j);
    }
    result[pixel * own.channels + i] = own.signs[i] * sum;
  }
};

inline void Forward(gpu::StepDevice& device, const Pooling& p, float* output) {
  Sketch sketches[2];
  UploadSketches(device, p, sketches);
  device.ForEach(p.rows, p.length, SumBucket{sketches[0], sketches[1], p.pixels, p.length, output});
}

inline void Backward(gpu::StepDevice& device, const Pooling& p, const float* gradient,
                     float* const results[2]) {
  Sketch sketches[2];
  UploadSketches(device, p, sketches);
  for (int side = 0; side < 2; ++side) {
    device.ForEach(p.rows * p.pixels, sketches[side].channels,
                   SumChannel{sketches[side], sketches[1 - side], p.pixels, p.length, gradient,
                              results[side]});
  }
}

}  // namespace bilinear_fft::by_pairs
