// Running parallel loops in the ways that a test asks for, which a small loop never would.
#pragma once

#include <atomic>

#include "api.h"
#include "tf_build_ext/core/parallel.h"

TFOP_BEGIN_DETAIL
namespace c {

class ForcedLoops {
 public:
  TFOP_COLD void Run(const TfopLoops& wanted, int64_t count, LoopBody body) {
    const int64_t step = (count - 1) / (wanted.ranges > 0 ? wanted.ranges : 1) + 1;
    Ranges ranges = {*this, body, count, step, (count - 1) / step + 1, {}};
    // An inner loop finds both threads taken.
    if (wanted.order == kInPairs && ranges.count > 1 && !is_paired_.exchange(true)) {
      Loop::Run(OwnThreads::Pool(2), 0, 2, 1, {RunEveryOther, &ranges});
      is_paired_ = false;
    } else {
      for (int64_t i = 0; i < ranges.count; ++i) {
        ranges.Run(wanted.order == kBackward ? ranges.count - 1 - i : i);
      }
    }
  }

 private:
  static constexpr int kBackward = 1, kInPairs = 2;

  struct Ranges {
    TFOP_COLD void Run(int64_t index) const {
      const int64_t begin = index * step;
      body.run(body.function, begin, items - begin < step ? items : begin + step);
    }

    ForcedLoops& owner;
    LoopBody body;
    int64_t items, step, count;
    std::atomic<int64_t> reached[2];  // by thread
  };

  // Each thread spins until the other has come as far, so that even short ranges overlap.
  TFOP_COLD static void RunEveryOther(void* given, int64_t thread, int64_t) {
    Ranges& ranges = *static_cast<Ranges*>(given);
    int64_t& spins = ranges.owner.spins_left_[thread];
    for (int64_t index = thread; index < ranges.count; index += 2) {
      ranges.reached[thread] = index / 2 + 1;
      const bool has_partner = (index ^ 1) < ranges.count;
      while (has_partner && ranges.reached[1 - thread] <= index / 2 && spins > 0) --spins;
      ranges.Run(index);
    }
  }

  std::atomic<bool> is_paired_{false};
  // A few milliseconds for a whole call, because the other thread may have no processor.
  int64_t spins_left_[2] = {2000000, 2000000};
};

}  // namespace c
TFOP_END_DETAIL
