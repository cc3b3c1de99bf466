// Streams and events. One thread runs all work, and only once something waits for it or polls
// it. That is the latest that CUDA allows, so a missing wait shows as a wrong value.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "devices.h"

namespace emulator {

// It stands for the first `position` tasks of a stream.
struct Event {
  CUstream_st* stream = nullptr;
  uint64_t position = 0;
};

}  // namespace emulator

// CUDA's handles point to these two.
struct CUevent_st {
  int device;
  emulator::Event recorded = {};
};

struct CUstream_st {
  struct Task {
    std::function<void()> run;
    emulator::Event after;
  };

  int device;
  bool blocking;  // It takes turns with the default stream.
  std::deque<Task> tasks = {};
  uint64_t queued = 0, wanted = 0, done = 0;
};

namespace emulator {

using Stream = CUstream_st;

class Streams {
 public:
  Streams() {
    for (int device = 0; device < kDevices; ++device) Create(device, /*blocking=*/true);
    std::thread([this] { Work(); }).detach();
  }

  Stream* Create(int device, bool blocking) {
    const std::lock_guard lock(mutex_);
    return &streams_.emplace_back(Stream{device, blocking});
  }

  // Null and CUDA's two special handles mean the current GPU's default stream.
  Stream* Find(Stream* handle) {
    const std::lock_guard lock(mutex_);
    const bool is_default = !handle || handle == cudaStreamLegacy || handle == cudaStreamPerThread;
    return is_default ? &streams_[current_device] : handle;
  }

  // Returns the event of the task's end.
  Event Queue(Stream* handle, std::function<void()> run = {}, Event after = {}) {
    Stream* const stream = Find(handle);
    const std::lock_guard lock(mutex_);
    const Stream* const default_stream = &streams_[stream->device];
    for (Stream& other : streams_) {
      if (&other != stream && other.device == stream->device && other.blocking &&
          stream->blocking && (stream == default_stream || &other == default_stream)) {
        Add(*stream, {{}, {&other, other.queued}});
      }
    }
    return Add(*stream, {std::move(run), after});
  }

  // Starts the work that the event stands for, and returns whether it is done.
  bool Poll(Event event) {
    const std::lock_guard lock(mutex_);
    if (Want(event)) changed_.notify_all();
    return IsDone(event);
  }

  void Wait(Event event) {
    Poll(event);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return IsDone(event); });
  }

  void Finish(Stream* stream) { Wait(Queue(stream)); }

  void FinishDevice(int device) {
    std::vector<Event> ends;
    std::unique_lock lock(mutex_);
    for (Stream& stream : streams_) {
      if (stream.device == device) ends.push_back({&stream, stream.queued});
    }
    lock.unlock();
    for (const Event end : ends) Wait(end);
  }

 private:
  static bool IsDone(Event event) { return !event.stream || event.stream->done >= event.position; }

  // Returns whether that is news.
  static bool Want(Event event) {
    if (!event.stream || event.stream->wanted >= event.position) return false;
    event.stream->wanted = event.position;
    return true;
  }

  static Event Add(Stream& stream, Stream::Task task) {
    stream.tasks.push_back(std::move(task));
    return {&stream, ++stream.queued};
  }

  void Work() {
    std::unique_lock lock(mutex_);
    while (true) {
      bool progress = false;
      for (size_t i = 0; i < streams_.size(); ++i) progress |= Advance(streams_[i], lock);
      if (!progress) changed_.wait(lock);
    }
  }

  // Runs the stream's next task, or else starts what that waits for.
  bool Advance(Stream& stream, std::unique_lock<std::mutex>& lock) {
    if (stream.done >= stream.wanted) return false;
    if (const Event after = stream.tasks.front().after; !IsDone(after)) return Want(after);
    const std::function<void()> run = std::move(stream.tasks.front().run);
    stream.tasks.pop_front();
    lock.unlock();
    if (run) run();
    lock.lock();
    ++stream.done;
    changed_.notify_all();
    return true;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Stream> streams_;  // The default streams come first.
};

// A process that only asks for the driver's version gets no thread, so it can still fork.
inline Streams& TheStreams() {
  static Streams& streams = *new Streams;
  return streams;
}

}  // namespace emulator
