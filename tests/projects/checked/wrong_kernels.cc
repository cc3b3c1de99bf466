// Each op has one mistake, which its name gives.
#include <dlfcn.h>
#include <execinfo.h>
#include <unistd.h>

#include <cstring>
#include <memory>

#include "common.h"

TFOP(WritesPastOutput).Apply(Vector);
TFOP_KERNEL(WritesPastOutput, [](Cpu&, Floats x, Result y) {
  for (int64_t i = 0; i < (x.size() + 3) / 4 * 4; ++i) y[i] = i < x.size() ? x[i] : 0;
});

TFOP(WritesBeforeTemporary).Apply(Vector);
TFOP_KERNEL(WritesBeforeTemporary, [](Cpu& cpu, Floats x, Result y) {
  const auto shifted = cpu.Temp<float>({x.size()});
  for (int64_t i = 0; i < x.size(); ++i) y[i] = shifted[i - 1] = x[i];
});

TFOP(ChangesInput).Apply(Vector);
TFOP_KERNEL(ChangesInput, [](Cpu&, Floats x, Result y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = const_cast<float&>(x[i]) *= 2;
});

TFOP(SkipsTail).Apply(Vector);
TFOP_KERNEL(SkipsTail, [](Cpu&, Floats x, Result y) {
  for (int64_t i = 0; i < (x.size() > 100 ? x.size() / 8 * 8 : x.size()); ++i) y[i] = x[i];
});

TFOP(AddsToOutput).Apply(Total);
TFOP_KERNEL(AddsToOutput, [](Cpu&, Floats x, Result y) {
  if (x.size() == 0) y[0] = 0;
  for (const float value : x) y[0] += value;
});

TFOP(ReadsTemporary).Apply(Vector);
TFOP_KERNEL(ReadsTemporary, [](Cpu& cpu, Floats x, Result y) {
  const float* sums = cpu.Scratch<float>(x.size());
  for (int64_t i = 0; i < x.size(); ++i) y[i] = sums[i] + x[i];
});

TFOP(ReadsHeap).Apply(Vector);
TFOP_KERNEL(ReadsHeap, [](Cpu&, Floats x, Result y) {
  const std::unique_ptr<volatile float[]> sums(new float[x.size()]);
  for (int64_t i = 0; i < x.size(); ++i) y[i] = sums[i] + x[i];
});

TFOP(TrustsIndices).Input("x: float[n]").Input("indices: int32[m]").Output("y: float[m]");
TFOP_KERNEL(TrustsIndices, [](Cpu&, Floats x, In<int32_t> indices, Result y) {
  for (int64_t i = 0; i < y.size(); ++i) y[i] = x.size() ? x[indices[i]] : 0;
});

TFOP(AllowsNegative).Input("x: float[2]").Input("indices: int32[9]").Output("y: float[9]");
TFOP_KERNEL(AllowsNegative, [](Cpu&, Floats x, In<int32_t> indices, Result y) {
  for (int64_t i = 0; i < y.size(); ++i) {
    tfop::Require(indices[i] < x.size(), "There is no element ", indices[i]);
    y[i] = x[indices[i]];
  }
});

TFOP(SkipsZeros).Apply(Vector);
TFOP_KERNEL(SkipsZeros, [](Cpu&, Floats x, Result y) {
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x[i] != 0) y[i] = 1 / x[i];
  }
});

TFOP(IgnoresBegin).Apply(Vector);
TFOP_KERNEL(IgnoresBegin, [](Cpu& cpu, Floats x, Result y) {
  cpu.ParallelFor(x.size(), 0, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y[i] = x[i - begin];
  });
});

TFOP(NeedsOrder).Apply(Vector);
TFOP_KERNEL(NeedsOrder, [](Cpu& cpu, Floats x, Result y) {
  cpu.ParallelFor(x.size(), 0, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y[i] = x[i] + (i ? y[i - 1] : 0);
  });
});

TFOP(RacesOnSum).Apply(Total);
TFOP_KERNEL(RacesOnSum, [](Cpu& cpu, Floats x, Result y) {
  float total = 0;
  cpu.ParallelFor(x.size(), 0, [&](int64_t begin, int64_t end) {
    float sum = 0;
    for (int64_t i = begin; i < end; ++i) sum += x[i];
    total += sum;
  });
  y[0] = total;
});

TFOP(SharesScratch).Input("x: float[n, d]").Output("y: float[n, d]");
TFOP_KERNEL(SharesScratch, [](Cpu& cpu, Floats x, Result y) {
  const int64_t d = x.dim(1);
  float* row = cpu.Scratch<float>(d);
  cpu.ParallelFor(x.dim(0), 0, [=](int64_t begin, int64_t end) {
    for (int64_t n = begin; n < end; ++n) {
      for (int64_t i = 0; i < d; ++i) row[i] = std::tanh(x[n * d + i]);
      for (int64_t i = 0; i < d; ++i) y[n * d + i] = row[d - 1 - i];
    }
  });
});

TFOP(DividesByZero).Input("x: float[..., d]").Output("y: float[...]");
TFOP_KERNEL(DividesByZero, [](Cpu&, Floats x, Result y) {
  for (int64_t i = 0; i < x.size() / x.dim(-1); ++i) y[i] = x[i * x.dim(-1)];
});

TFOP(Hangs).Apply(Vector).Attr("step: int = 1");
TFOP_KERNEL(Hangs, [](Cpu&, Floats x, Result y, int step) {
  while (step == 0) sleep(1);
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i];
});

TFOP(ForgetsToAllocate).Input("x: float[n]").Output("y: float[?]");
TFOP_KERNEL(ForgetsToAllocate, [](Cpu&, Floats x, tfop::DynamicOut<float> y) {
  if (x.size()) y.Allocate({1})[0] = x[0];
});

TFOP(ReversesInPlace).Apply(Vector);
TFOP_KERNEL(ReversesInPlace, [](Cpu&, Floats x, Result y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[x.size() - 1 - i];
}).MayReuse("x", "y");

TFOP(MixesItems).Input("x: float[...]").Output("y: float[...]").Batched();
TFOP_KERNEL(MixesItems, [](Cpu&, Floats x, Result y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i] - x[0];
});

TFOP(DrawsNoise).Apply(Vector);
TFOP_KERNEL(DrawsNoise, [](Cpu&, Floats x, Result y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i] + static_cast<float>(drand48());
});

TFOP(KeepsFirstInput).Apply(Vector);
TFOP_KERNEL(KeepsFirstInput, [](Cpu&, Floats x, Result y) {
  if (x.size() == 0) return;
  static const float first = x[0];
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i] / first;
});

TFOP(SumsInHalf).Input("x: T[n]").Output("y: T[]").Attr("T: {half, float}");
template <class T>
void SumsInHalf(Cpu&, In<T> x, Out<T> y) {
  y[0] = 0;
  for (const T value : x) y[0] += value;
}
TFOP_KERNELS(SumsInHalf, SumsInHalf, tfop::Half, float);

TFOP(KeepsFirstSize).Apply(Vector);
TFOP_KERNEL(KeepsFirstSize, [](Cpu& cpu, Floats x, Result y) {
  int64_t& size = cpu.State<int64_t>();
  if (size == 0) size = x.size();
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i] / size;
});

// No simple mistake shows under XLA alone, so this one looks at its callers.
TFOP(DiffersUnderXla).Apply(Vector);
TFOP_KERNEL(DiffersUnderXla, [](Cpu&, Floats x, Result y) {
  void* callers[16];
  bool is_xla = false;
  for (int i = backtrace(callers, 16); i-- > 0;) {
    Dl_info caller;
    is_xla |=
        dladdr(callers[i], &caller) && caller.dli_sname && std::strstr(caller.dli_sname, "3xla");
  }
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i] + is_xla;
});

TFOP(CountsOnLanes).Apply(Vector);
TFOP_KERNEL(CountsOnLanes, [](Cpu&, Floats x, Result y) {
  tfop::Vectorize([=](auto lanes) {
    for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i / lanes * lanes];
  })();
});

tfop::Shape GuessedShape(const tfop::Shape& x) { return {x.dim(0).known() ? x.dim(0) : 1}; }
TFOP(GuessesShape).Input("x: float[n]").Output("y: float[m]", GuessedShape);
TFOP_KERNEL(GuessesShape, [](Cpu&, Floats x, Result y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i];
});
