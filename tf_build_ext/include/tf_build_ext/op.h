// Ops that compile in a second, and whose library depends on no release of their runtime.
//
//   TFOP(Scale)
//       .Input("x: T[...]")
//       .Output("y: T[...]")
//       .Attr("T: {float, double}")
//       .Attr("by: float");
//
//   template <class Device, class T>
//   void Scale(Device& device, tfop::In<T> x, tfop::Out<T> y, float by) {
//     device.ForEach(x.size(), [=] TFOP_HOST_DEVICE(int64_t i) { y[i] = x[i] * by; });
//   }
//
//   TFOP_DEVICE_KERNELS(Scale, Scale, float, double);
//
// Include only this header. docs/reference/op-header.md describes what it offers.
#pragma once

#include "builders.h"
#include "device.h"
#include "dtype.h"
#include "error.h"
#include "functions.h"
#include "half.h"
#include "random.h"
#include "shape.h"
#include "tensor.h"
#include "vectorize.h"

#if !defined(TFOP_SEPARATE_RUNTIME)
#include "runtimes/all.h"
#endif

#define TFOP_JOIN_EXPANDED(a, b) a##b
#define TFOP_JOIN(a, b) TFOP_JOIN_EXPANDED(a, b)
#define TFOP_REGISTER                                                                      \
  [[maybe_unused]] static const ::tfop::detail::Registration TFOP_JOIN(tfop_registration_, \
                                                                       __COUNTER__) =

// Defines an op. The methods of tfop::OpBuilder follow it.
#define TFOP(name)                                                       \
  TFOP_REGISTER ::tfop::OpBuilder(#name, [](void* first, void* second) { \
    ::tfop::detail::TheRegistry().named_callback(#name, first, second);  \
  })

// Registers a function as a kernel of an op that any source of the extension defines. Its
// parameters are the device, the inputs, the outputs and the attrs that are not types.
#define TFOP_KERNEL(op, ...)                 \
  TFOP_REGISTER ::tfop::KernelBuilder().Add( \
      ::tfop::detail::DescribeKernel(#op, #__VA_ARGS__, __VA_ARGS__))

// Registers a function template for each of a list of types. For a template with several
// parameters, give a tfop::Types<...> for each, and every combination is registered.
#define TFOP_KERNELS(op, function, ...)                  \
  TFOP_REGISTER ::tfop::detail::KernelsFor<__VA_ARGS__>( \
      #op, #function, [](auto... tags) { return &function<typename decltype(tags)::Type...>; })

#if defined(__CUDACC__)
#define TFOP_DEVICES ::tfop::Types<::tfop::Cpu, ::tfop::Gpu>
#else
#define TFOP_DEVICES ::tfop::Types<::tfop::Cpu>
#endif

// The same for a template whose first parameter is the device: Cpu, and under nvcc Gpu too.
#define TFOP_DEVICE_KERNELS(op, function, ...)                                                  \
  TFOP_REGISTER ::tfop::detail::KernelsFor<__VA_ARGS__>(                                        \
      #op, #function, [](auto... tags) { return &function<typename decltype(tags)::Type...>; }, \
      TFOP_DEVICES())
