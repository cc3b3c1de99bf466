// Right ops that a careless check would find fault with.
#include <algorithm>
#include <atomic>
#include <complex>
#include <mutex>
#include <vector>

#include "common.h"

ELEMENTWISE(HasKinks, float, std::fmin(std::fabs(x), 1.5f),
            std::fabs(x) < 1.5f ? std::copysign(1.0f, x) * dy : 0);
ELEMENTWISE(HasJumps, float, x - std::floor(3 * x), dy);
ELEMENTWISE(HasDomain, double, std::log(x - 1), dy / (x - 1));
ELEMENTWISE(Saturates, float, std::log(1 + std::exp(x)), dy / (1 + std::exp(-x)));
ELEMENTWISE(IsSteep, float, std::tan(5 * x), 5 * dy / (std::cos(5 * x) * std::cos(5 * x)));
ELEMENTWISE(Cubes, double, x * x * x, 3 * x * x * dy).Gradient("CubesTwice");
SECOND_ORDER(CubesTwice, 3 * x * x, 6 * x);

// The order of the sum, and so its rounding, depends on the ranges and the instruction set.
TFOP(SumsInAnyOrder).Input("x: T[n]").Output("y: T[]").Attr("T: {bfloat16, half, float}");
template <class T>
void SumsInAnyOrder(Cpu& cpu, In<T> x, Out<T> y) {
  float total = 0;
  std::mutex mutex;
  cpu.ParallelFor(x.size(), 1, tfop::Vectorize([&, x](int64_t begin, int64_t end) {
                    float sum = 0;
#pragma omp simd reduction(+ : sum)
                    for (int64_t i = begin; i < end; ++i) sum += x[i];
                    const std::lock_guard<std::mutex> locked(mutex);
                    total += sum;
                  }));
  y[0] = total;
}
TFOP_KERNELS(SumsInAnyOrder, SumsInAnyOrder, tfop::BFloat16, tfop::Half, float);

// Rounding to 16 bits moves some elements across a jump, and cancels others.
TFOP(Quantizes)
    .Input("x: T[...]")
    .Output("level: int32[...]")
    .Output("rest: T[...]")
    .Attr("T: {bfloat16, float}")
    .Batched();
template <class T>
void Quantizes(Cpu&, In<T> x, Out<int32_t> level, Out<T> rest) {
  for (int64_t i = 0; i < x.size(); ++i) {
    level[i] = static_cast<int32_t>(std::floor(x[i] * 3));
    rest[i] = x[i] * 3 - level[i];
  }
}
TFOP_KERNELS(Quantizes, Quantizes, tfop::BFloat16, float);

// Its gradient op trusts the saved index.
TFOP(Largest)
    .Input("x: float[n]")
    .Output("y: float[]")
    .Saved("at: int64[]")
    .Gradient("LargestGrad");
TFOP_KERNEL(Largest, [](Cpu&, Floats x, Result y, Out<int64_t> at) {
  tfop::Require(x.size() > 0, "x is empty.");
  y[0] = x[at[0] = std::max_element(x.begin(), x.end()) - x.begin()];
});
TFOP(LargestGrad)
    .Input("x: float[n]")
    .Input("at: int64[]")
    .Input("dy: float[]")
    .Output("dx: float[n]");
TFOP_KERNEL(LargestGrad, [](Cpu&, Floats, In<int64_t> at, Floats dy, Result dx) {
  std::fill(dx.begin(), dx.end(), 0.0f);
  dx[at[0]] = dy[0];
});

TFOP(Gathers).Input("x: float[n]").Input("indices: int32[m]").Output("y: float[m]");
TFOP_KERNEL(Gathers, [](Cpu&, Floats x, In<int32_t> indices, Result y) {
  for (int64_t i = 0; i < y.size(); ++i) {
    tfop::Require(indices[i] >= 0 && indices[i] < x.size(), "There is no element ", indices[i]);
    y[i] = x[indices[i]];
  }
});

TFOP(WantsPassword).Input("code: int64[]").Output("y: int64[]");
TFOP_KERNEL(WantsPassword, [](Cpu&, In<int64_t> code, Out<int64_t> y) {
  tfop::Require(code[0] == 123456789, "The code is wrong.");
  y[0] = 1;
});

TFOP(WantsCube).Input("x: float[a, b, c, d]").Output("y: float[]");
TFOP_KERNEL(WantsCube, [](Cpu&, Floats x, Result y) {
  tfop::Require(x.dim(0) == x.dim(1) && x.dim(1) == x.dim(2) && x.dim(2) == x.dim(3), "No cube.");
  y[0] = 1;
});

TFOP(CountsCalls).Apply(Vector).Stateful();
TFOP_KERNEL(CountsCalls, [](Cpu& cpu, Floats x, Result y) {
  const int calls = ++cpu.State<int>();
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i] * calls;
});

TFOP(DoublesInPlace).Apply(Vector);
TFOP_KERNEL(DoublesInPlace, [](Cpu&, Floats x, Result y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = 2 * x[i];
}).MayReuse("x", "y");

TFOP(KeepsPositives).Input("x: float[...]").Output("y: float[?]");
TFOP_KERNEL(KeepsPositives, [](Cpu&, Floats x, tfop::DynamicOut<float> y) {
  const auto is_positive = [](float value) { return value > 0; };
  const Result kept = y.Allocate({std::count_if(x.begin(), x.end(), is_positive)});
  std::copy_if(x.begin(), x.end(), kept.begin(), is_positive);
});

// It has a list, attrs of several kinds, and an input with no shape string.
TFOP(Mixes)
    .Input("xs: N * float[n]")
    .Input("any: T")
    .Output("y: float[n, k]")
    .Attr("N: int")
    .Attr("T: type")
    .Attr("k: int")
    .Attr("mode: {'sum', 'last'} = 'sum'")
    .Attr("signs: list(bool) = []");
TFOP_KERNEL(Mixes, [](Cpu&, std::vector<Floats> xs, In<void> any, Result y, int, int64_t k,
                      std::string_view mode, std::vector<bool> signs) {
  for (int64_t i = 0; i < y.size(); ++i) {
    y[i] = static_cast<float>(any.rank() + signs.size());
    for (const Floats& x : xs) y[i] = (mode == "sum" ? y[i] : 0) + x[i / k];
  }
});

TFOP(Measures).Input("text: string[...]").Output("length: int64[...]");
TFOP_KERNEL(Measures, [](Cpu&, In<tfop::String> text, Out<int64_t> length) {
  for (int64_t i = 0; i < text.size(); ++i) length[i] = static_cast<int64_t>(text[i].size());
});

using Complex = std::complex<float>;
TFOP(SquaresComplex)
    .Input("x: complex64[]")
    .Output("y: complex64[]")
    .Gradient("SquaresComplexGrad");
TFOP_KERNEL(SquaresComplex, [](Cpu&, In<Complex> x, Out<Complex> y) { y[0] = x[0] * x[0]; });
TFOP(SquaresComplexGrad).Input("x: complex64[]").Input("dy: complex64[]").Output("dx: complex64[]");
TFOP_KERNEL(SquaresComplexGrad, [](Cpu&, In<Complex> x, In<Complex> dy, Out<Complex> dx) {
  dx[0] = 2.0f * std::conj(x[0]) * dy[0];
});
