// Compares what <tf_build_ext/op.h> assumes with the headers of the TensorFlow that builds this.
#define EIGEN_USE_THREADS
#define EIGEN_USE_GPU
#undef TFOP_SEPARATE_RUNTIME  // The runtime's declarations are what is compared.
#include <tf_build_ext/op.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"
#include "tensorflow/c/tf_tstring.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/resource_var.h"
#include "tensorflow/core/public/version.h"
#if __has_include("xla/ffi/api/c_api.h")
#include "xla/ffi/api/c_api.h"
#endif

namespace ours = tfop::detail;
namespace tf = ours::tf;

// Maps a type of the C API to the one that the header declares in its place.
template <class T>
struct Mapped {
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <class T>
using Ours = typename Mapped<T>::Type;
template <class T>
struct Mapped<T*> {
  using Type = Ours<T>*;
};
template <class T>
struct Mapped<const T> {
  using Type = const Ours<T>;
};
template <class Result, class... Parameters>
struct Mapped<Result(Parameters...)> {
  using Type = Ours<Result>(Ours<Parameters>...);
};
#define MAP(name)            \
  template <>                \
  struct Mapped<TF_##name> { \
    using Type = tf::name;   \
  }
MAP(Status);
MAP(Tensor);
MAP(Buffer);
MAP(AllocatorAttributes);
MAP(OpDefinitionBuilder);
MAP(ShapeInferenceContext);
MAP(ShapeHandle);
MAP(DimensionHandle);
MAP(KernelBuilder);
MAP(OpKernelConstruction);
MAP(OpKernelContext);
MAP(Graph);
MAP(ImportGraphDefOptions);
MAP(Operation);

#define SAME_FUNCTION(name, signature) \
  static_assert(std::is_same_v<Ours<decltype(&TF_##name)>, decltype(tf::Api::name)>, #name);
TFOP_C_API(SAME_FUNCTION)
#define SAME_GRAPH_FUNCTION(name, signature) \
  static_assert(std::is_same_v<Ours<decltype(&TF_##name)>, decltype(tf::GraphApi::name)>, #name);
TFOP_GRAPH_API(SAME_GRAPH_FUNCTION)

#define SAME_OFFSET(our_type, our_member, type, member) \
  static_assert(offsetof(our_type, our_member) == offsetof(type, member))
SAME_OFFSET(tf::Buffer, data, TF_Buffer, data);
SAME_OFFSET(tf::Buffer, length, TF_Buffer, length);
SAME_OFFSET(tf::AllocatorAttributes, on_host, TF_AllocatorAttributes, on_host);
SAME_OFFSET(ours::unpromised::CpuDevice, pool, Eigen::ThreadPoolDevice, pool_);
SAME_OFFSET(ours::unpromised::CpuDevice, threads, Eigen::ThreadPoolDevice, num_threads_);
SAME_OFFSET(ours::unpromised::GpuDevice, stream_interface, Eigen::GpuDevice, stream_);
static_assert(TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE == sizeof(size_t) + 1);
static_assert(sizeof(tfop::String) == sizeof(TF_TString));
static_assert(int(tfop::Code::kInvalidArgument) == TF_INVALID_ARGUMENT &&
              int(tfop::Code::kResourceExhausted) == TF_RESOURCE_EXHAUSTED &&
              int(tfop::Code::kUnimplemented) == TF_UNIMPLEMENTED &&
              int(tfop::Code::kInternal) == TF_INTERNAL);

#if TF_MINOR_VERSION == 20 || TF_MINOR_VERSION == 21
static_assert(offsetof(tensorflow::Var, tensor_) == ours::unpromised::ForVariables::kTensorOffset);
static_assert(offsetof(tensorflow::Var, copy_on_read_mode) ==
              ours::unpromised::ForVariables::kCopiesOnReadOffset);
#endif

#if XLA_FFI_API_MINOR >= 1
namespace ffi = ours::ffi;
SAME_OFFSET(ffi::Version, major_version, XLA_FFI_Api_Version, major_version);
SAME_OFFSET(ffi::Version, minor_version, XLA_FFI_Api_Version, minor_version);
SAME_OFFSET(ffi::Buffer, dtype, XLA_FFI_Buffer, dtype);
SAME_OFFSET(ffi::Buffer, data, XLA_FFI_Buffer, data);
SAME_OFFSET(ffi::Buffer, rank, XLA_FFI_Buffer, rank);
SAME_OFFSET(ffi::Buffer, dims, XLA_FFI_Buffer, dims);
SAME_OFFSET(ffi::Buffers, size, XLA_FFI_Args, size);
SAME_OFFSET(ffi::Buffers, items, XLA_FFI_Args, args);
SAME_OFFSET(ffi::Buffers, items, XLA_FFI_Rets, rets);
SAME_OFFSET(ffi::Attrs, size, XLA_FFI_Attrs, size);
SAME_OFFSET(ffi::Attrs, names, XLA_FFI_Attrs, names);
SAME_OFFSET(ffi::Attrs, types, XLA_FFI_Attrs, types);
SAME_OFFSET(ffi::Attrs, values, XLA_FFI_Attrs, attrs);
SAME_OFFSET(ffi::CallFrame, api, XLA_FFI_CallFrame, api);
SAME_OFFSET(ffi::CallFrame, context, XLA_FFI_CallFrame, ctx);
SAME_OFFSET(ffi::CallFrame, inputs, XLA_FFI_CallFrame, args);
SAME_OFFSET(ffi::CallFrame, outputs, XLA_FFI_CallFrame, rets);
SAME_OFFSET(ffi::CallFrame, attrs, XLA_FFI_CallFrame, attrs);
SAME_OFFSET(ffi::NewError, message, XLA_FFI_Error_Create_Args, message);
SAME_OFFSET(ffi::NewError, code, XLA_FFI_Error_Create_Args, errc);
#if XLA_FFI_API_MINOR < 4
SAME_OFFSET(ffi::Api, get_message, XLA_FFI_Api, XLA_FFI_Error_GetMessage);
SAME_OFFSET(ffi::GetMessage, message, XLA_FFI_Error_GetMessage_Args, message);
#else
SAME_OFFSET(ffi::Api, get_message, XLA_FFI_Api, XLA_FFI_Error_GetDetails);
SAME_OFFSET(ffi::GetMessage, message, XLA_FFI_Error_GetDetails_Args, message);
static_assert(sizeof(ffi::GetMessage) >= sizeof(XLA_FFI_Error_GetDetails_Args));
#endif
SAME_OFFSET(ffi::DeleteError, error, XLA_FFI_Error_Destroy_Args, error);
SAME_OFFSET(ffi::Register, name, XLA_FFI_Handler_Register_Args, name);
SAME_OFFSET(ffi::Register, platform, XLA_FFI_Handler_Register_Args, platform);
SAME_OFFSET(ffi::Register, execute, XLA_FFI_Handler_Register_Args, bundle.execute);
SAME_OFFSET(ffi::GetStream, stream, XLA_FFI_Stream_Get_Args, stream);
SAME_OFFSET(ffi::Allocate, alignment, XLA_FFI_DeviceMemory_Allocate_Args, alignment);
SAME_OFFSET(ffi::Allocate, data, XLA_FFI_DeviceMemory_Allocate_Args, data);
SAME_OFFSET(ffi::Free, data, XLA_FFI_DeviceMemory_Free_Args, data);
SAME_OFFSET(ffi::Schedule, task, XLA_FFI_ThreadPool_Schedule_Args, task);
SAME_OFFSET(ffi::Schedule, data, XLA_FFI_ThreadPool_Schedule_Args, data);
SAME_OFFSET(ffi::Metadata, version, XLA_FFI_Metadata, api_version);
SAME_OFFSET(ffi::Metadata, traits, XLA_FFI_Metadata, traits);
SAME_OFFSET(ffi::Extension, metadata, XLA_FFI_Metadata_Extension, metadata);
SAME_OFFSET(ffi::Api, version, XLA_FFI_Api, api_version);
SAME_OFFSET(ffi::Api, new_error, XLA_FFI_Api, XLA_FFI_Error_Create);
SAME_OFFSET(ffi::Api, delete_error, XLA_FFI_Api, XLA_FFI_Error_Destroy);
SAME_OFFSET(ffi::Api, register_handler, XLA_FFI_Api, XLA_FFI_Handler_Register);
SAME_OFFSET(ffi::Api, get_stream, XLA_FFI_Api, XLA_FFI_Stream_Get);
SAME_OFFSET(ffi::Api, allocate, XLA_FFI_Api, XLA_FFI_DeviceMemory_Allocate);
SAME_OFFSET(ffi::Api, release, XLA_FFI_Api, XLA_FFI_DeviceMemory_Free);
SAME_OFFSET(ffi::Api, schedule, XLA_FFI_Api, XLA_FFI_ThreadPool_Schedule);
#if TF_MINOR_VERSION > 18
SAME_OFFSET(ffi::Api, count_threads, XLA_FFI_Api, XLA_FFI_ThreadPool_NumThreads);
SAME_OFFSET(ffi::CountThreads, count, XLA_FFI_ThreadPool_NumThreads_Args, num_threads);
#endif
static_assert(sizeof(ffi::Register) >= sizeof(XLA_FFI_Handler_Register_Args));
static_assert(ffi::kStringAttr == XLA_FFI_AttrType_STRING &&
              ffi::kMetadataExtension == XLA_FFI_Extension_Metadata);
#endif

// In the Itanium ABI, a pointer to a virtual function starts with its offset in the vtable. On x86
// the lowest bit is set too.
template <class Member>
size_t SlotOf(Member member) {
  size_t offset;
  std::memcpy(&offset, &member, sizeof offset);
  return offset / sizeof(void*);
}

REGISTER_OP("CheckAssumptions")
    .Input("x: T")
    .Output("is_compact: bool")
    .Output("reaches_pool: bool")
    .Attr("T: type");

struct CheckAssumptions : tensorflow::OpKernel {
  using OpKernel::OpKernel;

  void Compute(tensorflow::OpKernelContext* context) override {
    CHECK_EQ(SlotOf(&Eigen::StreamInterface::stream), size_t{2});
    CHECK_EQ(SlotOf(&Eigen::ThreadPoolInterface::Schedule), size_t{0});
    const ours::ThreadPool pool = ours::FindThreadPool(context);
    context->set_output(1,
                        tensorflow::Tensor(pool.handle == context->eigen_cpu_device().getPool()));
    CHECK_EQ(pool.threads, context->eigen_cpu_device().numThreads());

    for (int i = 1; i < ours::kDTypeCount; ++i) {
      const auto dtype = static_cast<tensorflow::DataType>(i);
      CHECK_EQ(tensorflow::DataTypeString(dtype), ours::kDTypes[i].name);
      if (tensorflow::DataTypeSize(dtype) == 0) continue;
      CHECK_EQ(tensorflow::DataTypeSize(dtype), ours::kDTypes[i].bytes);
    }

    const tensorflow::Tensor& x = context->input(0);
    ours::TensorOrAttr input = {nullptr, 0, nullptr, 0, static_cast<tfop::DType>(x.dtype()), {}};
    ours::Arena arena;
    const bool is_compact = ours::ReadSmallInput(context, 0, input, arena);
    if (is_compact) {
      CHECK(input.data == x.data() && input.size == x.NumElements() && input.rank == x.dims());
      for (int axis = 0; axis < input.rank; ++axis) CHECK_EQ(input.dims[axis], x.dim_size(axis));
    }
    context->set_output(0, tensorflow::Tensor(is_compact));
  }
};
REGISTER_KERNEL_BUILDER(Name("CheckAssumptions").Device("CPU"), CheckAssumptions);

// A portable op in the same source, and so in the same extension.
TFOP(Seven).Output("y: int32[]");
TFOP_KERNEL(Seven, [](tfop::Cpu&, tfop::Out<int32_t> y) { y[0] = 7; });
