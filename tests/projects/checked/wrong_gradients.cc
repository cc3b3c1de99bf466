// Each op's gradient has one mistake, which its name gives.
#include "common.h"

ELEMENTWISE(DropsTerm, float, x* std::sin(x), dy* std::sin(x));
ELEMENTWISE(IsSlightlyOff, double, std::tanh(x), 1.005 * dy / (std::cosh(x) * std::cosh(x)));
ELEMENTWISE(IgnoresUpstream, double, 3 * x, 3);
ELEMENTWISE(ForgetsClip, float, std::fmin(x, 6.0f), dy);
ELEMENTWISE(IsWrongInFloat, double, std::sin(static_cast<float>(x)), -dy* std::cos(x));
ELEMENTWISE(SkipsInGradient, float, x, dx[i] + dy);
ELEMENTWISE(CurvesWrongly, double, x * x * x, 3 * x * x * dy).Gradient("CurvesWronglyTwice");
SECOND_ORDER(CurvesWronglyTwice, 3 * x * x, 3 * x);

TFOP(IgnoresAttr)
    .Input("x: double[]")
    .Output("y: double[]")
    .Attr("by: float = 1")
    .Gradient("IgnoresAttrGrad");
TFOP_KERNEL(IgnoresAttr, [](Cpu&, In<double> x, Out<double> y, float by) { y[0] = by * x[0]; });
TFOP(IgnoresAttrGrad).Input("dy: double[]").Output("dx: double[]");
TFOP_KERNEL(IgnoresAttrGrad, [](Cpu&, In<double> dy, Out<double> dx) { dx[0] = dy[0]; });

// This one is wrong on purpose, as a straight-through estimator is.
ELEMENTWISE(RoundsStraight, float, std::round(x), dy);
