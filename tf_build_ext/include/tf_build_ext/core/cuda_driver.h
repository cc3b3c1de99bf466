// The calls of CUDA that the header itself makes. They use the driver that the runtime has
// loaded, so that a library which was built without CUDA can make them too.
#pragma once

#include <cstddef>

#include "symbols.h"
#include "tf_build_ext/error.h"

struct CUctx_st;
struct CUevent_st;
struct CUstream_st;

TFOP_BEGIN_DETAIL

struct CudaDriver {
  template <class... Arguments>
  struct Function {
    TFOP_COLD void operator()(Arguments... arguments) const {
      if (!address) Fail(Code::kInternal, {"The CUDA driver is not loaded, or lacks ", name, "."});
      const int status = Try(arguments...);
      if (status) Fail(Code::kInternal, {name, " failed with the CUDA error ", status, "."});
    }

    // Returns CUDA's status, which is 0 for success.
    TFOP_INLINE int Try(Arguments... arguments) const {
      return address ? reinterpret_cast<int (*)(Arguments...)>(address)(arguments...) : -1;
    }

    const char* name;
    void* address = FindSymbolIn("libcuda.so.1", name);
  };

  static constexpr unsigned kEventWithoutTiming = 2;
  static constexpr int kNotReady = 600;

  TFOP_COLD static const CudaDriver& Get() {
    static const CudaDriver driver;
    return driver;
  }

  // A thread has no context until it needs one, as PyTorch's threads for gradients show. CUDA's
  // runtime would then use the first GPU's.
  TFOP_COLD int CurrentGpu() const {
    int gpu = 0;
    if (get_device.Try(&gpu) == 0) return gpu;
    CUctx_st* context = nullptr;
    retain_context(&context, 0);
    set_context(context);
    return 0;
  }

  using Copy = Function<void* /*to*/, const void* /*from*/, size_t, CUstream_st*>;
  Copy copy_to_host = {"cuMemcpyDtoHAsync_v2"};
  Copy copy_to_gpu = {"cuMemcpyHtoDAsync_v2"};
  Copy copy_within_gpu = {"cuMemcpyDtoDAsync_v2"};
  Function<CUstream_st*> wait = {"cuStreamSynchronize"};
  Function<int*> get_device = {"cuCtxGetDevice"};
  Function<CUctx_st**, int> retain_context = {"cuDevicePrimaryCtxRetain"};
  Function<CUctx_st*> set_context = {"cuCtxSetCurrent"};
  Function<CUevent_st**, unsigned> new_event = {"cuEventCreate"};
  Function<CUevent_st*, CUstream_st*> record_event = {"cuEventRecord"};
  Function<CUevent_st*> query_event = {"cuEventQuery"};
  Function<CUevent_st*> delete_event = {"cuEventDestroy_v2"};
};

TFOP_END_DETAIL
