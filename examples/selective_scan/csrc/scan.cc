// The selective scan of Mamba (Gu and Dao 2023), and its gradient, for the CPU and the GPU.
//
//   step = softplus(delta + bias)
//   h[t] = exp(step[t] a) h[t - 1] + step[t] x[t] b[t]
//   y[t] = sum of c[t] h[t] over the states
#include <tf_build_ext/op.h>

using tfop::Exp, tfop::In, tfop::Out;
using Bias = std::optional<In<float>>;

static void Inputs(tfop::OpBuilder& op) {
  op.Input("x: T[..., length, channels]")
      .Input("delta: T[..., length, channels]")
      .Input("a: float[channels, states]")
      .Input("b: T[..., length, states]")
      .Input("c: T[..., length, states]")
      .OptionalInput("bias: float[channels]")
      .Attr("T: {bfloat16, float}");
}

TFOP(SelectiveScan)
    .Apply(Inputs)
    .Output("y: T[..., length, channels]")
    .Saved("step: float[..., length, channels]")
    .Saved("h: float[..., length, channels, states]")
    .Batched()
    .Gradient("SelectiveScanGrad")
    .Doc(R"(Runs a linear recurrence for each channel, whose coefficients depend on the input.

            a: The rates of decay, which are usually negative.
            bias: It is added to delta, before the softplus.)");

TFOP(SelectiveScanGrad)
    .Apply(Inputs)
    .Input("step: float[..., length, channels]")
    .Input("h: float[..., length, channels, states]")
    .Input("dy: T[..., length, channels]")
    .Output("dx: T[..., length, channels]")
    .Output("ddelta: T[..., length, channels]")
    .Output("da: float[channels, states]")
    .Output("db: T[..., length, states]")
    .Output("dc: T[..., length, states]")
    .Output("dbias: float[channels]");

TFOP_HOST_DEVICE inline float Softplus(float x) {
  const float small = Exp(x > 0 ? -x : x), sum = 1 + small;
  // The last term restores what rounding the sum has lost.
  return (x > 0 ? x : 0) + tfop::Log(sum) + (small - (sum - 1)) / sum;
}

// A row is one time of one sequence.
struct Sizes {
  explicit Sizes(const tfop::Tensor<const float>& h)
      : length(h.dim(-3)), channels(h.dim(-2)), states(h.dim(-1)) {
    for (int axis = 0; axis < h.rank() - 3; ++axis) sequences *= h.dim(axis);
    rows = sequences * length;
  }

  int64_t length, channels, states, sequences = 1, rows;
};

template <class Device, class T>
void Scan(Device& device, In<T> x, In<T> delta, In<float> a, In<T> b, In<T> c, Bias bias, Out<T> y,
          Out<float> step, Out<float> h) {
  const Sizes size(h);
  device.ForEach(size.rows, [=] TFOP_HOST_DEVICE(int64_t row) {
    for (int64_t k = 0; k < size.channels; ++k)
      step(row, k) = delta(row, k) + (bias ? (*bias)[k] : 0);
    for (int64_t k = 0; k < size.channels; ++k) step(row, k) = Softplus(step(row, k));
  });
  device.ForEach(size.sequences * size.channels, [=] TFOP_HOST_DEVICE(int64_t i) {
    const int64_t k = i % size.channels, first = i / size.channels * size.length;
    for (int64_t row = first; row < first + size.length; ++row) {
      const float dt = step(row, k), input = dt * x(row, k);
      float sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int64_t n = 0; n < size.states; ++n) {
        const float kept = row > first ? Exp(dt * a(k, n)) * h(row - 1, k, n) : 0;
        sum += c(row, n) * (h(row, k, n) = kept + input * b(row, n));
      }
      y(row, k) = sum;
    }
  });
}
TFOP_DEVICE_KERNELS(SelectiveScan, Scan, tfop::BFloat16, float);

template <class Device, class T>
void ScanGrad(Device& device, In<T> x, In<T> delta, In<float> a, In<T> b, In<T> c, Bias bias,
              In<float> step, In<float> h, In<T> dy, Out<T> dx, Out<T> ddelta, Out<float> da,
              Out<T> db, Out<T> dc, Out<float> dbias) {
  const Sizes size(h);
  const tfop::Shape of_sequences = {size.sequences, size.channels, size.states};
  const auto dh = device.template Temp<float>(h.shape());
  const auto dstep = device.template Temp<float>(step.shape());
  const auto carried = device.template Temp<float>(of_sequences);
  const auto da_parts = device.template Temp<float>(of_sequences);
  // Each channel of each sequence goes back through time.
  device.ForEach(size.sequences * size.channels, [=] TFOP_HOST_DEVICE(int64_t i) {
    const int64_t k = i % size.channels, first = i / size.channels * size.length;
    for (int64_t n = 0; n < size.states; ++n) carried(i, n) = da_parts(i, n) = 0;
    for (int64_t row = first + size.length - 1; row >= first; --row) {
      const float dt = step(row, k), upstream = dy(row, k);
      float by_input = 0, by_decay = 0;
#pragma omp simd reduction(+ : by_input, by_decay)
      for (int64_t n = 0; n < size.states; ++n) {
        const float g = dh(row, k, n) = carried(i, n) + upstream * c(row, n);
        carried(i, n) = g * Exp(dt * a(k, n));
        const float by_exponent = row > first ? carried(i, n) * h(row - 1, k, n) : 0;
        da_parts(i, n) += by_exponent * dt;
        by_decay += by_exponent * a(k, n);
        by_input += g * b(row, n);
      }
      dx(row, k) = by_input * dt;
      dstep(row, k) = by_input * x(row, k) + by_decay;
    }
  });
  // The other gradients are sums, over the channels or over the sequences.
  const auto sums = device.template Temp<float>({size.rows, 2, size.states});
  device.ForEach(size.rows, [=] TFOP_HOST_DEVICE(int64_t row) {
    for (int64_t n = 0; n < size.states; ++n) sums(row, 0, n) = sums(row, 1, n) = 0;
    for (int64_t k = 0; k < size.channels; ++k) {
      const float input = step(row, k) * x(row, k), upstream = dy(row, k);
#pragma omp simd
      for (int64_t n = 0; n < size.states; ++n) {
        sums(row, 0, n) += dh(row, k, n) * input;
        sums(row, 1, n) += h(row, k, n) * upstream;
      }
    }
    for (int64_t n = 0; n < size.states; ++n)
      db(row, n) = sums(row, 0, n), dc(row, n) = sums(row, 1, n);
#pragma omp simd
    for (int64_t k = 0; k < size.channels; ++k) {
      ddelta(row, k) = dstep(row, k) /= 1 + Exp(-(delta(row, k) + (bias ? (*bias)[k] : 0)));
    }
  });
  device.ForEach(size.channels, [=] TFOP_HOST_DEVICE(int64_t k) {
    dbias[k] = 0;
    for (int64_t row = 0; row < size.rows; ++row) dbias[k] += dstep(row, k);
    for (int64_t n = 0; n < size.states; ++n) {
      da(k, n) = 0;
      for (int64_t sequence = 0; sequence < size.sequences; ++sequence)
        da(k, n) += da_parts(sequence, k, n);
    }
  });
}
TFOP_DEVICE_KERNELS(SelectiveScanGrad, ScanGrad, tfop::BFloat16, float);
