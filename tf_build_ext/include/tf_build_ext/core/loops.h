// Deciding whether a loop is worth sharing between threads, and in which ranges.
//
// A body is called through its pointer, so that the compiler makes only one copy of it.
#pragma once

#include <cstdint>

#include "call.h"

TFOP_BEGIN_DETAIL

// Less work than this is not worth waking a thread for.
constexpr double kMinCyclesOfRange = 20000;

// Runs the items from `begin` to `end`. A range's length is a multiple of `unit`.
TFOP_NOINLINE inline void ShareLoop(Call& call, int64_t begin, int64_t end, int64_t unit,
                                    double cycles_per_item, LoopBody body) {
  const int64_t count = end - begin;
  const double affordable = static_cast<double>(count) * cycles_per_item / kMinCyclesOfRange;
  if (count > 1 && affordable >= 2) {
    const ThreadPool pool = call.Threads();
    // With several ranges for each thread, one that starts late still gets a share.
    const double ranges = affordable < 8.0 * pool.threads ? affordable : 8.0 * pool.threads;
    const int64_t step = ((count - 1) / static_cast<int64_t>(ranges) / unit + 1) * unit;
    if (pool.threads > 1) return Loop::Run(pool, begin, end, step, body);
  }
  body.run(body.function, begin, end);
}

inline void RunLoop(Call& call, int64_t count, double cycles_per_item, LoopBody body) {
  if (count <= 0) return;
  call.forces_loops ? call.ForceLoop(count, body)
                    : ShareLoop(call, 0, count, 1, cycles_per_item, body);
}

// It times the first few items.
TFOP_NOINLINE inline void RunLoopOfUnknownCost(Call& call, int64_t count, LoopBody body) {
  constexpr int64_t kVector = 64, kManyElements = 1 << 13;
  constexpr double kCyclesPerNanosecond = 3;
  if (count <= 1 || call.forces_loops) return RunLoop(call, count, 0, body);
  // Of a few large items, none should run alone. A loop that is repeated has small ones.
  if (count < 2 * kVector && call.unknown_loops++ < 4) {
    int64_t elements = 0;
    for (const TensorOrAttr& tensor : call.tensors) elements += tensor.size;
    if (elements / count > kManyElements) return RunLoop(call, count, kMinCyclesOfRange, body);
  }
  // With whole vectors, the time does not decide which items are left to scalar code.
  const int64_t unit = count < kVector * kVector ? 1 : kVector;
  const int64_t sample =
      count < 16 * kVector * kVector ? ((count - 1) / kVector / unit + 1) * unit : 16 * kVector;
  const int64_t started = Nanoseconds();
  body.run(body.function, 0, sample);
  const double cycles = kCyclesPerNanosecond * static_cast<double>(Nanoseconds() - started);
  ShareLoop(call, sample, count, unit, cycles / static_cast<double>(sample), body);
}

TFOP_END_DETAIL
