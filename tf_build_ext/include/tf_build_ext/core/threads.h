// A mutex with a condition variable, starting a thread, and a clock. <mutex> and <thread> would add
// half to the compile time, so they are used only where there are no POSIX threads.
#pragma once

#include <cstdint>

#include "config.h"

#if defined(_WIN32)
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#else
#include <pthread.h>
#include <time.h>
#include <unistd.h>
#endif

TFOP_BEGIN_DETAIL

#if defined(_WIN32)

class Monitor {
 public:
  void Lock() { mutex_.lock(); }
  void Unlock() { mutex_.unlock(); }
  void Wait() {
    std::unique_lock<std::mutex> held(mutex_, std::adopt_lock);
    condition_.wait(held);
    held.release();
  }
  void WakeOne() { condition_.notify_one(); }
  void WakeAll() { condition_.notify_all(); }

 private:
  std::mutex mutex_;
  std::condition_variable condition_;
};

TFOP_COLD inline bool StartThread(void* (*run)(void*), void* argument) {
  try {
    std::thread(run, argument).detach();
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

TFOP_COLD inline int ProcessorCount() {
  return static_cast<int>(std::thread::hardware_concurrency());
}

inline int64_t Nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

#else

class Monitor {
 public:
  TFOP_INLINE void Lock() { pthread_mutex_lock(&mutex_); }
  TFOP_INLINE void Unlock() { pthread_mutex_unlock(&mutex_); }
  TFOP_INLINE void Wait() { pthread_cond_wait(&condition_, &mutex_); }
  TFOP_INLINE void WakeOne() { pthread_cond_signal(&condition_); }
  TFOP_INLINE void WakeAll() { pthread_cond_broadcast(&condition_); }

 private:
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t condition_ = PTHREAD_COND_INITIALIZER;
};

TFOP_COLD inline bool StartThread(void* (*run)(void*), void* argument) {
  pthread_t thread;
  return pthread_create(&thread, nullptr, run, argument) == 0 && pthread_detach(thread) == 0;
}

TFOP_COLD inline int ProcessorCount() { return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)); }

inline int64_t Nanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return int64_t{now.tv_sec} * 1000000000 + now.tv_nsec;
}

#endif

class Locked {
 public:
  TFOP_INLINE explicit Locked(Monitor& monitor) : monitor_(monitor) { monitor_.Lock(); }
  Locked(const Locked&) = delete;
  TFOP_INLINE ~Locked() { monitor_.Unlock(); }

 private:
  Monitor& monitor_;
};

TFOP_END_DETAIL
