// This takes the place of runtimes/all.cc, for a library that serves the C adapter alone.
#include <tf_build_ext/op.h>
#include <tf_build_ext/runtimes/c/adapter.h>

void tfop::detail::AddRuntimes() { AddCRuntime(); }

struct Counted {
  static inline int alive;
  Counted() { ++alive; }
  ~Counted() { --alive; }
};

TFOP(Alive).Output("count: int32[]").Attr("step: int");
TFOP_KERNEL(Alive, [](tfop::Cpu& cpu, tfop::Out<int32_t> count, int) {
  count[0] = cpu.State<Counted>().alive;
});

TFOP(Tick).Output("count: int32[]").Stateful();
TFOP_KERNEL(Tick, [](tfop::Cpu& cpu, tfop::Out<int32_t> count) { count[0] = ++cpu.State<int>(); });
