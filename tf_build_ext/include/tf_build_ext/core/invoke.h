// Calling a user's kernel or shape function with arguments of its own types.
#pragma once

#include <type_traits>
#include <utility>

#include "tf_build_ext/device.h"

TFOP_BEGIN_DETAIL

template <class T>
using Plain = std::remove_cv_t<std::remove_reference_t<T>>;

// The extra item is there because an array cannot be empty.
template <class... Types>
inline constexpr Parameter kParameters[] = {Convert<Plain<Types>>::kParameter..., {}};

template <class T>
constexpr bool kIsByValue =
    !std::is_lvalue_reference_v<T> || std::is_const_v<std::remove_reference_t<T>>;

// Returns the argument for a parameter, if the function's first `arguments` are tensors.
template <class T>
Plain<T> ArgumentFor(ShapeContext& context, int position, int arguments) {
  const Source source = {context, context.NameFor(position, arguments)};
  return Convert<Plain<T>>::From(source, context.ValuesFor(position, arguments));
}

template <class DeviceType, class Positions, class... Types>
struct KernelInvoker;

template <class DeviceType, int... kPositions, class... Types>
struct KernelInvoker<DeviceType, std::integer_sequence<int, kPositions...>, Types...> {
  static void Invoke(void (*pointer)(), Call& call) {
    DeviceType device(call);
#if TFOP_HAS_CUDA
    // An error that is still recorded was left by an earlier call that threw.
    if constexpr (std::is_same_v<DeviceType, Gpu>) cudaGetLastError();
#endif
    reinterpret_cast<void (*)(DeviceType&, Types...)>(pointer)(
        device, ArgumentFor<Types>(call, kPositions, call.op.arguments.size)...);
#if TFOP_HAS_CUDA
    if constexpr (std::is_same_v<DeviceType, Gpu>) Gpu::Check(cudaGetLastError());
#endif
  }
};

template <class Result, class First, class... Types>
Kernel DescribeKernel(const char* op, const char* source, Result (*function)(First, Types...)) {
  constexpr bool kOnGpu = std::is_same_v<First, Gpu&>;
  constexpr bool kHasDevice = kOnGpu || std::is_same_v<First, Cpu&>;
  constexpr bool kKnownTypes = (kIsParameter<Plain<Types>> && ...);
  constexpr bool kByValue = (kIsByValue<Types> && ...);
  static_assert(kHasDevice, "A kernel's first parameter must be tfop::Cpu& or tfop::Gpu&.");
  static_assert(!kOnGpu || TFOP_HAS_CUDA,
                "A kernel that takes tfop::Gpu& needs CUDA. Put it in a .cu file, or under "
                "#if GOOGLE_CUDA.");
  static_assert(std::is_void_v<Result>,
                "A kernel must return void. To fail, call tfop::Require or throw tfop::Error.");
  static_assert(kKnownTypes,
                "After the device, a kernel takes tfop::In<T> for each input, tfop::Out<T> for "
                "each output, and for each attr an integer, float, bool, std::string_view, "
                "tfop::Shape or tfop::TensorAttr<T>. A list is a std::vector of those.");
  static_assert(kByValue,
                "Take a kernel's tensors and attrs by value or by const reference. A tfop::Out "
                "is a view, so a copy of it writes to the output.");
  Kernel kernel = {op, source, kOnGpu, {}, {}, {}};
  if constexpr (kHasDevice && kKnownTypes && kByValue && std::is_void_v<Result>) {
    using Positions = std::make_integer_sequence<int, sizeof...(Types)>;
    kernel.function = {reinterpret_cast<void (*)()>(function),
                       KernelInvoker<Plain<First>, Positions, Types...>::Invoke,
                       {kParameters<Types...>, sizeof...(Types)}};
  }
  return kernel;
}

// A lambda or a noexcept function is converted to a plain pointer, and anything else is refused.
template <class T, class = void>
constexpr bool kConvertsToPointer = false;
template <class T>
constexpr bool
    kConvertsToPointer<T, std::void_t<decltype(&T::operator()), decltype(+std::declval<T>())>> =
        true;
template <class Result, class... Types>
constexpr bool kConvertsToPointer<Result (*)(Types...) noexcept> = true;

template <class Result, class... Types>
auto WithoutNoexcept(Result (*function)(Types...)) {
  return function;
}

template <class Other>
Kernel DescribeKernel(const char* op, const char* source, Other other) {
  static_assert(kConvertsToPointer<Other>,
                "A kernel must be a function whose first parameter is tfop::Cpu& or tfop::Gpu&, "
                "or such a lambda with no captures and no auto.");
  if constexpr (kConvertsToPointer<Other>) {
    return DescribeKernel(op, source, WithoutNoexcept(+other));
  } else {
    return {};
  }
}

template <class Result, class Positions, class... Types>
struct ShapeInvoker;

template <class Result, int... kPositions, class... Types>
struct ShapeInvoker<Result, std::integer_sequence<int, kPositions...>, Types...> {
  static void Invoke(void (*pointer)(), ShapeContext& context) {
    const Result result = reinterpret_cast<Result (*)(Types...)>(pointer)(
        ArgumentFor<Types>(context, kPositions, context.op.inputs)...);
    const Span<TensorOrAttr> outputs = context.CurrentOutput();
    if constexpr (std::is_same_v<Result, Shape>) {
      for (TensorOrAttr& output : outputs) context.SetShape(output, result);
    } else {
      Require(result.size() == static_cast<size_t>(outputs.size), "A shape function returned ",
              result.size(), " shapes for a list of ", outputs.size, " outputs.");
      for (int i = 0; i < outputs.size; ++i) {
        context.SetShape(outputs[i], result[static_cast<size_t>(i)]);
      }
    }
  }
};

template <class T>
constexpr bool IsShapeOrShapes() {
  if constexpr (kIsVector<T>) return std::is_same_v<typename T::value_type, Shape>;
  return std::is_same_v<T, Shape>;
}

template <class Result, class... Types>
Function<ShapeContext> DescribeShapeFunction(Result (*function)(Types...)) {
  constexpr bool kKnownTypes = ((kIsParameter<Plain<Types>> && kIsByValue<Types>) && ...);
  static_assert(IsShapeOrShapes<Result>(),
                "A shape function must return a tfop::Shape, or for a list a std::vector of them.");
  static_assert(kKnownTypes,
                "A shape function takes a tfop::Shape for each input, and then the attrs as a "
                "kernel does, all by value or by const reference.");
  if constexpr (kKnownTypes && IsShapeOrShapes<Result>()) {
    using Positions = std::make_integer_sequence<int, sizeof...(Types)>;
    return {reinterpret_cast<void (*)()>(function),
            ShapeInvoker<Result, Positions, Types...>::Invoke,
            {kParameters<Types...>, sizeof...(Types)}};
  } else {
    return {};
  }
}

template <class Other>
Function<ShapeContext> DescribeShapeFunction(Other other) {
  static_assert(kConvertsToPointer<Other>,
                "A shape function must be a function, or a lambda with no captures and no auto.");
  if constexpr (kConvertsToPointer<Other>) {
    return DescribeShapeFunction(WithoutNoexcept(+other));
  } else {
    return {};
  }
}

TFOP_END_DETAIL
