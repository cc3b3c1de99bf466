// Gives the delegate a graph of one foreign node, in LiteRT's layouts and in changed ones.
#include <tf_build_ext/runtimes/litert/adapter.h>

void tfop::detail::AddRuntimes() {}

using namespace tfop::detail::litert;

struct {
  Ints count = {1};
  int item = 0;
} list;
Node node = {};
Registration registration = {};

int GetPlan(Context*, Ints** plan) { return *plan = &list.count, kOk; }
int GetNode(Context*, int, Node** found, Registration** how) {
  return *found = &node, *how = &registration, kOk;
}

template <int kExtraWords>
int Try(bool shifts_context = false) {
  struct {
    Tensor known = {1, &node, &list.count, {}, 2, 4000, &node, "name", {}, {-1}, {}};
    void* extra[kExtraWords];
  } tensors[9];
  struct {
    void* extra = nullptr;
    Context known = {9, GetPlan, nullptr, &node, {}, {}, {}, GetNode, {}, -1};
    void* after = nullptr;
  } context;
  context.known.tensors = &tensors[0].known;
  context.known.resize = [](Context*, Tensor*, Ints*) { return kError; };
  context.known.report = reinterpret_cast<void (*)(Context*, const char*, ...)>(std::printf);
  context.known.replace_nodes = [](Context*, Registration, const Ints*, Delegate*) {
    return kError;
  };
  return TakeNodes(shifts_context ? reinterpret_cast<Context*>(&context) : &context.known, nullptr);
}

int main() {
  registration.builtin_code = kCustomOp;
  registration.custom_name = "Foreign";
  const int known = Try<0>(), longer = Try<1>(), shifted = Try<0>(/*shifts_context=*/true);
  registration.custom_name = reinterpret_cast<const char*>(kCustomOp);
  std::printf("known: %d, longer tensors: %d, shifted context: %d, shifted name: %d\n", known,
              longer, shifted, Try<0>());
}
