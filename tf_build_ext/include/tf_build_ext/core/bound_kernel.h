// A node with the kernel for its types, and the state that the kernel keeps between calls.
#pragma once

#include <atomic>

#include "cuda_driver.h"
#include "match.h"
#include "node.h"
#include "states.h"

TFOP_BEGIN_DETAIL

// Returns null if the op has no kernel for the node's types.
TFOP_COLD inline const Kernel* FindKernel(const Node& node, bool on_gpu) {
  for (const Kernel* kernel = node.op.kernels; kernel; kernel = kernel->next) {
    bool fits = kernel->on_gpu == on_gpu;
    for (int i = 0; i < node.op.attrs.size; ++i) {
      if (kernel->types[i] == DType::kAny) continue;
      for (const TensorOrAttr& value : node.attrs[i]) fits &= value.dtype == kernel->types[i];
    }
    if (fits) return kernel;
  }
  return nullptr;
}

struct BoundKernel {
  // On a GPU, an op that has no kernel for it runs on the host.
  TFOP_COLD BoundKernel(const Op& op, const EncodedAttrs& attrs, bool on_gpu) : node(op, attrs) {
    kernel = on_gpu ? FindKernel(node, /*on_gpu=*/true) : nullptr;
    for (const TensorOrAttr& tensor : node.tensors) {
      if (InfoOf(tensor.dtype).bytes && !(kernel && tensor.dtype == DType::kString)) continue;
      Fail(Code::kUnimplemented, {NameOf(op, tensor), " has the dtype ", InfoOf(tensor.dtype).name,
                                  ", which this kernel cannot take."});
    }
    if (!kernel) kernel = FindKernel(node, /*on_gpu=*/false);
    if (!kernel)
      Fail(Code::kNotFound, {op.name, " has no ", on_gpu ? "" : "CPU ", "kernel for its types."});
  }

  // Prefetch the node, because in a large graph it is rarely in the cache.
  void Prefetch() const {
#if defined(__GNUC__) || defined(__clang__)
    for (int line = 0; line < 7; ++line) {
      __builtin_prefetch(reinterpret_cast<const char*>(this) + 64 * line);
    }
#endif
  }

  const Kernel* kernel;
  Node node;
  std::atomic<bool> uses_stream{false};
  States states;
};

// This is for runtimes that keep nothing of ours between calls. Calls with equal attrs share one
// BoundKernel on each stream. A GPU's number alone would not do, because its logical devices run at
// the same time, each on a stream of its own.
class SharedKernel {
 public:
  TFOP_COLD SharedKernel(const Op& op, std::string_view json, Span<const DType> inputs, bool on_gpu,
                         CUstream_st* stream) {
    struct Place {
      const Op* op;
      CUstream_st* stream;
      int64_t gpu;  // A stream's address may be used again, on another GPU.
    };
    const Place place = {&op, stream, on_gpu ? CudaDriver::Get().CurrentGpu() : kNone};
    // The JSON comes first, so that a NUL ends it.
    std::string key = Concat({json, '\0'});
    key.append(reinterpret_cast<const char*>(&place), sizeof place);
    for (const DType dtype : inputs) key += static_cast<char>(dtype);

    static Table* const table = new Table;
    Entry*& first = table->buckets[std::hash<std::string>()(key) % kBuckets];
    const Locked locked(table->monitor);
    Entry** link = &first;
    while (*link && (*link)->key != key) link = &(*link)->next;
    if ((entry_ = *link)) {
      *link = entry_->next;
    } else {
      entry_ = new Entry{key, BoundKernel(op, {ReadJsonAttrs, key, inputs}, on_gpu), {0}, nullptr};
      DropLeastRecent(first);
    }
    entry_->next = first;
    first = entry_;
    ++entry_->users;
  }
  SharedKernel(const SharedKernel&) = delete;
  ~SharedKernel() { --entry_->users; }

  BoundKernel& operator*() const { return entry_->bound; }

 private:
  // A caller may give an attr a new value in each call, so the table is bounded.
  static constexpr int kBuckets = 251, kBucketSize = 8;

  struct Entry {
    std::string key;
    BoundKernel bound;
    std::atomic<int> users;
    Entry* next;
  };

  struct Table {
    Monitor monitor;
    Entry* buckets[kBuckets] = {};  // each in the order of use, with the latest first
  };

  // A stateful op's entry stays, because making it again would lose its state. So does a GPU
  // kernel's state, which queued work may still be using.
  TFOP_COLD static void DropLeastRecent(Entry*& first) {
    int count = 0;
    for (Entry** link = &first; Entry* entry = *link;) {
      const BoundKernel& bound = entry->bound;
      const bool stays = entry->users || bound.node.op.stateful ||
                         (bound.kernel->on_gpu && !bound.states.IsEmpty());
      if (stays || ++count < kBucketSize) {
        link = &entry->next;
      } else {
        *link = entry->next;
        delete entry;
      }
    }
  }

  Entry* entry_;
};

TFOP_END_DETAIL
