// An op for each thing that the header does on a GPU.
#include <cufft.h>
#include <tf_build_ext/op.h>

#include <cuda/std/complex>

using namespace tfop;

template <class T>
__global__ void AddKernel(const T* x, float term, T* y) {
  y[threadIdx.x] = x[threadIdx.x] + T(term);
}

template <class T>
void Add(Gpu& gpu, Tensor<const T> x, float term, T* y) {
  AddKernel<<<1, x.size(), 0, gpu.stream()>>>(x.data(), term, y);
}

void Copy(Gpu& gpu, void* to, const void* from, size_t bytes) {
  Gpu::Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, gpu.stream()));
}

TFOP(Devices).Input("x: float[n]").Output("current_and_streams: int64[2]");
TFOP_KERNEL(Devices, [](Gpu& gpu, In<float>, HostOut<int64_t> devices) {
  int current, streams;
  Gpu::Check(cudaGetDevice(&current));
  Gpu::Check(cudaStreamGetDevice(gpu.stream(), &streams));
  devices[0] = current, devices[1] = gpu.stream() ? streams : -1;
});

TFOP(AddTerm).Input("x: T[n]").Input("term: float[]").Output("y: T[n]").Attr("T: numbertype");
template <class T>
void AddTerm(Gpu& gpu, In<T> x, HostIn<float> term, Out<T> y) {
  Add<T>(gpu, x, term[0], y.data());
}
TFOP_KERNELS(AddTerm, AddTerm, Half, BFloat16, float, int32_t).MayReuse("x", "y");

TFOP(AddOnHost).Input("x: int32[n]").Output("y: int32[n]");
TFOP_KERNEL(AddOnHost, [](Gpu&, HostIn<int32_t> x, HostOut<int32_t> y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i] + 1;
});

TFOP(AddOnCpu).Input("x: float[n]").Output("y: float[n]");
TFOP_KERNEL(AddOnCpu, [](Cpu& cpu, In<float> x, Out<float> y) {
  float* sums = cpu.Scratch<float>(x.size());
  for (int64_t i = 0; i < x.size(); ++i) y[i] = sums[i] = x[i] + 1;
});

TFOP(AddInSteps).Input("x: float[n]").Output("y: float[n]").Attr("steps: int");
TFOP_KERNEL(AddInSteps, [](Gpu& gpu, In<float> x, Out<float> y, int steps) {
  Tensor<const float> last = x;
  for (int step = 1; step < steps; ++step) {
    const Tensor<float> next = gpu.Temp<float>(x.shape());
    Require(reinterpret_cast<uintptr_t>(gpu.Scratch<char>(step)) % 64 == 0, "not aligned");
    Add(gpu, last, 1, next.data());
    last = next;
  }
  Add(gpu, last, 1, y.data());
});

// None of these waits for the stream.
TFOP(Download).Input("x: float[n]").Output("y: float[n]");
TFOP_KERNEL(Download, [](Gpu& gpu, In<float> x, HostOut<float> y) {
  Copy(gpu, y.data(), x.data(), x.bytes());
});

TFOP(Upload).Input("x: float[n]").Output("y: float[n]");
TFOP_KERNEL(Upload, [](Gpu& gpu, HostIn<float> x, Out<float> y) {
  Copy(gpu, y.data(), x.data(), x.bytes());
});

// A host function stands for a copy that reads or writes as late as CUDA allows.
void CopyLater(Gpu& gpu, float* to, Tensor<const float> from) {
  using Task = std::pair<float*, Tensor<const float>>;
  const auto run = [](void* data) {
    const Task* task = static_cast<Task*>(data);
    std::memcpy(task->first, task->second.data(), task->second.bytes());
    delete task;
  };
  Gpu::Check(cudaLaunchHostFunc(gpu.stream(), run, new Task(to, from)));
}

struct Pinned {
  explicit Pinned(size_t bytes) { Gpu::Check(cudaMallocHost(&data, bytes)); }
  void* data;
};

TFOP(UploadLater).Input("x: float[n]").Output("y: float[n]");
TFOP_KERNEL(UploadLater, [](Gpu& gpu, HostIn<float> x, Out<float> y) {
  const Tensor<float> copy = gpu.HostTemp<float>(x.shape());
  float* pinned = static_cast<float*>(gpu.State<const Pinned>(size_t{4} << 20).data);
  CopyLater(gpu, copy.data(), x);
  CopyLater(gpu, pinned, copy);
  Copy(gpu, y.data(), pinned, y.bytes());
});

TFOP(EchoLater).Input("x: float[n]").Output("y: float[n]");
TFOP_KERNEL(EchoLater,
            [](Gpu& gpu, HostIn<float> x, HostOut<float> y) { CopyLater(gpu, y.data(), x); });

TFOP(StateAddress).Input("x: float[n]").Output("address: uint64[]");
TFOP_KERNEL(StateAddress, [](Gpu& gpu, In<float>, HostOut<uint64_t> address) {
  address[0] = reinterpret_cast<uintptr_t>(&gpu.State<int>());
});

struct Plan {
  explicit Plan(int size) { Require(!cufftPlan1d(&handle, size, CUFFT_C2C, 1), "no plan"); }
  ~Plan() { cufftDestroy(handle); }
  cufftHandle handle;
};

using Complex = cuda::std::complex<float>;

TFOP(Fourier).Input("x: complex64[3]").Output("y: complex64[3]");
TFOP_KERNEL(Fourier, [](Gpu& gpu, In<Complex> x, Out<Complex> y) {
  const cufftHandle plan = gpu.State<Plan>(3).handle;
  auto* from = reinterpret_cast<cufftComplex*>(const_cast<Complex*>(x.data()));
  auto* to = reinterpret_cast<cufftComplex*>(y.data());
  Require(!cufftSetStream(plan, gpu.stream()) && !cufftExecC2C(plan, from, to, CUFFT_FORWARD),
          "cuFFT has failed");
});

TFOP(Misuse).Input("x: float[n]").Output("y: float[n]").Attr("how: string");
void Misuse(Gpu& gpu, In<float> x, Out<float> y, std::string_view how) {
  void* memory;
  if (how == "temp") gpu.Temp<float>({int64_t{1} << 40});
  if (how == "malloc") Gpu::Check(cudaMalloc(&memory, size_t{1} << 40));
  AddKernel<<<1, 2000, 0, gpu.stream()>>>(x.data(), 1, y.data());
  Require(how != "launch and throw", "thrown");
}
TFOP_KERNEL(Misuse, Misuse);
