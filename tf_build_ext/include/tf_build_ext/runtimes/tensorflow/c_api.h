// The part of TensorFlow's C API that the headers use, which every release from 2.15 on has.
//
// It is declared here, so a library is the same whichever TensorFlow builds it. The tests compare
// these declarations with each release's own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "tf_build_ext/core/report.h"
#include "tf_build_ext/core/symbols.h"
#include "tf_build_ext/error.h"

TFOP_BEGIN_DETAIL

#if defined(_WIN32)
inline constexpr const char* kTensorFlowFiles[] = {
    "_pywrap_tensorflow_common.dll", "_pywrap_tensorflow_internal.pyd", "tensorflow.dll"};
#elif defined(__APPLE__)
inline constexpr const char* kTensorFlowFiles[] = {"@rpath/libtensorflow_framework.2.dylib",
                                                   "@rpath/libtensorflow_cc.2.dylib"};
#else
inline constexpr const char* kTensorFlowFiles[] = {"libtensorflow_framework.so.2",
                                                   "libtensorflow_cc.so.2"};
#endif

// A library imports none of TensorFlow's functions, so it does not matter which of TensorFlow's
// files has one, and that differs between releases. This returns null if none that is loaded has
// it.
TFOP_COLD inline void* FindSymbol(const char* name) {
  for (const char* file : kTensorFlowFiles) {
    if (void* found = FindSymbolIn(file, name)) return found;
  }
#if defined(_WIN32)
  return nullptr;
#else
  return dlsym(RTLD_DEFAULT, name);  // a program may have TensorFlow linked in
#endif
}

template <class Function>
TFOP_INLINE inline bool Find(Function*& function, const char* name) {
  return (function = reinterpret_cast<Function*>(FindSymbol(name))) != nullptr;
}

namespace tf {

struct Status;
struct Tensor;
struct OpDefinitionBuilder;
struct ShapeInferenceContext;
struct ShapeHandle;
struct DimensionHandle;
struct KernelBuilder;
struct OpKernelConstruction;
struct OpKernelContext;

struct Buffer {
  const char* data;
  size_t length;
  void (*deallocate)(void*, size_t);
};

struct AllocatorAttributes {
  size_t struct_size;
  unsigned char on_host;
};

using ShapeFunction = void (*)(ShapeInferenceContext*, Status*);

// Each entry is a function's name without "TF_", and its type. An enum is passed as an int.
// clang-format off
#define TFOP_C_API(X)                                                                              \
  X(NewStatus, Status*())                                                                          \
  X(DeleteStatus, void(Status*))                                                                   \
  X(SetStatus, void(Status*, int, const char*))                                                    \
  X(GetCode, int(const Status*))                                                                   \
  X(Message, const char*(const Status*))                                                           \
  X(DeleteBuffer, void(Buffer*))                                                                   \
  X(DeleteTensor, void(Tensor*))                                                                   \
  X(NumDims, int(const Tensor*))                                                                   \
  X(Dim, int64_t(const Tensor*, int))                                                              \
  X(TensorType, int(const Tensor*))                                                                \
  X(TensorByteSize, size_t(const Tensor*))                                                         \
  X(TensorData, void*(const Tensor*))                                                              \
  X(NewOpDefinitionBuilder, OpDefinitionBuilder*(const char*))                                     \
  X(OpDefinitionBuilderAddAttr, void(OpDefinitionBuilder*, const char*))                           \
  X(OpDefinitionBuilderAddInput, void(OpDefinitionBuilder*, const char*))                          \
  X(OpDefinitionBuilderAddOutput, void(OpDefinitionBuilder*, const char*))                         \
  X(OpDefinitionBuilderSetIsStateful, void(OpDefinitionBuilder*, bool))                            \
  X(OpDefinitionBuilderSetShapeInferenceFunction, void(OpDefinitionBuilder*, ShapeFunction))       \
  X(RegisterOpDefinition, void(OpDefinitionBuilder*, Status*))                                     \
  X(NewShapeHandle, ShapeHandle*())                                                                \
  X(DeleteShapeHandle, void(ShapeHandle*))                                                         \
  X(NewDimensionHandle, DimensionHandle*())                                                        \
  X(DeleteDimensionHandle, void(DimensionHandle*))                                                 \
  X(DimensionHandleValue, int64_t(DimensionHandle*))                                               \
  X(ShapeInferenceContextGetInput, void(ShapeInferenceContext*, int, ShapeHandle*, Status*))       \
  X(ShapeInferenceContextSetOutput, void(ShapeInferenceContext*, int, ShapeHandle*, Status*))      \
  X(ShapeInferenceContextSetUnknownShape, void(ShapeInferenceContext*, Status*))                   \
  X(ShapeInferenceContextRank, int64_t(ShapeInferenceContext*, ShapeHandle*))                      \
  X(ShapeInferenceContextDim, void(ShapeInferenceContext*, ShapeHandle*, int64_t, DimensionHandle*)) \
  X(ShapeInferenceContextScalar, ShapeHandle*(ShapeInferenceContext*))                             \
  X(ShapeInferenceContextVectorFromSize, ShapeHandle*(ShapeInferenceContext*, size_t))             \
  X(ShapeInferenceContextConcatenateShapes,                                                        \
    void(ShapeInferenceContext*, ShapeHandle*, ShapeHandle*, ShapeHandle*, Status*))               \
  X(NewKernelBuilder, KernelBuilder*(const char*, const char*, void* (*)(OpKernelConstruction*),   \
                                     void (*)(void*, OpKernelContext*), void (*)(void*)))          \
  X(KernelBuilder_TypeConstraint, void(KernelBuilder*, const char*, int, Status*))                 \
  X(KernelBuilder_HostMemory, void(KernelBuilder*, const char*))                                   \
  X(RegisterKernelBuilder, void(const char*, KernelBuilder*, Status*))                             \
  X(OpKernelConstruction_GetNodeDef, Buffer*(OpKernelConstruction*, Status*))                      \
  X(OpKernelConstruction_Failure, void(OpKernelConstruction*, Status*))                            \
  X(OpKernelContext_Failure, void(OpKernelContext*, Status*))                                      \
  X(GetInput, void(OpKernelContext*, int, Tensor**, Status*))                                      \
  X(AllocateOutput, Tensor*(OpKernelContext*, int, int, const int64_t*, int, size_t, Status*))     \
  X(ForwardInputOrAllocateOutput,                                                                  \
    Tensor*(OpKernelContext*, const int*, int, int, const int64_t*, int, int*, Status*))           \
  X(AllocateTemp, Tensor*(OpKernelContext*, int, const int64_t*, int, AllocatorAttributes*, Status*))
// clang-format on

template <class Signature>
using Pointer = Signature*;

struct Api {
#define TFOP_DECLARE(name, signature) Pointer<signature> name;
  TFOP_C_API(TFOP_DECLARE)
#undef TFOP_DECLARE
};

inline Api api;

// Fills in `api`, unless a function is missing.
TFOP_COLD inline bool LoadApi() {
#define TFOP_NAME(name, signature) "TF_" #name,
  static const char* const kNames[] = {TFOP_C_API(TFOP_NAME)};
#undef TFOP_NAME
  void* found[sizeof kNames / sizeof *kNames];
  for (const char* const& name : kNames) {
    if ((found[&name - kNames] = FindSymbol(name)) == nullptr) return false;
  }
  static_assert(sizeof found == sizeof api);
  std::memcpy(&api, found, sizeof api);
  return true;
}

// Deletes an object of the C API at the end of a scope.
template <class T>
class Owned {
 public:
  TFOP_INLINE Owned(T* object, void (*destroy)(T*)) : object_(object), destroy_(destroy) {}
  Owned(const Owned&) = delete;
  TFOP_INLINE ~Owned() { destroy_(object_); }
  TFOP_INLINE operator T*() const { return object_; }

 private:
  T* const object_;
  void (*const destroy_)(T*);
};

}  // namespace tf

TFOP_COLD inline void ThrowIfFailed(tf::Status* status) {
  if (const int code = tf::api.GetCode(status)) Fail(Code(code), {tf::api.Message(status)});
}

TFOP_COLD inline tf::Status* WithCurrentFailure(tf::Status* status) {
  const Report report;
  tf::api.SetStatus(status, report.code, report.text);
  return status;
}

TFOP_END_DETAIL
