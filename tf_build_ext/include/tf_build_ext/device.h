// A kernel's first parameter: Cpu or Gpu.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "core/convert.h"
#include "core/for_each.h"
#include "core/loops.h"
#include "core/state_key.h"

// tf-build-ext defines GOOGLE_CUDA for each source of a CUDA build.
#if defined(__CUDACC__) || (defined(GOOGLE_CUDA) && GOOGLE_CUDA)
#define TFOP_HAS_CUDA 1
#include <cuda_runtime_api.h>
#else
#define TFOP_HAS_CUDA 0
#endif

TFOP_BEGIN_DETAIL

template <class T>
inline char type_key;  // It is not const, so that no linker merges two of them.

template <class Object, class Key>
struct StateOf final : State {
  template <class... Arguments>
  explicit StateOf(const Key& given, Arguments&&... arguments)
      : key(given), object(static_cast<Arguments&&>(arguments)...) {}

  static bool HasKey(const State& state, const void* wanted) {
    return static_cast<const StateOf&>(state).key == *static_cast<const Key*>(wanted);
  }

  const Key key;
  Object object;
};

TFOP_END_DETAIL
TFOP_BEGIN_NAMESPACE

// What both devices offer. The threads of a ParallelFor may use it too.
class Device {
 public:
  explicit Device(detail::Call& call) : call_(call) {}
  Device(const Device&) = delete;

  // Returns uninitialized memory of the device's, which is freed when the kernel returns. On a GPU,
  // work that is queued on the stream by then may go on using it.
  template <class T>
  Tensor<T> Temp(const Shape& shape) {
    return NewTemp<T>(shape, /*on_host=*/false);
  }

  // The same in the host's memory.
  template <class T>
  Tensor<T> HostTemp(const Shape& shape) {
    return NewTemp<T>(shape, /*on_host=*/true);
  }

  // Like Temp, for `count` items of any plain type, such as a struct.
  template <class T>
  T* Scratch(int64_t count) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= 64,
                  "Scratch<T> runs no constructors, so T must be trivially copyable, and aligned "
                  "to at most 64 bytes.");
    return reinterpret_cast<T*>(Temp<uint8_t>({count, int64_t{sizeof(T)}}).data());
  }

  // Returns this kernel's object of type T for these arguments, which the first such call makes
  // from them. It belongs to the op's node, which eager calls with equal attrs share. Calls that
  // ask for a T that is not const run one at a time, from here until they return.
  template <class T, class... Arguments>
  T& State(Arguments&&... arguments) {
    using Key = detail::StateKey<decltype(detail::KeyOf(arguments))...>;
    using Kept = detail::StateOf<std::remove_const_t<T>, Key>;
    const Key key{detail::KeyOf(arguments)...};
    const detail::WantedState wanted = {&detail::type_key<Kept>, std::is_const_v<T>, &key,
                                        Kept::HasKey};
    detail::State* state = call_.FindState(wanted);
    if (!state) {
      state = new Kept(key, static_cast<Arguments&&>(arguments)...);
      state->type = wanted.type, state->is_const = wanted.is_const;
      state->has_arguments = sizeof...(Arguments) > 0;
      state->is_replaceable = state->has_arguments && (wanted.is_const || !call_.op.stateful);
      state = call_.AddState(wanted, state);
    }
    return static_cast<Kept*>(state)->object;
  }

  // Returns any attr by its name. That is how to read a type attr: Attr<tfop::DType>("T").
  template <class T>
  T Attr(std::string_view name) const {
    static_assert(detail::kIsParameter<T>, "Attr<T> needs a type that a kernel's attr may have.");
    constexpr detail::Parameter kWanted = detail::Convert<T>::kParameter;
    for (int i = 0; i < call_.op.attrs.size; ++i) {
      const detail::AttrDef& attr = call_.op.attrs[i];
      if (attr.name == name && detail::FitsAttr(kWanted, attr.kind, attr.list)) {
        return detail::Convert<T>::From({call_, name}, call_.node.attrs[i]);
      }
    }
    throw Error(Code::kInternal, call_.op.name, " has no attr ", name, " of the requested type.");
  }

 protected:
  detail::Call& call_;

 private:
  template <class T>
  Tensor<T> NewTemp(const Shape& shape, bool on_host) {
    static_assert(!std::is_void_v<T>, "A temporary needs a type. For bytes, use uint8_t.");
    return Tensor<T>(call_.AllocateTemporary(kDTypeOf<T>, shape, on_host));
  }
};

class Cpu : public Device {
 public:
  using Device::Device;

  // Calls body(begin, end) on ranges that cover 0 to count, on the runtime's threads, and
  // waits for them. cost_per_item is a rough number of cycles: a cheap loop stays on this thread.
  // If a call throws, the ranges that have not started are dropped, and this throws too.
  template <class Body>
  void ParallelFor(int64_t count, double cost_per_item, Body body) {
    constexpr bool kFits = std::is_invocable_v<const Body&, int64_t, int64_t>;
    static_assert(kFits,
                  "The body of a ParallelFor must take (int64_t begin, int64_t end). It cannot be "
                  "a mutable lambda, because several threads call it.");
    if constexpr (kFits) {
      const auto run = [](void* function, int64_t begin, int64_t end) {
        (*static_cast<const Body*>(function))(begin, end);
      };
      detail::RunLoop(call_, count, cost_per_item, {run, &body});
    }
  }

  // Calls body(i) for each i from 0 to count, in any order, on threads and with vector
  // instructions.
  template <class Body>
  void ForEach(int64_t count, Body body) {
    constexpr bool kFits = std::is_invocable_v<const Body&, int64_t>;
    static_assert(kFits,
                  "The body of a ForEach must take an int64_t. It cannot be a mutable lambda.");
    if constexpr (kFits) {
      detail::RunLoopOfUnknownCost(call_, count, {detail::BestRangeFunction<Body>(), &body});
    }
  }

  // The most threads that run a ParallelFor at once.
  int threads() const { return call_.Threads().threads; }
};

class Gpu : public Device {
 public:
  using Device::Device;

  // The runtime's stream, a cudaStream_t. Queue all work on it. Wait for it only to read a result
  // on the host before the kernel returns.
  CUstream_st* stream() const { return call_.Stream(); }

  // Queues body(i) for each i from 0 to count. The body is copied to the GPU.
  template <class Body>
  void ForEach([[maybe_unused]] int64_t count, [[maybe_unused]] Body body) {
#if defined(__CUDACC__)
    constexpr int64_t kThreads = 128, kMostBlocks = 1 << 16;
    if (count <= 0) return;
    const int64_t blocks = (count - 1) / kThreads + 1;
    detail::ForEachKernel<<<unsigned(blocks < kMostBlocks ? blocks : kMostBlocks), kThreads, 0,
                            stream()>>>(count, body);
    Check(cudaGetLastError());  // Later work may index with what this one should have written.
#else
    static_assert(detail::kNever<Body>,
                  "Only nvcc can compile Gpu::ForEach. List this source in dual-sources.");
#endif
  }

#if TFOP_HAS_CUDA
  // Fails the op if a call of CUDA's runtime has. Launches are checked when the kernel returns.
  static void Check(cudaError_t status) {
    if (status == cudaSuccess) return;
    detail::Fail(status == cudaErrorMemoryAllocation ? Code::kResourceExhausted : Code::kInternal,
                 {"CUDA failed with ", cudaGetErrorName(status), ": ", cudaGetErrorString(status)});
  }
#endif
};

TFOP_END_NAMESPACE

// On the host, nvcc hides a __host__ __device__ lambda behind a pointer, which would cost a call
// for each element. In a function whose first parameter is the Cpu, this keeps the lambda itself.
#if defined(__CUDACC_EXTENDED_LAMBDA__) && defined(__NVCC__) && __CUDACC_VER_MAJOR__ <= 13
template <class Pointer, Pointer, unsigned>
struct __nv_dl_tag;
template <bool, bool, class, class...>
struct __nv_hdl_create_wrapper_t;

template <bool kIsMutable, bool kHasPointer, class Result, class... Parameters,
          Result (*kFunction)(tfop::Cpu&, Parameters...), unsigned kIndex, class... Captures>
struct __nv_hdl_create_wrapper_t<
    kIsMutable, kHasPointer, __nv_dl_tag<Result (*)(tfop::Cpu&, Parameters...), kFunction, kIndex>,
    Captures...> {
  template <class Lambda, class... Values>
  static Lambda __nv_hdl_create_wrapper(Lambda lambda, const Values&...) {
    return lambda;
  }
};
#endif
