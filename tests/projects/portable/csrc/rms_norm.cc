#include <tf_build_ext/op.h>

#include <cmath>

TFOP(RmsNorm)
    .Input("x: T[..., d]")
    .Input("gain: T[d]")
    .Output("y: T[..., d]")
    .Attr("T: {float, double}")
    .Attr("epsilon: float = 1e-6")
    .Batched()
    .Gradient("RmsNormGrad")
    .Doc("Scales each row to a root mean square of one.");

template <class T>
void RmsNormCpu(tfop::Cpu& cpu, tfop::In<T> x, tfop::In<T> gain, tfop::Out<T> y, float epsilon) {
  tfop::Require(epsilon >= 0, "epsilon must not be negative, got ", epsilon);
  const int64_t d = gain.size();
  if (d == 0) return;
  cpu.ParallelFor(x.size() / d, /*cost_per_item=*/d, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      T sum = 0;
      for (int64_t i = row * d; i < (row + 1) * d; ++i) sum += x[i] * x[i];
      const T scale = 1 / std::sqrt(sum / d + epsilon);
      for (int64_t i = 0; i < d; ++i) y[row * d + i] = x[row * d + i] * scale * gain[i];
    }
  });
}

TFOP_KERNEL(RmsNorm, RmsNormCpu<float>);
TFOP_KERNEL(RmsNorm, RmsNormCpu<double>);
