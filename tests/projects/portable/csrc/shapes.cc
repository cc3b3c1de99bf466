// The ways in which an output gets its shape.
#include <tf_build_ext/op.h>

#include <algorithm>
#include <numeric>
#include <vector>

using tfop::Cpu, tfop::In, tfop::Out, tfop::Shape;

TFOP(Outer3)
    .Input("a: float[n, 3]")
    .Input("b: float[m, 3]")
    .Output("dots: float[n, m]")
    .Doc("All dot products.\n\na: Points.\nb: More points.\n");

TFOP_KERNEL(Outer3, [](Cpu&, In<float> a, In<float> b, Out<float> dots) {
  for (int64_t i = 0; i < dots.size(); ++i) {
    const float *u = &a[i / dots.dim(1) * 3], *v = &b[i % dots.dim(-1) * 3];
    dots[i] = u[0] * v[0] + u[1] * v[1] + u[2] * v[2];
  }
});

TFOP(Repeat).Input("x: float[...]").Output("y: float[..., k]").Attr("k: int").Batched();

TFOP_KERNEL(Repeat, [](Cpu&, In<float> x, Out<float> y, int64_t k) {
  for (int64_t i = 0; i < y.size(); ++i) y[i] = x[i / k];
});

// A shape function of the inputs alone runs in TensorFlow's own shape inference.
TFOP(Join)
    .Input("a: float[?]")
    .Input("b: float[?]")
    .Output("y: float[?]", [](Shape a, Shape b) noexcept { return Shape{a.dim(0) + b.dim(0)}; });

TFOP_KERNEL(Join, [](Cpu&, In<float> a, In<float> b, Out<float> y) noexcept {
  std::copy(b.begin(), b.end(), std::copy(a.begin(), a.end(), y.begin()));
});

Shape StridedShape(const Shape& x, int64_t stride) {
  tfop::Require(stride > 0, "stride must be positive, got ", stride);
  return x.WithDim(-1, x.dim(-1) / stride);
}

TFOP(Strided).Input("x: float[..., w]").Output("y: float", StridedShape).Attr("stride: int");

TFOP_KERNEL(Strided, [](Cpu&, In<float> x, Out<float> y, int64_t stride) {
  for (int64_t i = 0; i < y.size(); ++i) {
    y[i] = x[i / y.dim(-1) * x.dim(-1) + i % y.dim(-1) * stride];
  }
});

TFOP(Columns).Input("x: float[n, N]").Output("columns: N * float[n]").Attr("N: int");

TFOP_KERNEL(Columns, [](Cpu&, In<float> x, std::vector<Out<float>> columns, int count) {
  for (int64_t i = 0; i < x.size(); ++i) columns[i % count][i / count] = x[i];
});

TFOP(Sums).Input("a: int32[]").Input("b: int32[]").Output("sums: N * int32[]").Attr("N: int");

TFOP_KERNEL(Sums, [](Cpu&, In<int32_t> a, In<int32_t> b, std::vector<Out<int32_t>> sums, int) {
  for (const Out<int32_t>& sum : sums) sum[0] = a[0] + b[0];
});

TFOP(Positives).Input("x: float[n]").Output("values: float[m]").Output("places: int64[m, 1]");

void Positives(Cpu&, In<float> x, tfop::DynamicOut<float> values,
               tfop::DynamicOut<int64_t> places) {
  const int64_t count = std::count_if(x.begin(), x.end(), [](float value) { return value > 0; });
  float* value = values.Allocate({count}).data();
  int64_t* place = places.Allocate({count, 1}).data();
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x[i] > 0) *value++ = x[i], *place++ = i;
  }
}
TFOP_KERNEL(Positives, Positives);

TFOP(RunningSum)
    .Input("a: float[..., n]")
    .Input("b: float[..., n]")
    .Output("y: float[..., n]")
    .Batched();

TFOP_KERNEL(RunningSum, [](Cpu&, In<float> a, In<float> b, Out<float> y) {
  const int64_t length = y.dim(-1);
  for (int64_t i = 0; i < y.size(); ++i) y[i] = a[i] * b[i] + (i % length ? y[i - 1] : 0);
});

// These two mix the items of "...".
TFOP(Center).Input("x: float[...]").Output("y: float[...]");

TFOP_KERNEL(Center, [](Cpu&, In<float> x, Out<float> y) {
  const float mean = std::accumulate(x.begin(), x.end(), 0.0f) / static_cast<float>(x.size());
  for (int64_t i = 0; i < y.size(); ++i) y[i] = x[i] - mean;
});

TFOP(Longest).Input("text: string[...]").Output("y: float[..., ?]").Batched();

TFOP_KERNEL(Longest, [](Cpu&, In<tfop::String> text, tfop::DynamicOut<float> y) {
  size_t longest = 0;
  for (const tfop::String& item : text) longest = std::max(longest, item.size());
  for (float& value : y.Allocate(text.shape().Append(1))) value = static_cast<float>(longest);
});
