// A loop that is shared between the calling thread and a pool.
//
// The caller takes ranges like any helper, and then waits only for ranges that are running. So the
// loop ends even if no helper ever starts, as when it is nested or the pool is busy.
#pragma once

#include <cstdint>
#include <exception>

#include "threads.h"

TFOP_BEGIN_DETAIL

class Loop;

struct ThreadPool {
  int threads;
  // Has another thread call loop->Help(), now or later. It returns false if that will not happen.
  bool (*schedule)(const ThreadPool&, Loop* loop);
  void* handle;
};

struct LoopBody {
  void (*run)(void* function, int64_t begin, int64_t end);
  void* function;
};

// It is on the heap and counts its users, because a helper may start after the caller has left.
class Loop {
 public:
  TFOP_COLD static void Run(const ThreadPool& pool, int64_t begin, int64_t end, int64_t step,
                            LoopBody body) {
    Loop* loop = new Loop(begin, end, step, body);
    const int64_t ranges = (end - begin - 1) / step + 1;
    for (int64_t helper = 1; helper < pool.threads && helper < ranges; ++helper) {
      loop->monitor_.Lock();
      ++loop->users_;
      loop->monitor_.Unlock();
      if (pool.schedule(pool, loop)) continue;
      loop->monitor_.Lock();
      loop->UnlockAndLeave();
    }
    loop->monitor_.Lock();
    loop->TakeRanges();
    while (loop->running_ > 0) loop->monitor_.Wait();
    const std::exception_ptr failure = loop->failure_;
    loop->failure_ = nullptr;
    loop->UnlockAndLeave();
    if (failure) std::rethrow_exception(failure);
  }

  TFOP_COLD void Help() {
    monitor_.Lock();
    TakeRanges();
    if (running_ == 0) monitor_.WakeAll();
    UnlockAndLeave();
  }

 private:
  TFOP_INLINE Loop(int64_t begin, int64_t end, int64_t step, LoopBody body)
      : end_(end), step_(step), body_(body), next_(begin) {}

  // The lock is held, apart from while the body runs.
  TFOP_COLD void TakeRanges() {
    while (next_ < end_) {
      const int64_t begin = next_, end = next_ += end_ - next_ < step_ ? end_ - next_ : step_;
      ++running_;
      monitor_.Unlock();
      try {
        body_.run(body_.function, begin, end);
        monitor_.Lock();
      } catch (...) {
        monitor_.Lock();
        if (!failure_) failure_ = std::current_exception();
        next_ = end_;
      }
      --running_;
    }
  }

  TFOP_COLD void UnlockAndLeave() {
    const bool is_last = --users_ == 0;
    monitor_.Unlock();
    if (is_last) delete this;
  }

  const int64_t end_, step_;
  const LoopBody body_;
  Monitor monitor_;
  int64_t next_;
  int running_ = 0, users_ = 1;
  std::exception_ptr failure_;
};

// The library's own threads, for where the runtime's cannot be reached. They start on demand, and
// sleep when idle.
class OwnThreads {
 public:
  TFOP_COLD static ThreadPool Pool(int threads) {
    static OwnThreads* const instance = new OwnThreads;  // Its threads outlive static destructors.
    return {threads, Schedule, instance};
  }

 private:
  static constexpr int kCapacity = 1024;

  TFOP_COLD static bool Schedule(const ThreadPool& pool, Loop* loop) {
    OwnThreads& self = *static_cast<OwnThreads*>(pool.handle);
    const Locked locked(self.monitor_);
    if (self.started_ < pool.threads - 1 && StartThread(Work, &self)) ++self.started_;
    if (self.started_ == 0 || self.waiting_ == kCapacity) return false;
    self.queue_[(self.first_ + self.waiting_++) % kCapacity] = loop;
    self.monitor_.WakeOne();
    return true;
  }

  [[noreturn]] TFOP_COLD static void* Work(void* instance) {
    OwnThreads& self = *static_cast<OwnThreads*>(instance);
    for (;;) {
      self.monitor_.Lock();
      while (self.waiting_ == 0) self.monitor_.Wait();
      Loop* loop = self.queue_[self.first_];
      self.first_ = (self.first_ + 1) % kCapacity;
      --self.waiting_;
      self.monitor_.Unlock();
      loop->Help();
    }
  }

  Monitor monitor_;
  Loop* queue_[kCapacity];
  int first_ = 0, waiting_ = 0, started_ = 0;
};

TFOP_END_DETAIL
