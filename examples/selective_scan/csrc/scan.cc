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
    .Saved("h: float[..., length, states, channels]")  // before each step
    .Batched()
    .Gradient("SelectiveScanGrad")
    .Doc(R"(Runs a linear recurrence for each channel, whose coefficients depend on the input.

            a: The rates of decay, which are usually negative.
            bias: It is added to delta, before the softplus.)");

TFOP(SelectiveScanGrad)
    .Apply(Inputs)
    .Input("step: float[..., length, channels]")
    .Input("h: float[..., length, states, channels]")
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

TFOP_HOST_DEVICE inline float Sum(const tfop::Tensor<float>& x, int64_t first, int64_t count,
                                  int64_t stride) {
  float sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += x[first + i * stride];
  return sum;
}

// An item of the scan is a block of one sequence's channels: several vectors on the CPU, and on a
// GPU one channel, beside that of the next thread. A row is one time of one sequence.
template <class Device>
constexpr int kBlock = std::is_same_v<Device, tfop::Cpu> ? 64 : 1;

template <class Device>
struct Sizes {
  explicit Sizes(const tfop::Tensor<const float>& h)
      : length(h.dim(-3)),
        states(h.dim(-2)),
        channels(h.dim(-1)),
        blocks((channels + kBlock<Device> - 1) / kBlock<Device>) {
    for (int axis = 0; axis < h.rank() - 3; ++axis) sequences *= h.dim(axis);
  }

  TFOP_HOST_DEVICE int64_t WidthFrom(int64_t k) const {
    return channels - k < kBlock<Device> ? channels - k : kBlock<Device>;
  }

  int64_t length, states, channels, blocks, sequences = 1;
};

// Returns a for each sequence, with the channels last, and after it `more` such tables of zeros.
template <class Device>
tfop::Tensor<float> Tables(Device& device, Sizes<Device> size, In<float> a, int more) {
  const auto tables =
      device.template Temp<float>({size.sequences, 1 + more, size.states, size.channels});
  device.ForEach(size.sequences * size.states, [=] TFOP_HOST_DEVICE(int64_t i) {
    const int64_t sequence = i / size.states, n = i % size.states;
    for (int table = 0; table <= more; ++table) {
      for (int64_t k = 0; k < size.channels; ++k)
        tables(sequence, table, n, k) = table ? 0 : a(k, n);
    }
  });
  return tables;
}

template <class Device, class T>
void Scan(Device& device, In<T> x, In<T> delta, In<float> a, In<T> b, In<T> c, Bias bias, Out<T> y,
          Out<float> step, Out<float> h) {
  const Sizes<Device> size(h);
  const auto tables = Tables(device, size, a, 1);
  device.ForEach(size.sequences * size.blocks, [=] TFOP_HOST_DEVICE(int64_t i) {
    const int64_t sequence = i / size.blocks, k = i % size.blocks * kBlock<Device>,
                  width = size.WidthFrom(k);
    for (int64_t row = sequence * size.length; row < (sequence + 1) * size.length; ++row) {
      float dt[kBlock<Device>], input[kBlock<Device>], sum[kBlock<Device>] = {};
      for (int64_t j = 0; j < width; ++j) dt[j] = bias ? (*bias)[k + j] : 0;
      for (int64_t j = 0; j < width; ++j) {
        step(row, k + j) = dt[j] = Softplus(dt[j] + delta(row, k + j));
        input[j] = dt[j] * x(row, k + j);
      }
      for (int64_t n = 0; n < size.states; ++n) {
        float *rate = &tables(sequence, 0, n, k), *state = &tables(sequence, 1, n, k);
        const float bn = b(row, n), cn = c(row, n);
#pragma omp simd
        for (int64_t j = 0; j < width; ++j) {
          state[j] = Exp(dt[j] * rate[j]) * (h(row, n, k + j) = state[j]) + input[j] * bn;
          sum[j] += cn * state[j];
        }
      }
      for (int64_t j = 0; j < width; ++j) y(row, k + j) = sum[j];
    }
  });
}
TFOP_DEVICE_KERNELS(SelectiveScan, Scan, tfop::BFloat16, float);

template <class Device, class T>
void ScanGrad(Device& device, In<T> x, In<T> delta, In<float> a, In<T> b, In<T> c, Bias bias,
              In<float> step, In<float> h, In<T> dy, Out<T> dx, Out<T> ddelta, Out<float> da,
              Out<T> db, Out<T> dc, Out<float> dbias) {
  const Sizes<Device> size(h);
  const auto tables = Tables(device, size, a, 2);
  // Each item leaves its parts of the sums over the channels and over the sequences.
  const auto parts = device.template Temp<float>({db.size(), 2, size.blocks});
  const auto dbiases = device.template Temp<float>({size.sequences, size.channels});
  device.ForEach(size.sequences * size.blocks, [=] TFOP_HOST_DEVICE(int64_t i) {
    const int64_t sequence = i / size.blocks, k = i % size.blocks * kBlock<Device>,
                  width = size.WidthFrom(k);
    float shift[kBlock<Device>], dshift[kBlock<Device>] = {};
    for (int64_t j = 0; j < width; ++j) shift[j] = bias ? (*bias)[k + j] : 0;
    for (int64_t row = (sequence + 1) * size.length - 1; row >= sequence * size.length; --row) {
      const float* dt = &step(row, k);
      float input[kBlock<Device>], upstream[kBlock<Device>], dinput[kBlock<Device>] = {},
                                                             ddt[kBlock<Device>] = {};
      for (int64_t j = 0; j < width; ++j)
        input[j] = dt[j] * x(row, k + j), upstream[j] = dy(row, k + j);
      for (int64_t n = 0; n < size.states; ++n) {
        float *rate = &tables(sequence, 0, n, k), *drate = &tables(sequence, 1, n, k),
              *dstate = &tables(sequence, 2, n, k);
        const float bn = b(row, n), cn = c(row, n);
        float dbn = 0, dcn = 0;
#pragma omp simd reduction(+ : dbn, dcn)
        for (int64_t j = 0; j < width; ++j) {
          const float decay = Exp(dt[j] * rate[j]), kept = decay * h(row, n, k + j);
          const float g = dstate[j] + upstream[j] * cn;
          dstate[j] = g * decay;
          drate[j] += g * kept * dt[j];
          ddt[j] += g * kept * rate[j];
          dinput[j] += g * bn;
          dbn += g * input[j];
          dcn += upstream[j] * (kept + input[j] * bn);
        }
        parts(row * size.states + n, 0, i % size.blocks) = dbn;
        parts(row * size.states + n, 1, i % size.blocks) = dcn;
      }
#pragma omp simd
      for (int64_t j = 0; j < width; ++j) {
        const float slope = 1 / (1 + Exp(-(shift[j] + delta(row, k + j))));
        const float by_delta = (ddt[j] + dinput[j] * x(row, k + j)) * slope;
        dx(row, k + j) = dinput[j] * dt[j];
        ddelta(row, k + j) = by_delta;
        dshift[j] += by_delta;
      }
    }
    for (int64_t j = 0; j < width; ++j) dbiases(sequence, k + j) = dshift[j];
  });
  device.ForEach(db.size(), [=] TFOP_HOST_DEVICE(int64_t i) {
    db[i] = Sum(parts, 2 * i * size.blocks, size.blocks, 1);
    dc[i] = Sum(parts, (2 * i + 1) * size.blocks, size.blocks, 1);
  });
  device.ForEach(size.channels, [=] TFOP_HOST_DEVICE(int64_t k) {
    dbias[k] = Sum(dbiases, k, size.sequences, size.channels);
    for (int64_t n = 0; n < size.states; ++n) {
      da(k, n) = Sum(tables, a.size() + n * size.channels + k, size.sequences, 3 * a.size());
    }
  });
}
TFOP_DEVICE_KERNELS(SelectiveScanGrad, ScanGrad, tfop::BFloat16, float);
