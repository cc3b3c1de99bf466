// Checks zero_out's CUDA kernel on a GPU, and times it.
#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "zero_out.h"

namespace {

int passed = 0, failed = 0;

void Require(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
  std::exit(2);
}

template <typename T>
T* Upload(const std::vector<T>& values) {
  T* copy = nullptr;
  Require(cudaMalloc(&copy, values.size() * sizeof(T)));
  Require(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return copy;
}

template <typename T>
void Compare(const char* type) {
  for (const size_t size : {1, 257, 1'100'000}) {  // The last exceeds the grid's thread count.
    // The result starts with a nonzero value, so an element that is never written fails the check.
    std::vector<T> values(size), result(size, T{77}), expected(size);
    std::iota(values.begin(), values.end(), T{5});
    expected[0] = values[0];
    T *input = Upload(values), *output = Upload(result);
    Require(zero_out::Launch(nullptr, input, output, size));
    Require(cudaMemcpy(result.data(), output, size * sizeof(T), cudaMemcpyDeviceToHost));
    Require(cudaFree(input));
    Require(cudaFree(output));
    const bool is_right = result == expected;
    std::printf("%s %s, %zu elements\n", is_right ? "ok  " : "FAIL", type, size);
    ++(is_right ? passed : failed);
  }
}

void Measure() {
  constexpr int kRepeats = 20;
  const std::vector<float> values(1 << 26);
  float *input = Upload(values), *output = Upload(values);
  const auto run = [&](int times) {
    for (int i = 0; i < times; ++i)
      Require(zero_out::Launch(nullptr, input, output, values.size()));
    Require(cudaDeviceSynchronize());
  };
  run(1);
  const auto start = std::chrono::steady_clock::now();
  run(kRepeats);
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  std::printf("time 2^26 floats: %.3f ms\n", taken.count() / kRepeats);
  Require(cudaFree(input));
  Require(cudaFree(output));
}

}  // namespace

int main() {
  cudaDeviceProp gpu;
  Require(cudaGetDeviceProperties(&gpu, 0));
  std::printf("on %s\n", gpu.name);
  Compare<int32_t>("int32");
  Compare<int64_t>("int64");
  Compare<float>("float32");
  Compare<double>("float64");
  Measure();
  std::printf("checks: %d ok, %d wrong\n", passed, failed);
  return failed > 0;
}
