// One source for both devices, with indices, optional inputs, random numbers and variables.
#include <tf_build_ext/op.h>

using tfop::In, tfop::InOut, tfop::Out;

TFOP(Functions).Input("x: T[n]").Output("y: T[5, n]").Attr("T: {half, float, double}");

template <class Device, class T>
void Functions(Device& device, In<T> x, Out<T> y) {
  const auto body = [=] TFOP_HOST_DEVICE(int64_t i) {
    y(0, i) = tfop::Exp(x[i]);
    y(1, i) = tfop::Log(x[i]);
    y(2, i) = tfop::Sqrt(x[i]);
    y(3, i) = tfop::Tanh(x[i]);
    y(4, i) = tfop::Erf(x[i]);
  };
  // nvcc's wrapper would own a copy on the heap, and make a call for each element.
  tfop::Require(std::is_same_v<Device, tfop::Gpu> || std::is_trivially_copyable_v<decltype(body)>,
                "The body is wrapped.");
  device.ForEach(x.size(), body);
}
TFOP_DEVICE_KERNELS(Functions, Functions, tfop::Half, float, double);

// Swaps the last two axes, and adds numbers that show what `rank` and `dim` give.
TFOP(Swap).Input("x: int64[..., a, b]").Output("y: int64[..., b, a]").Attr("shift: int = 0");

template <class Device>
void Swap(Device& device, In<int64_t> x, Out<int64_t> y, int shift) {
  device.ForEach(x.size(), [=] TFOP_HOST_DEVICE(int64_t i) {
    const int64_t b = i % x.dim(-1), a = i / x.dim(-1) % x.dim(-2),
                  item = i / x.dim(-1) / x.dim(-2);
    y(item, b, a) = x(item, a, b + shift) + OFFSET * x.rank() + x.dim(0);
  });
}
TFOP_DEVICE_KERNELS(Swap, Swap);

TFOP(Affine)
    .Input("x: T[..., d]")
    .OptionalInput("gain: T[d]")
    .OptionalInput("offsets: T[m]")
    .Output("y: T[..., d]")
    .Attr("T: {float, double}")
    .Attr("sign: float")
    .Attr("extra: float = 0")
    .Batched()
    .Gradient("AffineGrad");

template <class Device, class T>
void Affine(Device& device, In<T> x, std::optional<In<T>> gain, std::optional<In<T>> offsets,
            Out<T> y, float sign, float extra) {
  device.ForEach(x.size(), [=] TFOP_HOST_DEVICE(int64_t i) {
    T sum = sign * x[i] * (gain ? (*gain)[i % x.dim(-1)] : 1) + extra;
    for (int64_t k = 0; offsets && k < offsets->size(); ++k) sum += (*offsets)[k];
    y[i] = sum;
  });
}
TFOP_DEVICE_KERNELS(Affine, Affine, float, double).MayReuse("x", "y");

TFOP(AffineGrad)
    .Input("x: T[..., d]")
    .OptionalInput("gain: T[d]")
    .OptionalInput("offsets: T[m]")
    .Input("dy: T[..., d]")
    .Output("dx: T[..., d]")
    .Output("dgain: T[d]")
    .Output("doffsets: T[m]")
    .Attr("T: {float, double}")
    .Attr("sign: float");

template <class Device, class T>
void AffineGrad(Device& device, In<T> x, std::optional<In<T>> gain, std::optional<In<T>>, In<T> dy,
                Out<T> dx, Out<T> dgain, Out<T> doffsets, float sign) {
  device.ForEach(dgain.size(), [=] TFOP_HOST_DEVICE(int64_t i) {
    dgain[i] = 0;
    for (int64_t row = 0; row < x.size() / dgain.size(); ++row) {
      dx(row, i) = sign * dy(row, i) * (gain ? (*gain)[i] : 1);
      dgain[i] += sign * dy(row, i) * x(row, i);
    }
  });
  device.ForEach(doffsets.size(), [=] TFOP_HOST_DEVICE(int64_t k) {
    doffsets[k] = 0;
    for (const T value : dy) doffsets[k] += value;
  });
}
TFOP_DEVICE_KERNELS(AffineGrad, AffineGrad, float, double);

TFOP(Draw)
    .Input("seed: int64[2]")
    .Output("uniform: float[n]")
    .Output("precise: double[n]")
    .Output("normal: float[n]")
    .Attr("n: int");

template <class Device>
void Draw(Device& device, In<int64_t> seed, Out<float> uniform, Out<double> precise,
          Out<float> normal, int64_t n) {
  const tfop::Random random(seed);
  device.ForEach(n, [=] TFOP_HOST_DEVICE(int64_t i) {
    uniform[i] = random.Uniform(i);
    precise[i] = random.Uniform<double>(i);
    normal[i] = random.Normal(i);
  });
}
TFOP_DEVICE_KERNELS(Draw, Draw);

TFOP(Momentum)
    .Variable("weights: T[...]")
    .Input("gradient: T[...]")
    .Variable("velocity: T[...]")
    .Input("rate: T[]")
    .Attr("T: {bfloat16, float}")
    .Attr("fails: bool = false");

template <class Device, class T>
void Momentum(Device& device, InOut<T> weights, In<T> gradient, InOut<T> velocity, In<T> rate,
              bool fails) {
  tfop::Require(!fails, "It was told to fail.");
  device.ForEach(weights.size(), [=] TFOP_HOST_DEVICE(int64_t i) {
    velocity[i] = velocity[i] / 2 + gradient[i];
    weights[i] -= rate[0] * velocity[i];
  });
}
TFOP_DEVICE_KERNELS(Momentum, Momentum, tfop::BFloat16, float);

// Only the variable gives its type, and it has no GPU kernel.
TFOP(Increment).Variable("count: T[...]").Attr("T: {int32, int64}");

template <class T>
void Increment(tfop::Cpu&, InOut<T> count) {
  for (T& value : count) ++value;
}
TFOP_KERNELS(Increment, Increment, int32_t, int64_t);

// It has a variable, an output of the variable's shape, and a gradient.
TFOP(Tally)
    .Input("x: float[]")
    .Variable("calls: int64[n]")
    .Output("y: float[n]")
    .Gradient("TallyGrad");

template <class Device>
void Tally(Device& device, In<float> x, InOut<int64_t> calls, Out<float> y) {
  device.ForEach(y.size(), [=] TFOP_HOST_DEVICE(int64_t i) { y[i] = x[0], ++calls[i]; });
}
TFOP_DEVICE_KERNELS(Tally, Tally);

TFOP(TallyGrad).Input("dy: float[n]").Output("dx: float[]");
TFOP_KERNEL(TallyGrad, [](tfop::Cpu&, In<float> dy, Out<float> dx) {
  dx[0] = 0;
  for (const float value : dy) dx[0] += value;
});
