// The ops and kernels of this library, and the runtimes that serve them.
#pragma once

#include <string>

#include "definition.h"

// A build that defines this macro for every source must also compile runtimes/all.cc.
#if defined(TFOP_SEPARATE_RUNTIME)
#define TFOP_RUNTIME TFOP_COLD
#else
#define TFOP_RUNTIME TFOP_COLD inline
#endif

TFOP_BEGIN_DETAIL

// An op that is valid, or a kernel that fits its op.
struct Addition {
  const Op* op;
  const Kernel* kernel;  // null for the op itself
  const Addition* next;
};

// A mistake cannot be thrown from a static initializer, so the library's description has it.
struct Mistake {
  std::string message;
  const Mistake* next;
};

// Says why a runtime can never run a kernel, if so.
using Obstacle = std::string (*)(const Op&, const Kernel&);

TFOP_COLD inline std::string FindObstacle(const Op& op, Obstacle obstacle) {
  std::string why;
  for (const Kernel* kernel = op.kernels; obstacle && kernel && why.empty();
       kernel = kernel->next) {
    why = obstacle(op, *kernel);
  }
  return why;
}

// What an adapter tells the core. Each function may be null.
struct Runtime {
  const char* name;
  Obstacle obstacle;
  std::string (*describe)();  // its state in this process, as JSON
  void (*catch_up)();         // The registry has grown.
  const Runtime* next;
};

struct Registry {
  TFOP_COLD Op* Find(std::string_view name) const {
    Op* op = ops;
    while (op && op->name != name) op = op->next;
    return op;
  }

  // An inline function is compiled, and so exported, only if something refers to it.
  template <class Function>
  TFOP_INLINE void Export(Function* function) {
    exported = reinterpret_cast<void (*)()>(function);
  }

  Op* ops = nullptr;
  // These two lists are in order, and only grow.
  const Addition *additions = nullptr, **last_addition = &additions;
  const Mistake *mistakes = nullptr, **last_mistake = &mistakes;
  // Sources are initialized in any order, so a kernel waits here until its op has come.
  Kernel* waiting = nullptr;
  // The first TFOP sets this. A source with only kernels then compiles none of that code.
  void (*register_waiting)() = nullptr;
  const Runtime* runtimes = nullptr;
  void (*named_callback)(const char* op, void* first, void* second) = nullptr;
  void (*volatile exported)() = nullptr;
  Arena arena;
};

// A runtime may keep ops and kernels until the process ends, so this is never destroyed.
TFOP_COLD inline Registry& TheRegistry() {
  static Registry* const registry = new Registry;
  return *registry;
}

// These are the two ways from an op's source to the rest. The first adds the library's runtimes to
// the registry, and runtimes/all.h defines it.
TFOP_RUNTIME void AddRuntimes();
TFOP_RUNTIME void RegisterOp(Op& op);

TFOP_END_DETAIL
