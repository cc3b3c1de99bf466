/* What a library on <tf_build_ext/op.h> exports for plain tensors. This header is also C.
   docs/reference/c-interface.md has the formats of the JSON, and an example. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* This has the layout and the numbers of DLPack's DLTensor. */
typedef struct {
  void* data;
  struct {
    int32_t device_type; /* 1 for the CPU, and 2 for CUDA */
    int32_t device_id;
  } device;
  int32_t ndim;
  struct {
    uint8_t code, bits;
    uint16_t lanes;
  } dtype;
  int64_t* shape;
  int64_t* strides; /* null, or those of row-major order */
  uint64_t byte_offset;
} TfopTensor;

/* How a test wants each parallel loop to run, whatever its size and cost. */
typedef struct {
  int32_t ranges; /* the most that it is cut into */
  int32_t order;  /* 0 for forward, 1 for backward, and 2 for two ranges at the same moment */
} TfopLoops;

typedef struct TfopCall {
  const char* op;
  const char* attrs; /* a JSON object, or null */
  const TfopTensor* inputs;
  int32_t input_count;

  /* Gets the dtype and shape of each output, with its index, or of a temporary on a GPU, with -1.
     For tfop_run it returns the memory, aligned to 64 bytes, or null if there is none. */
  void* (*allocate)(const struct TfopCall* call, int32_t output, const TfopTensor* tensor);
  void* context; /* for the caller's own use */

  int32_t
      on_gpu; /* Then all tensors are the current GPU's, and the work is queued on the stream. */
  void* stream;
  int32_t threads; /* the most that a loop may use, or 0 for one for each processor */

  char* error; /* After a failure, this has the message. */
  size_t error_size;

  /* This is null, except in a test. Then `allocate` also gives the temporaries on the host. */
  const TfopLoops* loops;

  /* If this is not null, tfop_run writes to these, and does not ask `allocate` for outputs. */
  const TfopTensor* outputs;
} TfopCall;

/* The types of tfop_describe, and of tfop_infer and tfop_run. The first returns JSON, which lasts
   until that thread's next call. The others return 0, or a tfop::Code. */
typedef const char* TfopDescribe(void);
typedef int32_t TfopRun(const TfopCall* call);
