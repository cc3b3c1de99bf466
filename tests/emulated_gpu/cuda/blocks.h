// Running the threads of one block. Where they wait for each other, each is a fiber.
#pragma once

#include <ucontext.h>

#include <memory>

#include "kernel.h"
#include "memory.h"

namespace emulator {

// There is one of these, because the streams have one thread.
class BlockRunner {
 public:
  static BlockRunner& Get() {
    static BlockRunner& runner = *new BlockRunner;
    return runner;
  }

  // The caller has set the block's position, sizes, memory and variables.
  void Run(const char* name, const Kernel& kernel, char* const* arguments, Block& block) {
    name_ = name, kernel_ = &kernel, arguments_ = arguments;
    block.shared = shared_, block.outside = Outside, block.fail = Fault, block.yield = Yield;
    const u32 width = block.ntid[0], height = block.ntid[1];
    count_ = width * height * block.ntid[2];
    for (u32 i = 0; i < count_; ++i) {
      Thread& thread = threads_[i] = {};
      thread.block = &block, thread.lane = i % kWarpSize, thread.warp = values_ + i - thread.lane;
      thread.tid[0] = i % width, thread.tid[1] = i / width % height;
      thread.tid[2] = i / width / height;
      if (kernel.waits) MakeFiber(i);
    }
    do {
      // The last runs first, which exposes a kernel that is right only as a loop.
      for (current_ = count_; current_-- > 0;) {
        if (threads_[current_].state != Thread::kReady) continue;
        kernel.waits ? void(swapcontext(&scheduler_, &fibers_[current_])) : RunThread();
      }
    } while (kernel.waits && (ReleaseWarps() || ReleaseBarrier()));
  }

 private:
  static constexpr size_t kStackBytes = 256 << 10;

  static void Fault(const char* what) { Fail("the kernel ", Get().name_, " ", what); }

  static char* Outside(u64 address) {
    if (memory.DeviceOf(address) != Memory::kHost) Fault("uses the memory of another GPU");
    if (memory.IsPageable(address)) Fault("uses a host pointer");
    return memory.Bytes(address);
  }

  static void Yield(Thread&) { swapcontext(&Get().fibers_[Get().current_], &Get().scheduler_); }

  static void RunThread() {
    BlockRunner& runner = Get();
    Thread& thread = runner.threads_[runner.current_];
    runner.kernel_->run(thread, runner.arguments_);
    thread.state = Thread::kDone;
  }

  void MakeFiber(u32 index) {
    ucontext_t& fiber = fibers_[index];
    getcontext(&fiber);
    fiber.uc_stack = {&stacks_[index * kStackBytes], 0, kStackBytes};
    fiber.uc_link = &scheduler_;
    makecontext(&fiber, RunThread, 0);
  }

  // Lanes go on once all the members that they have named are there too, or have returned.
  bool ReleaseWarps() {
    bool released = false;
    for (u32 i = 0; i < count_; ++i) {
      if (threads_[i].state != Thread::kAtWarp) continue;
      const u32 first = i - threads_[i].lane, lanes = std::min(kWarpSize, count_ - first);
      const u64 members = threads_[i].members;
      u32 there = 0, running = 0;
      for (u32 lane = 0; lane < lanes; ++lane) {
        const Thread& other = threads_[first + lane];
        there |= u32{other.state == Thread::kAtWarp && other.members == members} << lane;
        running |= u32{other.state != Thread::kDone} << lane;
      }
      if (members & running & ~there) continue;
      for (u32 lane = 0; lane < lanes; ++lane) {
        if (there >> lane & 1) Release(first + lane, there);
      }
      released = true;
    }
    return released;
  }

  bool ReleaseBarrier() {
    u32 waiting = 0, sum = 0;
    for (u32 i = 0; i < count_; ++i) {
      if (threads_[i].state == Thread::kAtWarp) Fault("waits for a lane that never comes");
      if (threads_[i].state == Thread::kAtBarrier) ++waiting, sum += threads_[i].value;
    }
    for (u32 i = 0; i < count_; ++i) {
      if (threads_[i].state == Thread::kAtBarrier) Release(i, sum);
    }
    return waiting > 0;
  }

  void Release(u32 index, u32 answer) {
    Thread& thread = threads_[index];
    thread.state = Thread::kReady, thread.answer = answer;
    values_[index] = thread.value;
  }

  const char* name_;
  const Kernel* kernel_;
  char* const* arguments_;
  u32 count_, current_;
  Thread threads_[kMaxThreads];
  u64 values_[kMaxThreads];
  ucontext_t scheduler_, fibers_[kMaxThreads];
  const std::unique_ptr<char[]> stacks_{new char[kMaxThreads * kStackBytes]};
  alignas(1024) char shared_[kMaxSharedBytes];
};

}  // namespace emulator
