// One call of a kernel. A subclass supplies what depends on the runtime: memory, threads and
// streams.
#pragma once

#include <atomic>

#include "cuda_driver.h"
#include "frame.h"
#include "parallel.h"
#include "states.h"

struct CUstream_st;

TFOP_BEGIN_DETAIL

// Returns null if the op has no kernel for the node's types.
TFOP_COLD inline const Kernel* FindKernel(const Node& node, bool on_gpu) {
  for (const Kernel* kernel = node.op.kernels; kernel; kernel = kernel->next) {
    bool fits = kernel->on_gpu == on_gpu;
    for (int i = 0; i < node.op.attrs.size; ++i) {
      if (kernel->types[i] == DType::kAny) continue;
      for (const Value& value : node.attrs[i]) fits &= value.dtype == kernel->types[i];
    }
    if (fits) return kernel;
  }
  return nullptr;
}

// A node with the kernel for its types, and the state that the kernel keeps between calls.
struct Instance {
  TFOP_COLD Instance(const Op& op, std::string_view node_def, bool on_gpu) : node(op, node_def) {
    for (const Value& tensor : node.tensors) {
      if (InfoOf(tensor.dtype).bytes && !(on_gpu && tensor.dtype == DType::kString)) continue;
      Fail(Code::kUnimplemented, {NameOf(op, tensor), " has the dtype ", InfoOf(tensor.dtype).name,
                                  ", which this kernel cannot take."});
    }
    if ((kernel = FindKernel(node, on_gpu)) != nullptr) return;
    Fail(Code::kNotFound, {op.name, " has no ", on_gpu ? "GPU" : "CPU", " kernel for its types."});
  }

  // In a large graph a node is rarely in the cache. Its misses then overlap, instead of adding up.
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

class Call : public Frame {
 public:
  explicit Call(Instance& instance) : Frame(instance.node), instance_(instance) {}

  // The subclass has filled in the inputs.
  void Run() {
    InferShapes(/*is_static=*/false);
    const Function<Call>& function = instance_.kernel->function;
    bool has_dynamic = false;
    for (Value& output : Outputs()) {
      if (function.parameters[output.place.argument].dynamic) {
        has_dynamic = true;
        output.size = kUnknown;
      } else {
        Allocate(output);
      }
    }
    function.invoke(function.pointer, *this);
    if (has_dynamic) RequireAllocated();
  }

  // These two may be called from the threads of a loop.
  void AllocateDynamic(Value& output, const Shape& shape) {
    const Locked locked(monitor_);
    if (output.size != kUnknown) {
      Fail(Code::kInternal, {"The kernel allocated ", NameOf(op, output), " twice."});
    }
    SetShape(output, shape);
    Allocate(output);
  }

  Value AllocateTemporary(DType dtype, const Shape& shape, bool on_host) {
    const Locked locked(monitor_);
    Value tensor = {nullptr, 0, CopyDims(shape), shape.rank(), dtype, {}};
    tensor.size = CountElements(tensor);
    tensor.data = NewTemporary(tensor, on_host);
    return tensor;
  }

  // These two return an object that stays until this call ends. The first returns null if there is
  // none yet.
  State* FindState(const WantedState& wanted) {
    uses_states_ = true;
    return Hold(instance_.states.Use(wanted, this));
  }

  TFOP_COLD State* AddState(const WantedState& wanted, State* made) {
    struct Unwanted {
      TFOP_INLINE ~Unwanted() { delete state; }
      State* state;
    } unwanted = {made};
    State* const state = Hold(instance_.states.AddAndUse(wanted, unwanted.state));
    // Work that an earlier call has queued may still be using the object that is dropped.
    if (unwanted.state && instance_.kernel->on_gpu) CudaDriver::Get().wait(Stream());
    return state;
  }

  virtual ThreadPool Threads() = 0;
  virtual CUstream_st* Stream() = 0;

 protected:
  ~Call() {
    if (uses_states_) ReleaseStates();
  }

  // These return the tensor's memory. `reusable` is an input whose buffer the output may take.
  virtual void* NewOutput(const Value& output, const Value* reusable) = 0;
  virtual void* NewTemporary(const Value& tensor, bool on_host) = 0;

 private:
  void Allocate(Value& output) {
    output.size = CountElements(output);
    const int input = instance_.kernel->reuses[output.place.argument];
    output.data = NewOutput(output, input == kNone ? nullptr : Tensors(input).data);
  }

  TFOP_COLD void RequireAllocated() const {
    for (const Value& output : Outputs()) {
      if (output.size != kUnknown) continue;
      Fail(Code::kInternal, {"The kernel returned without allocating ", NameOf(op, output), "."});
    }
  }

  State* Hold(State* state) {
    if (!state) return nullptr;
    const Locked locked(monitor_);
    for (const Held* held = held_; held; held = held->next) {
      if (held->state == state) return instance_.states.Release(*state), state;
    }
    held_ = new (arena.Allocate(sizeof(Held))) Held{state, held_};
    return state;
  }

  TFOP_COLD void ReleaseStates() {
    for (const Held* held = held_; held; held = held->next) instance_.states.Release(*held->state);
    instance_.states.EndCall(this);
  }

  struct Held {
    State* state;
    Held* next;
  };

  Instance& instance_;
  Monitor monitor_;
  std::atomic<bool> uses_states_{false};
  Held* held_ = nullptr;
};

TFOP_END_DETAIL
