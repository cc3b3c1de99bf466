// Every C++ symbol and layout of TensorFlow's that the header uses. TensorFlow exports these, and
// promises none. A mangled name fixes a function's parameters, and whoever uses a layout checks it
// first. Each function is null if this TensorFlow lacks it, and then only its feature is lost.
#pragma once

#include <cstdint>
#include <cstdio>

#include "c_api.h"
#include "tf_build_ext/core/definition.h"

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

// absl::Status is returned in memory too.
struct ReturnedStatus {
  TFOP_INLINE ~ReturnedStatus() {}
  TFOP_COLD void ThrowIfFailed(tf::Status* unfailed) const {
    std::memcpy(unfailed, &bits, sizeof bits);
    detail::ThrowIfFailed(unfailed);
  }
  uintptr_t bits;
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
    Find(dim_size, "_ZNK10tensorflow15TensorShapeBaseINS_11TensorShapeEE8dim_sizeEi");
#endif
  }

  const CpuDevice* (*cpu_device)(const void* context);
  const GpuDevice* (*gpu_device)(const void* context);
  CUstream_st* const* (*stream)(const void* stream_interface);
  void* const* stream_vtable;
  const void* (*input)(const void* context, int index);
  void* (*data)(const void* tensor);
  int64_t (*dim_size)(const void* tensor_or_shape, int axis);
};

inline ForKernels for_kernels;

// Only 2.20 and 2.21 lack the C API's functions for variables, so these names and offsets are
// theirs.
struct ForVariables {
  struct Locks {
    TFOP_COLD ~Locks() { Get().unlock(this); }
    char **variables, **variables_end;  // each a tensorflow::Var
    void* rest[3];
  };
  struct VectorOfInts {
    const int *begin, *end, *capacity;
  };
  using Prepare = ReturnedStatus(tf::OpKernelContext*, void* tensor, bool copies_on_read);
  static constexpr int kCopiesOnReadOffset = 25, kTensorOffset = 40;

  TFOP_COLD static const ForVariables& Get() {
    static const ForVariables functions;
    return functions;
  }

  TFOP_COLD ForVariables() {
    Find(unlock, "_ZN10tensorflow23VariableInputLockHolderD2Ev");
    Find(lock,
         "_ZN10tensorflow36MaybeLockVariableInputMutexesInOrderIN5Eigen16ThreadPoolDeviceEfEENS_"
         "23VariableInputLockHolderEPNS_15OpKernelContextEbbRKSt6vectorIiSaIiEE");
  }

  // Returns the function that gives a variable a buffer of its own, or null.
  TFOP_COLD static Prepare* FindPrepare(DType dtype, bool on_gpu) {
    // These are indexed by DType.
    const char* const kTypes[kDTypeCount] = {"",
                                             "f",
                                             "d",
                                             "i",
                                             "h",
                                             "s",
                                             "a",
                                             "",
                                             "St7complexIfE",
                                             "l",
                                             "b",
                                             "",
                                             "",
                                             "",
                                             "NS1_8bfloat16E",
                                             "",
                                             "",
                                             "t",
                                             "St7complexIdE",
                                             "NS1_4halfE",
                                             "",
                                             "",
                                             "j",
                                             "m",
                                             "",
                                             ""};
    Prepare* found = nullptr;
    for (const char* absl : {"20250127", "20250814"}) {
      const std::string name =
          Concat({"_ZN10tensorflow23PrepareToUpdateVariableIN5Eigen",
                  on_gpu ? "9GpuDeviceE" : "16ThreadPoolDeviceE", kTypes[int(dtype)],
                  "EEN4absl12lts_", absl, "6StatusEPNS_15OpKernelContextEPNS_6TensorEb"});
      if (Find(found, name.c_str())) break;
    }
    return found;
  }

  Locks (*lock)(tf::OpKernelContext*, bool is_exclusive, bool is_sparse,
                const VectorOfInts& inputs);
  void (*unlock)(Locks*);
};

struct ForXlaVariables {
  // The start of XlaOpKernelContext, which is all that these methods of it use.
  struct Context {
    tf::OpKernelContext* context;
  };

  TFOP_COLD bool Load() {
    return for_kernels.input && for_kernels.data && for_kernels.dim_size &&
           Find(read,
                "_ZN10tensorflow18XlaOpKernelContext17ReadVariableInputEiNS_8DataTypeEPNS_"
                "11TensorShapeEPN3xla5XlaOpE") &&
           Find(assign,
                "_ZN10tensorflow18XlaOpKernelContext14AssignVariableEiNS_8DataTypeEN3xla5XlaOpE") &&
           Find(free_sizes, "_ZN10tensorflow14TensorShapeRep19DestructorOutOfLineEv");
  }

  ReturnedStatus (*read)(Context*, int input, DType, CompactShape*, XlaOp*);
  ReturnedStatus (*assign)(Context*, int input, DType, XlaOp);
  void (*free_sizes)(CompactShape*);  // if its representation is 2
};

// Reads the shape of a tensorflow::Tensor or TensorShape, in any representation.
TFOP_COLD inline void ReadShape(const CompactShape& shape, TensorOrAttr& tensor, Arena& arena) {
  int64_t* dims = arena.Uninitialized<int64_t>(tensor.rank = shape.rank);
  for (int axis = 0; axis < tensor.rank; ++axis) dims[axis] = for_kernels.dim_size(&shape, axis);
  tensor.dims = dims;
  tensor.size = shape.size;
}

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
