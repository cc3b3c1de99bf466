// One call of a kernel. A subclass supplies what depends on the runtime: memory, threads and
// streams.
#pragma once

#include <atomic>

#include "bound_kernel.h"
#include "host_memory.h"
#include "parallel.h"
#include "shape_context.h"

TFOP_BEGIN_DETAIL

class Call : public ShapeContext {
 public:
  // Where the runtime has the inputs and outputs.
  enum Placement { kOnCpu, kOnGpu, kAsGpuKernelWants };

  Call(BoundKernel& bound, Placement placement)
      : ShapeContext(bound.node), bound_(bound), placement_(placement) {}

  // The subclass has filled in the inputs.
  void Run() { placement_ == kOnCpu ? RunKernel() : RunOnHostCopies(); }

  // These two may be called from the threads of a loop.
  void AllocateDynamic(TensorOrAttr& output, const Shape& shape) {
    const Locked locked(monitor_);
    if (output.size != kUnknown) {
      Fail(Code::kInternal, {"The kernel allocated ", NameOf(op, output), " twice."});
    }
    SetShape(output, shape);
    Allocate(output);
  }

  TensorOrAttr AllocateTemporary(DType dtype, const Shape& shape, bool on_host) {
    const Locked locked(monitor_);
    TensorOrAttr tensor = {nullptr, 0, CopyDims(shape), shape.rank(), dtype, {}};
    tensor.size = CountElements(tensor);
    const bool is_own = placement_ != kOnCpu && (on_host || !bound_.kernel->on_gpu);
    tensor.data = is_own ? NewOnHost(tensor) : NewTemporary(tensor);
    return tensor;
  }

  // These two return an object that stays until this call ends. The first returns null if there is
  // none yet.
  State* FindState(const WantedState& wanted) {
    uses_states_ = true;
    return Hold(bound_.states.Use(wanted, this));
  }

  TFOP_COLD State* AddState(const WantedState& wanted, State* made) {
    struct Unwanted {
      TFOP_INLINE ~Unwanted() { delete state; }
      State* state;
    } unwanted = {made};
    State* const state = Hold(bound_.states.AddAndUse(wanted, unwanted.state));
    // Work that an earlier call has queued may still be using the object that is dropped.
    if (unwanted.state && bound_.kernel->on_gpu) CudaDriver::Get().wait(Stream());
    return state;
  }

  TFOP_COLD CUstream_st* Stream() {
    bound_.uses_stream = true;
    return host_memory.stream = FindStream();
  }

  virtual ThreadPool Threads() = 0;

  // In a test, this runs each parallel loop.
  virtual void ForceLoop(int64_t /*count*/, LoopBody) {}
  bool forces_loops = false;
  std::atomic<int> unknown_loops{0};  // how many short ones have come with no cost

 protected:
  ~Call() {
    if (uses_states_) ReleaseStates();
  }

  virtual CUstream_st* FindStream() = 0;
  // These return memory of the runtime's. `reusable` is an input whose buffer the output may take.
  virtual void* NewOutput(const TensorOrAttr& output, const TensorOrAttr* reusable) = 0;
  virtual void* NewTemporary(const TensorOrAttr& tensor) = 0;

  TFOP_COLD virtual void* NewOnHost(const TensorOrAttr& tensor) {
    return host_memory.Allocate(tensor);
  }

  HostMemory host_memory;

 private:
  void RunKernel() {
    InferShapes(/*is_static=*/false);
    const Function<Call>& function = bound_.kernel->function;
    bool has_dynamic = false;
    for (TensorOrAttr& output : Outputs()) {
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

  // The kernel works on copies of the tensors that it wants on the host, as host_memory.h explains.
  TFOP_COLD void RunOnHostCopies() {
    const CudaDriver& driver = CudaDriver::Get();
    if (bound_.uses_stream) Stream();  // The kernel may have kept it in its state.
    bool is_queued = false;
    void** const places = arena.Uninitialized<void*>(tensors.size);
    for (TensorOrAttr& input : Inputs()) {
      if (!IsCopied(input)) continue;
      places[&input - tensors.data] = input.data;
      void* const copy = NewOnHost(input);
      is_queued |= Copy(driver.copy_to_host, copy, input);
      input.data = copy;
    }
    if (is_queued) driver.wait(Stream());
    RunKernel();
    // The kernel's queued work may be writing its outputs.
    bool is_written = !host_memory.stream || !bound_.kernel->on_gpu;
    for (const TensorOrAttr& tensor : tensors) {
      const bool is_variable = IsVariable(tensor);
      if (!IsCopied(tensor) || !(is_variable || tensor.place.argument >= op.inputs)) continue;
      if (!is_written) driver.wait(Stream());
      is_written = true;
      Copy(driver.copy_to_gpu,
           is_variable ? places[&tensor - tensors.data] : NewOutput(tensor, nullptr), tensor);
    }
  }

  TFOP_COLD bool IsCopied(const TensorOrAttr& tensor) const {
    const Kernel& kernel = *bound_.kernel;
    return !kernel.on_gpu || kernel.function.parameters[tensor.place.argument].on_host;
  }

  // Returns whether the copy is only queued.
  TFOP_COLD bool Copy(const CudaDriver::Copy& with_gpu, void* to, const TensorOrAttr& from) {
    if (from.size == 0) return false;
    placement_ == kOnGpu ? with_gpu(to, from.data, ByteSize(from), Stream())
                         : void(std::memcpy(to, from.data, ByteSize(from)));
    return placement_ == kOnGpu;
  }

  void Allocate(TensorOrAttr& output) {
    output.size = CountElements(output);
    const int input = bound_.kernel->reuses[output.place.argument];
    output.data = placement_ != kOnCpu && IsCopied(output)
                      ? NewOnHost(output)
                      : NewOutput(output, input == kNone ? nullptr : Tensors(input).data);
  }

  TFOP_COLD void RequireAllocated() const {
    for (const TensorOrAttr& output : Outputs()) {
      if (output.size != kUnknown) continue;
      Fail(Code::kInternal, {"The kernel returned without allocating ", NameOf(op, output), "."});
    }
  }

  State* Hold(State* state) {
    if (!state) return nullptr;
    const Locked locked(monitor_);
    for (const Held* held = held_; held; held = held->next) {
      if (held->state == state) return bound_.states.Release(*state), state;
    }
    held_ = new (arena.Allocate(sizeof(Held))) Held{state, held_};
    return state;
  }

  TFOP_COLD void ReleaseStates() {
    for (const Held* held = held_; held; held = held->next) bound_.states.Release(*held->state);
    bound_.states.EndCall(this);
  }

  struct Held {
    State* state;
    Held* next;
  };

  BoundKernel& bound_;
  const Placement placement_;
  Monitor monitor_;
  std::atomic<bool> uses_states_{false};
  Held* held_ = nullptr;
};

// Returns why a kernel needs more of a runtime than plain buffers, or nothing.
TFOP_COLD inline std::string StringObstacle(const Op& op, const Kernel& kernel) {
  for (int i = 0; i < op.arguments.size; ++i) {
    if (op.arguments[i].dtype == DType::kString ||
        kernel.function.parameters[i].dtype == DType::kString) {
      return Concat({op.arguments[i].name, " holds strings"});
    }
  }
  return {};
}

TFOP_END_DETAIL
