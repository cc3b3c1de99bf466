// Gives the header pools and streams of other layouts than any TensorFlow has today.
#include <tf_build_ext/op.h>

#include <atomic>
#include <iostream>

using namespace tfop::detail;

template <class Function>
void Show(const char* name, Function function) {
  std::cout << name << ": ";
  try {
    std::cout << function() << "\n";
  } catch (const tfop::Error& error) {
    std::cout << "error " << int(error.code()) << ", " << error.what() << "\n";
  }
}

// These are exported, as TensorFlow's pools are.
struct Pool {
  virtual void Schedule(std::function<void()> work);
};
void Pool::Schedule(std::function<void()> work) { work(); }

struct ReorderedPool {
  virtual void Cancel();
  virtual void Schedule(std::function<void()>) { std::abort(); }
};
void ReorderedPool::Cancel() { std::abort(); }

void ShowPool(const char* name, const void* pool) {
  Show(name, [&] {
    const CpuDevice device = {static_cast<void* const* const*>(pool), 3};
    const ThreadPool found = ThreadPoolOf(&device);
    std::atomic<int64_t> items = 0;
    const auto count = [](void* sum, int64_t begin, int64_t end) {
      *static_cast<std::atomic<int64_t>*>(sum) += end - begin;
    };
    Loop::Run(found, 0, 1000, 7, {count, &items});
    return Concat({items.load(), " items on ", found.handle == pool ? "it" : "own threads"});
  });
}

void ShowStream(const char* name, const void* stream_interface, void* const* vtable) {
  static CUstream_st* const stream = reinterpret_cast<CUstream_st*>(0x5000);
  unpromised::for_kernels.gpu_device = [](const void* context) {
    return static_cast<const GpuDevice*>(context);
  };
  unpromised::for_kernels.stream = [](const void*) { return &stream; };
  unpromised::for_kernels.stream_vtable = vtable;
  const GpuDevice device = {static_cast<void* const* const*>(stream_interface)};
  Show(name, [&] { return StreamOf(&device); });
}

int main() {
  const void* const unmapped = reinterpret_cast<void*>(0x1000);
  const Pool pool;
  const ReorderedPool reordered;
  ShowPool("no pool", nullptr);
  ShowPool("an unmapped pool", unmapped);
  ShowPool("a pool without a vtable", &unmapped);
  ShowPool("a pool with other virtual functions", &reordered);
  ShowPool("the expected pool", &pool);

  void* const vtable[5] = {};
  ShowStream("an unmapped stream", unmapped, vtable);
  ShowStream("a stream of another class", &pool, vtable);
}
