// Kernels as the manual would have them written, with no tuning.
#include <tf_build_ext/op.h>

using tfop::In, tfop::InOut, tfop::Out;

TFOP(Gated).Input("x: float[...]").Output("y: float[...]");

template <class Device>
void Gated(Device& device, In<float> x, Out<float> y) {
  device.ForEach(x.size(), [=] TFOP_HOST_DEVICE(int64_t i) {
    y[i] = tfop::Tanh(x[i]) / (1 + tfop::Exp(-x[i]));
  });
}
TFOP_DEVICE_KERNELS(Gated, Gated);

TFOP(Adam)
    .Variable("w: float[...]")
    .Variable("m: float[...]")
    .Variable("v: float[...]")
    .Input("g: float[...]")
    .Input("rate: float[]")
    .Attr("beta1: float = 0.9")
    .Attr("beta2: float = 0.999")
    .Attr("epsilon: float = 1e-7");

template <class Device>
void Adam(Device& device, InOut<float> w, InOut<float> m, InOut<float> v, In<float> g,
          In<float> rate, float beta1, float beta2, float epsilon) {
  device.ForEach(w.size(), [=] TFOP_HOST_DEVICE(int64_t i) {
    m[i] += (g[i] - m[i]) * (1 - beta1);
    v[i] += (g[i] * g[i] - v[i]) * (1 - beta2);
    w[i] -= rate[0] * m[i] / (tfop::Sqrt(v[i]) + epsilon);
  });
}
TFOP_DEVICE_KERNELS(Adam, Adam);
