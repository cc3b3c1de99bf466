// Ops that are awkward for some runtime other than TensorFlow.
#include <tf_build_ext/op.h>

#include <complex>
#include <vector>

using std::vector, tfop::Cpu, tfop::In, tfop::Out;
using Complex = std::complex<float>;

// JAX and TensorFlow differ in what a complex gradient is.
TFOP(Rotate).Input("x: complex64[...]").Output("y: complex64[...]").Gradient("RotateGrad");
TFOP(RotateGrad).Input("dy: complex64[...]").Output("dx: complex64[...]");

template <int kSign>
void Rotate(Cpu&, In<Complex> x, Out<Complex> y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i] * Complex(1, 2 * kSign);
}
TFOP_KERNEL(Rotate, Rotate<1>);
TFOP_KERNEL(RotateGrad, Rotate<-1>);

// It has a second derivative, and a default that its gradient op does not share.
TFOP(Parabola)
    .Input("x: float[...]")
    .Output("y: float[...]")
    .Attr("by: float = 3")
    .Gradient("Slope");
TFOP_KERNEL(Parabola, [](Cpu&, In<float> x, Out<float> y, float by) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = by * x[i] * x[i];
});

TFOP(Slope)
    .Input("x: float[...]")
    .Input("dy: float[...]")
    .Output("dx: float[...]")
    .Attr("by: float = 100")
    .Gradient("SlopeGrad");
TFOP_KERNEL(Slope, [](Cpu&, In<float> x, In<float> dy, Out<float> dx, float by) {
  for (int64_t i = 0; i < x.size(); ++i) dx[i] = 2 * by * x[i] * dy[i];
});

TFOP(SlopeGrad)
    .Input("x: float[...]")
    .Input("dy: float[...]")
    .Input("dx_grad: float[...]")
    .Output("x_grad: float[...]")
    .Output("dy_grad: float[...]")
    .Attr("by: float");
TFOP_KERNEL(SlopeGrad, [](Cpu&, In<float> x, In<float> dy, In<float> upstream, Out<float> x_grad,
                          Out<float> dy_grad, float by) {
  for (int64_t i = 0; i < x.size(); ++i) {
    x_grad[i] = 2 * by * dy[i] * upstream[i];
    dy_grad[i] = 2 * by * x[i] * upstream[i];
  }
});

// It shows each kind of attr that LiteRT's converter keeps.
TFOP(Echo)
    .Input("x: float[]")
    .Output("y: double[9]")
    .Attr("count: int = 3")
    .Attr("rate: float = 0.5")
    .Attr("flag: bool = true")
    .Attr("word: string = 'a'")
    .Attr("dtype: type = DT_INT32")
    .Attr("sizes: list(int) = [1, 2]")
    .Attr("rates: list(float) = []")
    .Attr("words: list(string) = []");

TFOP_KERNEL(Echo, [](Cpu& cpu, In<float> x, Out<double> y, int64_t count, float rate, bool flag,
                     std::string word, vector<int64_t> sizes, vector<float> rates,
                     vector<std::string> words) {
  tfop::Require(x[0] >= 0, "x is negative.");
  for (double& value : y) value = 0;
  y[0] = x[0], y[1] = double(count), y[2] = rate, y[3] = flag;
  for (const unsigned char letter : word) y[4] += letter + 1;
  y[5] = static_cast<int>(cpu.Attr<tfop::DType>("dtype"));
  for (const int64_t size : sizes) y[6] += double(size);
  for (const float item : rates) y[7] += item;
  for (const std::string& item : words) y[8] += double(item.size() + 1);
});

// LiteRT's converter drops all of these attrs.
TFOP(Dropped)
    .Input("x: float[]")
    .Output("y: int64[3]")
    .Attr("flags: list(bool) = []")
    .Attr("shape: shape = { unknown_rank: true }")
    .Attr("table: tensor = { dtype: DT_INT64 tensor_shape { } int64_val: 7 }");

TFOP_KERNEL(Dropped, [](Cpu&, In<float>, Out<int64_t> y, vector<bool> flags, tfop::Shape shape,
                        tfop::TensorAttr<int64_t> table) {
  y[0] = int64_t(flags.size()), y[1] = shape.has_rank() ? shape.rank() : -1, y[2] = table[0];
});

TFOP(Placed).Input("x: float[]").Output("y: int64[]").Attr("device: string = ''");
TFOP_KERNEL(Placed, [](Cpu&, In<float>, Out<int64_t> y, std::string device) {
  y[0] = int64_t(device.size());
});

TFOP(Count).Input("x: float[]").Output("count: int32[]").Stateful();
TFOP_KERNEL(Count, [](Cpu& cpu, In<float>, Out<int32_t> count) { count[0] = ++cpu.State<int>(); });

// Each item gets the number of items, which shows how a call was split, against its promise.
TFOP(Items).Input("x: float[..., d]").Output("y: float[..., d]").Batched();
TFOP_KERNEL(Items, [](Cpu&, In<float> x, Out<float> y) {
  for (float& value : y) value = static_cast<float>(x.size() / x.dim(-1));
});
