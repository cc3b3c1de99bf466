// The part of XLA's foreign function interface that the headers use: version 0.1 to 0.4 of
// xla/ffi/api/c_api.h. The tests compare these declarations with each release's own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tf_build_ext/dtype.h"
#include "tf_build_ext/error.h"

TFOP_BEGIN_DETAIL
namespace ffi {

constexpr int kOldestMinor = 1, kLatestMinor = 4;
constexpr int kMetadataExtension = 1, kStringAttr = 4;
constexpr size_t kMaxAlignment = 16;  // XLA refuses a request for more.

struct Api;
struct Context;
struct Error;
struct Extension;

// Each structure starts with its own size and a list of extensions.
#define TFOP_FFI_STRUCT(name, ...)     \
  struct name {                        \
    size_t struct_size = sizeof(name); \
    Extension* extension = nullptr;    \
    __VA_ARGS__;                       \
  }

struct Text {
  const char* data;
  size_t size;
};

// clang-format off
TFOP_FFI_STRUCT(Version, int major_version, minor_version);
TFOP_FFI_STRUCT(Buffer, int dtype; void* data; int64_t rank; const int64_t* dims);
TFOP_FFI_STRUCT(Buffers, int64_t size; const int* types; Buffer* const* items);
TFOP_FFI_STRUCT(Attrs, int64_t size; const int* types; Text* const* names; void* const* values);
TFOP_FFI_STRUCT(CallFrame, const Api* api; Context* context; int stage; Buffers inputs, outputs;
                Attrs attrs);

using Handler = Error* (*)(CallFrame*);

TFOP_FFI_STRUCT(NewError, const char* message; int code);
TFOP_FFI_STRUCT(GetMessage, Error* error; const char* message; int code);  // 0.4 sets the code
TFOP_FFI_STRUCT(DeleteError, Error* error);
// Zeros follow `execute`, because 0.4 has put another handler between it and the traits.
TFOP_FFI_STRUCT(Register, Text name, platform; Handler other_stages[3], execute; void* zeros[2]);
TFOP_FFI_STRUCT(GetStream, Context* context; void* stream);
TFOP_FFI_STRUCT(Allocate, Context* context; size_t size, alignment; void* data);
TFOP_FFI_STRUCT(Free, Context* context; size_t size; void* data);
TFOP_FFI_STRUCT(Schedule, Context* context; void (*task)(void*); void* data);
TFOP_FFI_STRUCT(CountThreads, Context* context; int64_t* count);
// clang-format on
#undef TFOP_FFI_STRUCT

struct Metadata {
  size_t struct_size;
  Version version;
  uint32_t traits;
};

struct Extension {
  size_t struct_size;
  int type;
  Extension* next;
  Metadata* metadata;  // only if the type is kMetadataExtension
};

struct Api {
  size_t struct_size;
  Extension* extension;
  Version version;
  void* internal;
  Error* (*new_error)(NewError*);
  void (*get_message)(GetMessage*);
  void (*delete_error)(DeleteError*);
  Error* (*register_handler)(Register*);
  Error* (*get_stream)(GetStream*);
  void* types_and_state[4];
  Error* (*allocate)(Allocate*);
  Error* (*release)(Free*);
  Error* (*schedule)(Schedule*);
  Error* (*count_threads)(CountThreads*);  // XLA of late 2024 has another function here

  TFOP_COLD bool Succeeded(Error* error) const {
    DeleteError arguments = {};
    arguments.error = error;
    if (error) delete_error(&arguments);
    return !error;
  }

  // Fails the op with XLA's own message after ours, unless there is no error.
  TFOP_COLD void Require(Error* error, Code code, Pieces failure) const {
    if (!error) return;
    GetMessage arguments = {};
    arguments.error = error;
    get_message(&arguments);
    const std::string message = Concat({Concat(failure), ": ", arguments.message});
    Succeeded(error);
    Fail(code, {message});
  }
};

struct ElementType {
  int code;          // XLA_FFI_DataType, or 0 if XLA has no such type
  const char* name;  // in StableHLO
};

// Indexed by DType. XLA holds a quantized type as a plain integer.
inline constexpr ElementType kElementTypes[kDTypeCount] = {{},
                                                           {11, "f32"},
                                                           {12, "f64"},
                                                           {4, "i32"},
                                                           {6, "ui8"},
                                                           {3, "i16"},
                                                           {2, "i8"},
                                                           {},
                                                           {15, "complex<f32>"},
                                                           {5, "i64"},
                                                           {1, "i1"},
                                                           {2, "i8"},
                                                           {6, "ui8"},
                                                           {4, "i32"},
                                                           {16, "bf16"},
                                                           {3, "i16"},
                                                           {7, "ui16"},
                                                           {7, "ui16"},
                                                           {18, "complex<f64>"},
                                                           {10, "f16"},
                                                           {},
                                                           {},
                                                           {8, "ui32"},
                                                           {9, "ui64"},
                                                           {19, "f8E5M2"},
                                                           {20, "f8E4M3FN"}};

TFOP_INLINE inline ElementType TypeOf(DType dtype) {
  return kElementTypes[static_cast<int>(dtype)];
}

TFOP_COLD inline DType DTypeOf(int code) {
  for (int i = 1; i < kDTypeCount; ++i) {
    if (kElementTypes[i].code == code && kDTypes[i].name[0] != 'q') return DType(i);
  }
  return DType::kAny;
}

}  // namespace ffi
TFOP_END_DETAIL
