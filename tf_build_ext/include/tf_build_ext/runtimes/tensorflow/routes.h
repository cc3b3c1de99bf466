// Which code an op's name leads to.
//
// TensorFlow cannot unregister an op. So tf_build_ext.load defines TFOP_RELOADABLE, and the library
// that has registered a name then passes its calls on to the latest build of the same definition.
#pragma once

#include <atomic>

#include "tf_build_ext/core/registry.h"

TFOP_BEGIN_DETAIL

#if !defined(TFOP_RELOADABLE)
constexpr bool kIsReloadable = false;
#else
constexpr bool kIsReloadable = true;

// Routes are added under Python's lock, and read by any thread.
struct Route {
  TFOP_COLD static Route* Find(std::string_view name) {
    Route* route = first;
    while (route && route->name != name) route = route->next;
    return route;
  }

  TFOP_COLD static Route& Set(std::string_view name, const Op* op) {
    if (!Find(name)) first = new Route{TheRegistry().arena.Copy(name), {op}, first};
    Find(name)->op = op;
    return *Find(name);
  }

  static inline std::atomic<Route*> first;

  std::string_view name;
  std::atomic<const Op*> op;  // of this library or of another
  Route* next;
};

#endif

// Returns null if this library has no op that TensorFlow knows by this name.
TFOP_COLD inline const Op* FindOp(std::string_view name) {
#if defined(TFOP_RELOADABLE)
  if (const Route* route = Route::Find(name)) return route->op;
#endif
  return TheRegistry().Find(name);
}

TFOP_END_DETAIL
