// Every C++ symbol and layout of TensorFlow's that the header uses. TensorFlow exports these, and
// promises none. A mangled name fixes a function's parameters, and whoever uses a layout checks it
// first. Each function is null if this TensorFlow lacks it, and then only its feature is lost.
#pragma once

#include <cstdint>
#include <cstdio>

#include "c_api.h"
#include "tf_build_ext/dtype.h"

struct CUstream_st;

TFOP_BEGIN_DETAIL
namespace unpromised {

// The start of Eigen::ThreadPoolDevice. The pool's first virtual function is Schedule.
struct CpuDevice {
  void* const* const* pool;
  int threads;
};

// The start of Eigen::GpuDevice.
struct GpuDevice {
  void* const* const* stream_interface;
};

// The start of tensorflow::Tensor, if it has at most 6 axes and each size fits 16 bits.
struct CompactShape {
  uint16_t dims[6];
  uint8_t unused, dtype, rank, representation;
  int64_t size;
};

struct XlaOp {
  int64_t handle;
  void* builder;
};

// The start of tensorflow::XlaExpression.
struct XlaExpression {
  static constexpr int kIsXlaOp = 2;
  int kind;
  DType dtype;
  XlaOp op;
};

// With a destructor it is returned in memory, as std::unique_ptr is.
struct OwnedOpKernel {
  TFOP_COLD ~OwnedOpKernel() {
    // The vtable's second function is the deleting destructor.
    if (object) (*static_cast<void (***)(void*)>(object))[1](object);
  }
  void* object;
};

// These names also tell whether TensorFlow's C++ library is ours.
#if defined(_LIBCPP_VERSION)
inline constexpr const char* kEndOfSchedule = "8ScheduleENSt3__18functionIFvvEEE";
#else
inline constexpr const char* kEndOfSchedule = "8ScheduleESt8functionIFvvEE";
#endif

// A TF_OpKernelContext is an OpKernelContext.
struct ForKernels {
  TFOP_COLD void Load() {
#if defined(_WIN32)
    Find(cpu_device,
         "??$eigen_device@UThreadPoolDevice@Eigen@@@OpKernelContext@tensorflow@@"
         "QEBAAEBUThreadPoolDevice@Eigen@@XZ");
#else
    Find(cpu_device,
         "_ZNK10tensorflow15OpKernelContext12eigen_deviceIN5Eigen16ThreadPoolDeviceEEERKT_v");
    Find(gpu_device, "_ZNK10tensorflow15OpKernelContext12eigen_deviceIN5Eigen9GpuDeviceEEERKT_v");
    Find(stream, "_ZNK10tensorflow20EigenGpuStreamDevice6streamEv");
    Find(stream_vtable, "_ZTVN10tensorflow20EigenGpuStreamDeviceE");
    Find(input, "_ZNK10tensorflow15OpKernelContext5inputEi");
    Find(data, "_ZNK10tensorflow6Tensor4dataEv");
#endif
  }

  const CpuDevice* (*cpu_device)(const void* context);
  const GpuDevice* (*gpu_device)(const void* context);
  CUstream_st* const* (*stream)(const void* stream_interface);
  void* const* stream_vtable;
  const void* (*input)(const void* context, int index);
  void* (*data)(const void* tensor);
};

inline ForKernels for_kernels;

// A TF_Operation is a Node, and a TF_Status is an absl::Status.
struct ForXla {
  // Returns whether it has found all but the barrier, which only turns an abort into an error.
  TFOP_COLD bool Load() {
    Find(barrier, "_ZN3xla19OptimizationBarrierENS_5XlaOpE");
    return Find(ffi_api, "_ZN3xla3ffi12GetXlaFfiApiEv") &&
           Find(def_of, "_ZNK10tensorflow4Node3defEv") &&
           (Find(name_of, "_ZNK10tensorflow4Node4nameB5cxx11Ev") ||
            Find(name_of, "_ZNK10tensorflow4Node4nameEv")) &&
           Find(compute, "_ZN10tensorflow11XlaOpKernel7ComputeEPNS_15OpKernelContextE") &&
           FindCreateOpKernel();
  }

  // The name has absl's namespace, which is the date of that library's release.
  TFOP_COLD bool FindCreateOpKernel() {
    void* const library = FindLibrary(kTensorFlowFiles[0]);
    for (int date = 20230101; library && date < 20400000; ++date) {
      if (date % 10000 > 1231 || date % 100 > 31) continue;
      char name[160];
      std::snprintf(name, sizeof name,
                    "_ZN10tensorflow14CreateOpKernelEN3tsl10DeviceTypeEPNS_10DeviceBaseEPNS0_"
                    "9AllocatorERKNS_7NodeDefEiPN4absl12lts_%d6StatusE",
                    date);
      if (SymbolOf(library, name)) return Find(create, name);
    }
    return false;
  }

  const void* (*ffi_api)();
  const void* (*def_of)(const void* node);
  const void* (*name_of)(const void* node);
  OwnedOpKernel (*create)(const void* device_type, void* device, void* allocator,
                          const void* node_def, int graph_def_version, tf::Status*);
  void (*compute)(void* kernel, tf::OpKernelContext*);
  XlaOp (*barrier)(XlaOp);
};

}  // namespace unpromised
TFOP_END_DETAIL
