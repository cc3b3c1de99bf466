// What keeps this project's many ops short.
#pragma once

#include <tf_build_ext/op.h>

#include <cmath>

using tfop::Cpu, tfop::In, tfop::Out;
using Floats = In<float>;
using Result = Out<float>;

inline void Vector(tfop::OpBuilder& op) { op.Input("x: float[n]").Output("y: float[n]"); }
inline void Total(tfop::OpBuilder& op) { op.Input("x: float[n]").Output("y: float[]"); }

// Defines an elementwise op of one type and its gradient op, from expressions in x and dy.
#define ELEMENTWISE(Name, T, value, gradient)                                         \
  TFOP(Name).Input("x: " #T "[...]").Output("y: " #T "[...]").Gradient(#Name "Grad"); \
  TFOP_KERNEL(Name, [](Cpu&, In<T> xs, Out<T> y) {                                    \
    for (int64_t i = 0; i < y.size(); ++i) {                                          \
      const T x = xs[i];                                                              \
      y[i] = value;                                                                   \
    }                                                                                 \
  });                                                                                 \
  TFOP_KERNEL(Name##Grad, [](Cpu&, In<T> xs, In<T> dys, Out<T> dx) {                  \
    for (int64_t i = 0; i < dx.size(); ++i) {                                         \
      [[maybe_unused]] const T x = xs[i], dy = dys[i];                                \
      dx[i] = gradient;                                                               \
    }                                                                                 \
  });                                                                                 \
  TFOP(Name##Grad).Input("x: " #T "[...]").Input("dy: " #T "[...]").Output("dx: " #T "[...]")

// Defines the gradient op of such a gradient op, from the first two derivatives.
#define SECOND_ORDER(Name, first, second)                                                          \
  TFOP(Name)                                                                                       \
      .Input("x: double[...]")                                                                     \
      .Input("dy: double[...]")                                                                    \
      .Input("grad_dx: double[...]")                                                               \
      .Output("grad_x: double[...]")                                                               \
      .Output("grad_dy: double[...]");                                                             \
  TFOP_KERNEL(Name, [](Cpu&, In<double> xs, In<double> dy, In<double> grad_dx, Out<double> grad_x, \
                       Out<double> grad_dy) {                                                      \
    for (int64_t i = 0; i < xs.size(); ++i) {                                                      \
      const double x = xs[i];                                                                      \
      grad_x[i] = (second) * dy[i] * grad_dx[i];                                                   \
      grad_dy[i] = (first) * grad_dx[i];                                                           \
    }                                                                                              \
  })
