// Threads, temporaries, reused buffers and state.
#include <tf_build_ext/op.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <numeric>
#include <set>
#include <thread>

using tfop::Cpu, tfop::In, tfop::Out;

constexpr double kCostly = 1e9;

// Each range waits until all threads have come, so the result does not depend on timing.
// This op and the next have an input so that TensorFlow does not compute them ahead.
TFOP(CountThreads).Input("unused: int32").Output("offered: int32[]").Output("seen: int32[]");

TFOP_KERNEL(CountThreads, [](Cpu& cpu, In<int32_t>, Out<int32_t> offered, Out<int32_t> seen) {
  std::mutex mutex;
  std::set<std::thread::id> ids;
  const auto enter = [&] {
    const std::lock_guard lock(mutex);
    ids.insert(std::this_thread::get_id());
    return seen[0] = static_cast<int>(ids.size());
  };
  offered[0] = cpu.threads();
  cpu.ParallelFor(cpu.threads(), kCostly, [&](int64_t, int64_t) {
    for (int tries = 0; enter() < offered[0] && tries < 20000; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
});

// Counts how often three nested loops reach each element.
TFOP(Nested)
    .Input("unused: int32")
    .Output("visits: int32[n, n, n]")
    .Attr("n: int")
    .Attr("cost: float");

TFOP_KERNEL(Nested, [](Cpu& cpu, In<int32_t>, Out<int32_t> visits, int64_t n, float cost) {
  for (int32_t& count : visits) count = 0;
  const auto loop = [&](const auto& body) {
    cpu.ParallelFor(n, cost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) body(i);
    });
  };
  loop([&](int64_t i) {
    loop([&](int64_t j) { loop([&](int64_t k) { ++visits[(i * n + j) * n + k]; }); });
  });
});

TFOP(SumOfSquares).Input("x: float[n]").Output("sum: float[]");

void SumOfSquares(Cpu& cpu, tfop::HostIn<float> x, tfop::HostOut<float> sum) {
  const tfop::Tensor<float> copy = cpu.HostTemp<float>(x.shape());
  const tfop::Tensor<float> squares = cpu.Temp<float>({x.size()});
  std::copy(x.begin(), x.end(), copy.begin());
  const auto body = tfop::Vectorize([=](int64_t begin, int64_t end) {
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) squares[i] = x[i] * copy[i];
  });
  cpu.ParallelFor(x.size(), kCostly, body);
  tfop::Require(copy.shape() == squares.shape() && copy.shape() != sum.shape(), "wrong shapes");
  sum[0] = std::accumulate(squares.begin(), squares.end(), 0.0f);
}
TFOP_KERNEL(SumOfSquares, SumOfSquares);

TFOP(Negate).Input("x: float[...]").Output("y: float[...]").Output("reused: bool[]");

TFOP_KERNEL(Negate, [](Cpu&, In<float> x, Out<float> y, Out<bool> reused) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = -x[i];
  reused[0] = x.data() == y.data();
}).MayReuse("x", "y");

TFOP(Ticket).Output("number: int64[]").Attr("first: int").Stateful();

TFOP_KERNEL(Ticket, [](Cpu& cpu, Out<int64_t> number, int64_t first) {
  int64_t& next = cpu.State<int64_t>(first);
  if (first == -1) cpu.State<const int64_t>(first);
  number[0] = next;
  std::this_thread::yield();  // Without the state's lock, another call would now get the same one.
  next = number[0] + 1;
});

struct Table {
  static inline std::atomic<int> made, alive;

  Table(int64_t size, std::string_view name) : text(std::string(name) + std::to_string(size)) {
    ++made, ++alive;
  }
  Table(const Table&) = delete;
  ~Table() { --alive; }

  const std::string text;
};

TFOP(LookUp)
    .Input("x: float[n]")
    .Input("prefix: string[]")
    .Output("text: string[]")
    .Output("made_and_alive: int32[2]");

TFOP_KERNEL(LookUp, [](Cpu& cpu, In<float> x, In<tfop::String> name, Out<tfop::String> text,
                       Out<int32_t> counts) {
  const Table& table = cpu.State<const Table>(x.size(), name[0]);
  std::this_thread::yield();
  text[0] = table.text;
  counts[0] = Table::made, counts[1] = Table::alive;
});

struct Tally {
  explicit Tally(int) {}
  int count = 0;
};

TFOP(CountCalls).Input("key: int32[]").Output("count: int32[]").Stateful();

TFOP_KERNEL(CountCalls, [](Cpu& cpu, In<int32_t> key, Out<int32_t> count) {
  count[0] = ++cpu.State<Tally>(key[0]).count;
});
