// The convolution's passes on a GPU. Within a step each element has one writer and no other reader,
// and there are no atomics, so results are reproducible.
#pragma once

#include <tf_build_ext/op.h>

#include <algorithm>
#include <cstdint>

#include "gpu_sites.h"
#include "problem.h"

namespace sparse_conv::gpu {

// A thread keeps a square block of sums in registers, so that each loaded value is reused.
constexpr int kBlock = 4;

struct alignas(kBlock * sizeof(float)) Weights {
  float values[kBlock];
};

struct Clear {
  __device__ void operator()(int64_t i) const { values[i] = 0; }

  float* values;
};

// Lays the filter out as [taps, inputs, blocks].
struct PackFilter {
  __device__ void operator()(int64_t i) const {
    const int64_t row = i / blocks, output = i % blocks * kBlock;
    for (int j = 0; j < kBlock; ++j) {
      packed[i].values[j] = filter.At(row / filter.inputs, row % filter.inputs, output + j);
    }
  }

  FilterView filter;
  int64_t blocks;
  Weights* packed;
};

// Sums the gradient over each site's rows into its last row, with one thread per entry and channel.
struct MergeGradient {
  __device__ void operator()(int64_t i) const {
    const int64_t last = i / channels, channel = i % channels;
    if (!sites.IsLastAtSite(last)) return;
    const Entry last_entry = sites[last];
    float sum = 0;
    for (int64_t j = last; j >= 0 && sites[j].key == last_entry.key; --j) {
      sum += gradient[sites[j].row * channels + channel];
    }
    merged[last_entry.row * channels + channel] = sum;
  }

  Sites sites;
  int64_t channels;
  const float* gradient;
  float* merged;
};

// Computes the convolution, with one thread per block of entries and block of outputs.
struct Convolve {
  __device__ void operator()(int64_t thread) const {
    const int64_t first = thread / blocks * kBlock, block = thread % blocks;
    float sums[kBlock][kBlock] = {};
    for (int64_t tap = 0; tap < filter.taps; ++tap) {
      const float* rows[kBlock];
      bool any = false;
      for (int i = 0; i < kBlock; ++i) {
        const int32_t row =
            first + i < sites.size ? sites.neighbours[tap * sites.size + first + i] : -1;
        rows[i] = row < 0 ? nullptr : source + row * filter.inputs;
        any |= row >= 0;
      }
      if (!any) continue;
      for (int64_t input = 0; input < filter.inputs; ++input) {
        const Weights weights = packed[(tap * filter.inputs + input) * blocks + block];
        for (int i = 0; i < kBlock; ++i) {
          if (!rows[i]) continue;
          const float value = rows[i][input];
          for (int j = 0; j < kBlock; ++j) sums[i][j] += value * weights.values[j];
        }
      }
    }
    for (int i = 0; i < kBlock; ++i) {
      // Only the features of a site's last row were read, so only that row has a gradient.
      if (first + i >= sites.size || (filter.adjoint && !sites.IsLastAtSite(first + i))) continue;
      float* target = result + sites[first + i].row * filter.outputs;
      for (int j = 0; j < kBlock; ++j) {
        if (block * kBlock + j < filter.outputs) target[block * kBlock + j] = sums[i][j];
      }
    }
  }

  Sites sites;
  FilterView filter;
  int64_t blocks;
  const Weights* packed;
  const float* source;
  float* result;
};

// Sums the filter's gradient over each part of the entries, as [parts, taps, inputs, outputs].
// There is one thread per part, tap, block of inputs and block of outputs.
struct SumParts {
  __device__ void operator()(int64_t thread) const {
    const int64_t inputs = shape.in_channels, outputs = shape.out_channels;
    const int64_t in_blocks = DivideUp(inputs, kBlock), out_blocks = DivideUp(outputs, kBlock);
    const int64_t output = thread % out_blocks * kBlock;
    const int64_t input = thread / out_blocks % in_blocks * kBlock;
    const int64_t matrix = thread / out_blocks / in_blocks;
    const int64_t part = matrix / shape.taps(), tap = matrix % shape.taps();
    const int64_t end = (part + 1) * sites.size / parts;
    float sums[kBlock][kBlock] = {};
    for (int64_t entry = part * sites.size / parts; entry < end; ++entry) {
      const int32_t neighbour = sites.neighbours[tap * sites.size + entry];
      if (neighbour < 0) continue;
      const int32_t row = sites[entry].row;
      float left[kBlock], right[kBlock];
      for (int i = 0; i < kBlock; ++i) {
        left[i] = input + i < inputs ? features[neighbour * inputs + input + i] : 0;
        right[i] = output + i < outputs ? gradient[row * outputs + output + i] : 0;
      }
      for (int i = 0; i < kBlock; ++i) {
        for (int j = 0; j < kBlock; ++j) sums[i][j] += left[i] * right[j];
      }
    }
    for (int i = 0; i < kBlock; ++i) {
      for (int j = 0; j < kBlock; ++j) {
        if (input + i >= inputs || output + j >= outputs) continue;
        partial[(matrix * inputs + input + i) * outputs + output + j] = sums[i][j];
      }
    }
  }

  Sites sites;
  Shape shape;
  int64_t parts;
  const float* features;
  const float* gradient;
  float* partial;
};

// Adds the parts' sums, with one thread per weight.
struct AddParts {
  __device__ void operator()(int64_t i) const {
    float sum = 0;
    for (int64_t part = 0; part < parts; ++part) sum += partial[part * weights + i];
    result[i] = sum;
  }

  int64_t parts;
  int64_t weights;
  const float* partial;
  float* result;
};

inline void RunConvolution(tfop::Gpu& gpu, const Problem& problem, const Sites& sites) {
  const FilterView filter(problem);
  const float* source = problem.features;
  if (filter.adjoint) {
    float* merged = gpu.Scratch<float>(problem.points.rows() * filter.inputs);
    gpu.ForEach(sites.size * filter.inputs,
                MergeGradient{sites, filter.inputs, problem.out_backprop, merged});
    source = merged;
  }
  const int64_t blocks = DivideUp(filter.outputs, kBlock);
  Weights* packed = gpu.Scratch<Weights>(filter.taps * filter.inputs * blocks);
  gpu.ForEach(filter.taps * filter.inputs * blocks, PackFilter{filter, blocks, packed});
  gpu.ForEach(DivideUp(sites.size, kBlock) * blocks,
              Convolve{sites, filter, blocks, packed, source, problem.result});
}

inline void RunBackpropFilter(tfop::Gpu& gpu, const Problem& problem, const Sites& sites) {
  constexpr int64_t kMinEntries = 256, kMaxFloats = 1 << 24;
  const Shape& shape = problem.shape;
  const int64_t parts =
      std::min(DivideUp(sites.size, kMinEntries), DivideUp(kMaxFloats, shape.weights()));
  const int64_t blocks = DivideUp(shape.in_channels, kBlock) * DivideUp(shape.out_channels, kBlock);
  float* partial = gpu.Scratch<float>(parts * shape.weights());
  gpu.ForEach(parts * shape.taps() * blocks,
              SumParts{sites, shape, parts, problem.features, problem.out_backprop, partial});
  gpu.ForEach(shape.weights(), AddParts{parts, shape.weights(), partial, problem.result});
}

inline void Run(tfop::Gpu& gpu, const Problem& problem) {
  gpu.ForEach(problem.ResultSize(), Clear{problem.result});
  if (problem.IsTrivial()) return;
  const Sites sites = FindSites(gpu, problem);
  if (problem.pass == Pass::kBackpropFilter) {
    RunBackpropFilter(gpu, problem, sites);
  } else {
    RunConvolution(gpu, problem, sites);
  }
}

}  // namespace sparse_conv::gpu
