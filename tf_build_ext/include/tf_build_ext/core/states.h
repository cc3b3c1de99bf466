// The objects that a kernel keeps between calls, and the calls that are using them.
#pragma once

#include "tf_build_ext/error.h"
#include "threads.h"

TFOP_BEGIN_DETAIL

// A subclass has the object, and the arguments that it was made from.
struct State {
  virtual ~State() {}

  const void* type;  // an address that is unique to the subclass
  bool is_const;     // whether the kernel only reads it
  bool has_arguments;
  bool is_replaceable;  // whether making it again would lose nothing
  int users = 0;
  State* next = nullptr;
};

// What a call asks for.
struct WantedState {
  const void* type;
  bool is_const;
  const void* key;
  bool (*has_key)(const State&, const void* key);
};

class States {
 public:
  // This bounds the objects that were made from arguments.
  static constexpr int kMaxCount = 64;

  TFOP_COLD ~States() {
    while (State* state = first_) {
      first_ = state->next;
      delete state;
    }
  }

  // Returns null if there is none. For an object that is not const, it first waits until no other
  // call has one.
  State* Use(const WantedState& wanted, const void* call) {
    const Locked locked(monitor_);
    while (!wanted.is_const && owner_ && owner_ != call) monitor_.Wait();
    if (!wanted.is_const) owner_ = call;
    return FindAndUse(wanted);
  }

  // Adds `made`, unless another thread was faster, and returns the one to use. `made` is then null,
  // or an object for the caller to delete.
  TFOP_COLD State* AddAndUse(const WantedState& wanted, State*& made) {
    const Locked locked(monitor_);
    if (State* earlier = FindAndUse(wanted)) return earlier;
    int count = 0;
    State** oldest = nullptr;
    bool is_busy = false;
    for (State** link = &first_; *link; link = &(*link)->next) {
      const State& state = **link;
      count += state.has_arguments;
      if (state.is_replaceable) state.users ? void(is_busy = true) : void(oldest = link);
    }
    const bool is_full = made->has_arguments && count >= kMaxCount;
    if (is_full && !oldest && !is_busy && !made->is_replaceable) {
      Fail(Code::kResourceExhausted,
           {"The stateful op has asked for State with more than ", kMaxCount,
            " different arguments, ",
            "and dropping one would lose its value. Keep the values in a map, in one State."});
    }
    State* const added = made;
    made = is_full && oldest ? *oldest : nullptr;
    if (made) *oldest = made->next;
    added->users = 1;
    added->next = first_;
    return first_ = added;
  }

  bool IsEmpty() const { return !first_; }  // Only ask while no call is running.

  void Release(State& state) {
    const Locked locked(monitor_);
    --state.users;
  }

  void EndCall(const void* call) {
    const Locked locked(monitor_);
    if (owner_ != call) return;
    owner_ = nullptr;
    monitor_.WakeAll();
  }

 private:
  // The list is kept in the order of use, with the latest first.
  State* FindAndUse(const WantedState& wanted) {
    for (State** link = &first_; State* state = *link; link = &state->next) {
      if (state->type != wanted.type || !wanted.has_key(*state, wanted.key)) continue;
      if (state->is_const != wanted.is_const) {
        Fail(Code::kInternal,
             {"The kernel uses both State<T> and State<const T>. Use State<T> for both."});
      }
      *link = state->next;
      state->next = first_;
      ++state->users;
      return first_ = state;
    }
    return nullptr;
  }

  Monitor monitor_;
  State* first_ = nullptr;
  const void* owner_ = nullptr;  // the call that may change the objects
};

TFOP_END_DETAIL
