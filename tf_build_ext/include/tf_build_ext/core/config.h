// Namespaces and compiler attributes.
#pragma once

#if __cplusplus < 201703L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 201703L)
#error "<tf_build_ext/op.h> needs C++17 or later."
#endif

// Otherwise std::mutex crashes if the process has loaded an older msvcp140.dll.
#if defined(_MSC_VER) && !defined(_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
#define _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR
#endif

#if defined(_WIN32)
#define TFOP_HIDDEN
#define TFOP_VISIBLE
#define TFOP_EXPORT extern "C" __declspec(dllexport)
#else
#define TFOP_HIDDEN __attribute__((visibility("hidden")))
#define TFOP_VISIBLE __attribute__((visibility("default")))
#define TFOP_EXPORT extern "C" TFOP_VISIBLE
#endif

// Marks code that runs at load time or on an error. Optimizing it would double the compile time.
#if defined(__clang__)
#define TFOP_COLD __attribute__((cold, noinline, optnone))
#elif defined(__GNUC__)
#define TFOP_COLD __attribute__((cold, optimize("O0")))
#else
#define TFOP_COLD
#endif

#if defined(__GNUC__) || defined(__clang__)
#define TFOP_NOINLINE __attribute__((noinline))
// Marks a small function that cold code calls. Each separate copy would take milliseconds.
#define TFOP_INLINE __attribute__((always_inline))
#else
#define TFOP_NOINLINE __declspec(noinline)
#define TFOP_INLINE
#endif

// Marks a function that CUDA kernels may call too.
#if defined(__CUDACC__)
#define TFOP_HOST_DEVICE __host__ __device__
#else
#define TFOP_HOST_DEVICE
#endif

// Marks a function for one element. As a call, it would keep a loop from being vectorized.
#if defined(__GNUC__) || defined(__clang__)
#define TFOP_PER_ELEMENT TFOP_HOST_DEVICE inline __attribute__((always_inline))
#else
#define TFOP_PER_ELEMENT TFOP_HOST_DEVICE __forceinline
#endif

// Libraries built with different releases of these headers share a process. So `detail`, which has
// all the state, is hidden in each library. The public types cannot be, because g++ would warn
// about each user's struct that has one as a member. Raise v3 when their layout changes.
#define TFOP_BEGIN_NAMESPACE \
  namespace tfop {           \
  inline namespace v3 TFOP_VISIBLE {
#define TFOP_END_NAMESPACE \
  }                        \
  }
#define TFOP_BEGIN_DETAIL TFOP_BEGIN_NAMESPACE namespace detail TFOP_HIDDEN {
#define TFOP_END_DETAIL \
  }                     \
  TFOP_END_NAMESPACE

TFOP_BEGIN_DETAIL

// Delays a static_assert until its template is instantiated.
template <class...>
constexpr bool kNever = false;

TFOP_END_DETAIL
