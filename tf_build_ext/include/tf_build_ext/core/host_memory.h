// A call's tensors in the host's memory, where the runtime's own would not be safe.
//
// A runtime may pin some host tensors in a graph and none in an eager call, and CUDA copies pinned
// memory later than it does ordinary memory. So a GPU kernel gets ordinary memory in every mode,
// and that is freed only when the work that the kernel has queued is done.
#pragma once

#include <cstring>
#include <new>

#include "cuda_driver.h"
#include "shape_context.h"
#include "threads.h"

TFOP_BEGIN_DETAIL

constexpr size_t kTensorAlignment = 64;

class HostMemory {
 public:
  TFOP_INLINE HostMemory() {}
  HostMemory(const HostMemory&) = delete;
  TFOP_INLINE ~HostMemory() {
    if (blocks_) Release();
  }

  TFOP_COLD void* Allocate(const TensorOrAttr& tensor) {
    const size_t bytes = ByteSize(tensor);
    void* memory = ::operator new(sizeof(Block) + bytes, kAligned, std::nothrow);
    if (!memory) {
      Fail(Code::kResourceExhausted, {"OOM when allocating a tensor of the shape ",
                                      ShapeText(tensor.dims, tensor.rank), " on the host."});
    }
    const bool has_strings = tensor.dtype == DType::kString;
    blocks_ = new (memory) Block{blocks_, has_strings ? tensor.size : 0, nullptr, nullptr};
    if (has_strings) std::memset(static_cast<void*>(blocks_ + 1), 0, bytes);
    bytes_ += bytes;
    return blocks_ + 1;
  }

  // The stream whose queued work may be using the memory.
  CUstream_st* stream = nullptr;

 private:
  static constexpr std::align_val_t kAligned{kTensorAlignment};
  // Only a later call frees what is kept. So for more than this, a call waits for the stream.
  static constexpr size_t kMaxKeptBytes = 1 << 20;

  // A tensor's bytes follow it.
  struct alignas(kTensorAlignment) Block {
    Block* next;
    int64_t strings;
    // The first block of a call that has returned has these, to stand in the queue below.
    CUevent_st* done;
    Block* next_call;
  };

  struct Queue {
    Monitor monitor;
    Block *first = nullptr, *last = nullptr;
  };

  TFOP_COLD void Release() {
    if (stream && (bytes_ > kMaxKeptBytes || !Keep())) {
      CudaDriver::Get().wait.Try(stream);  // After a failure, no work runs any more.
      stream = nullptr;
    }
    if (!stream) Free(blocks_);
  }

  // Queues the blocks behind an event, and frees those of earlier calls whose events have passed.
  TFOP_COLD bool Keep() {
    const CudaDriver& driver = CudaDriver::Get();
    if (driver.new_event.Try(&blocks_->done, CudaDriver::kEventWithoutTiming)) return false;
    if (driver.record_event.Try(blocks_->done, stream)) return false;
    static Queue* const queue = new Queue;
    const Locked locked(queue->monitor);
    while (queue->first && driver.query_event.Try(queue->first->done) != CudaDriver::kNotReady) {
      Block* finished = queue->first;
      queue->first = finished->next_call;
      Free(finished);
    }
    (queue->first ? queue->last->next_call : queue->first) = blocks_;
    queue->last = blocks_;
    return true;
  }

  TFOP_COLD static void Free(Block* block) {
    const auto release = string_api.release;
    if (block->done) CudaDriver::Get().delete_event.Try(block->done);
    for (Block* next; block; block = next) {
      next = block->next;
      String* strings = reinterpret_cast<String*>(block + 1);
      for (int64_t i = 0; release && i < block->strings; ++i) release(strings + i);
      ::operator delete(block, kAligned);
    }
  }

  Block* blocks_ = nullptr;
  size_t bytes_ = 0;
};

TFOP_END_DETAIL
