// Ops whose gradients are registered on import.
#include <tf_build_ext/op.h>

#include <cmath>
#include <vector>

using tfop::Cpu, tfop::In, tfop::Out;

// This kernel stands before its op, and the op that names it is in another source.
template <class T>
void RmsNormGradCpu(Cpu&, In<T> x, In<T> gain, In<T> dy, Out<T> dx, Out<T> dgain, float epsilon) {
  const int64_t d = gain.size();
  for (T& value : dgain) value = 0;
  for (int64_t row = 0; row < x.size(); row += d) {
    T squares = 0, products = 0;
    for (int64_t i = 0; i < d; ++i) {
      squares += x[row + i] * x[row + i];
      products += dy[row + i] * gain[i] * x[row + i];
    }
    const T scale = 1 / std::sqrt(squares / d + epsilon);
    for (int64_t i = 0; i < d; ++i) {
      dx[row + i] = scale * (dy[row + i] * gain[i] - x[row + i] * products * scale * scale / d);
      dgain[i] += dy[row + i] * x[row + i] * scale;
    }
  }
}
TFOP_KERNELS(RmsNormGrad, RmsNormGradCpu, float, double);

TFOP(RmsNormGrad)
    .Input("x: T[..., d]")
    .Input("gain: T[d]")
    .Input("dy: T[..., d]")
    .Output("dx: T[..., d]")
    .Output("dgain: T[d]")
    .Attr("T: {float, double}")
    .Attr("epsilon: float = 1e-6");

// It has a list, an integer output, and an integer input that is a keyword of Python.
TFOP(Pick)
    .Input("xs: N * double[n]")
    .Input("from: int32[]")
    .Output("scaled: double[n]")
    .Output("count: int32[]")
    .Output("negated: double[n]")
    .Saved("chosen: int32[]")
    .Attr("N: int >= 1")
    .Attr("by: float = 2")
    .Attr("unused: string = ''")
    .Gradient("PickGrad");

TFOP_KERNEL(Pick, [](Cpu&, std::vector<In<double>> xs, In<int32_t> which, Out<double> scaled,
                     Out<int32_t> count, Out<double> negated, Out<int32_t> chosen, int n, float by,
                     std::string_view) {
  chosen[0] = which[0];
  const In<double> x = xs.at(which[0]);
  for (int64_t i = 0; i < x.size(); ++i) scaled[i] = by * x[i], negated[i] = -x[i];
  count[0] = n;
});

TFOP(PickGrad)
    .Input("xs: N * double[n]")
    .Input("from: int32[]")
    .Input("dscaled: double[n]")
    .Input("dnegated: double[n]")
    .Output("dxs: N * double[n]")
    .Attr("N: int >= 1")
    .Attr("by: float");

TFOP_KERNEL(PickGrad, [](Cpu&, std::vector<In<double>>, In<int32_t> which, In<double> dscaled,
                         In<double> dnegated, std::vector<Out<double>> dxs, int n, float by) {
  for (int k = 0; k < n; ++k) {
    for (int64_t i = 0; i < dscaled.size(); ++i) {
      dxs[k][i] = k == which[0] ? by * dscaled[i] - dnegated[i] : 0;
    }
  }
});

// Its gradient op takes an output and a saved value, in another order than they are declared in.
TFOP(Swish)
    .Input("x: float[...]")
    .Saved("gate: float[...]")
    .Output("y: float[...]")
    .Batched()
    .Gradient("SwishGrad");

TFOP_KERNEL(Swish, [](Cpu&, In<float> x, Out<float> gate, Out<float> y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i] * (gate[i] = 1 / (1 + std::exp(-x[i])));
});

TFOP(SwishGrad)
    .Input("dout: float[...]")
    .Input("y: float[...]")
    .Input("gate: float[...]")
    .Output("x_grad: float[...]");

TFOP_KERNEL(SwishGrad, [](Cpu&, In<float> dy, In<float> y, In<float> gate, Out<float> dx) {
  for (int64_t i = 0; i < y.size(); ++i) dx[i] = dy[i] * (y[i] + gate[i] * (1 - y[i]));
});

TFOP(Cube).Input("x: float[...]").Output("y: float[...]").Gradient("CubeGrad");

TFOP_KERNEL(Cube, [](Cpu&, In<float> x, Out<float> y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i] * x[i] * x[i];
});

TFOP(CubeGrad).Input("dy: float[...]").Input("x: float[...]").Output("dx: float[...]").Batched();

TFOP_KERNEL(CubeGrad, [](Cpu&, In<float> dy, In<float> x, Out<float> dx) {
  for (int64_t i = 0; i < x.size(); ++i) dx[i] = 3 * x[i] * x[i] * dy[i];
});
