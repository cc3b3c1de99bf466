#include <tf_build_ext/op.h>

using tfop::Cpu, tfop::In, tfop::Out;

TFOP(Times).Input("a: float[n]").Input("b: float[n]").Output("y: float[n]").Gradient("TimesGrad");
TFOP_KERNEL(Times, [](Cpu&, In<float> a, In<float> b, Out<float> y) {
  for (int64_t i = 0; i < y.size(); ++i) y[i] = a[i] * b[i];
});

TFOP(TimesGrad)
    .Input("a: float[n]")
    .Input("b: float[n]")
    .Input("dy: float[n]")
    .Output("da: float[n]")
    .Output("db: float[n]");
TFOP_KERNEL(TimesGrad,
            [](Cpu&, In<float> a, In<float> b, In<float> dy, Out<float> da, Out<float> db) {
              for (int64_t i = 0; i < dy.size(); ++i) da[i] = b[i] * dy[i], db[i] = a[i] * dy[i];
            });
