// zero_out is a classic op, which only TensorFlow can run. This op launches the same CUDA kernel.
#include "../zero_out/csrc/zero_out.h"

#include <tf_build_ext/op.h>

TFOP(ZeroOut).Input("x: T[n]").Output("y: T[n]").Attr("T: {int32, int64, float, double}");

template <class T>
void ZeroOut(tfop::Gpu& gpu, tfop::In<T> x, tfop::Out<T> y) {
  gpu.Check(zero_out::Launch(gpu.stream(), x.data(), y.data(), x.size()));
}
TFOP_KERNELS(ZeroOut, ZeroOut, int32_t, int64_t, float, double);
