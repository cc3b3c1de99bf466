// cuBLAS, as far as a Dense layer needs it: products of real matrices, in plain loops.
#include <library_types.h>

#include "../ptx/numbers.h"
#include "copies.h"

namespace emulator::blas {

// cublas_api.h would add seconds to the compile, so its enums are ints here. 0 is success.
struct Handle {
  Stream* stream = nullptr;
};

// It is in column-major order.
struct Matrix {
  const void* data;
  cudaDataType type;
  int stride, transposed = 0;

  // Calls the function with a value of the element type, and the bits of one element.
  template <class Function>
  void With(long row, long column, Function function) const {
    const long index = transposed ? column + row * stride : row + column * stride;
    char* const bytes = memory.Bytes(AddressOf(data));
    switch (type) {
      case CUDA_R_16F:
        return function(f16(), reinterpret_cast<u16*>(bytes)[index]);
      case CUDA_R_16BF:
        return function(bf16(), reinterpret_cast<u16*>(bytes)[index]);
      case CUDA_R_32F:
        return function(f32(), reinterpret_cast<u32*>(bytes)[index]);
      case CUDA_R_64F:
        return function(f64(), reinterpret_cast<u64*>(bytes)[index]);
      default:
        Lacks("cuBLAS for the data type ", type);
    }
  }

  double Get(long row, long column) const {
    double value;
    With(row, column, [&](auto zero, auto bits) { value = Read<decltype(zero)>(bits); });
    return value;
  }

  void Set(long row, long column, double value) const {
    With(row, column, [&](auto zero, auto& bits) { bits = Write<decltype(zero)>(value); });
  }
};

// Sets c, of m rows and n columns, to alpha * a * b + beta * c.
static int Multiply(const Handle* handle, int m, int n, int k, double alpha, Matrix a, Matrix b,
                    double beta, Matrix c) {
  for (const Matrix& matrix : {a, b, c})
    RequireOnGpu(AddressOf(matrix.data), handle->stream, "a matrix of cuBLAS");
  TheStreams().Queue(handle->stream, [=] {
    for (long column = 0; column < n; ++column) {
      for (long row = 0; row < m; ++row) {
        double sum = 0;
        for (long i = 0; i < k; ++i) sum += a.Get(row, i) * b.Get(i, column);
        c.Set(row, column, alpha * sum + (beta == 0 ? 0 : beta * c.Get(row, column)));
      }
    }
  });
  return 0;
}

template <class T>
constexpr cudaDataType kTypeOf = sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F;

#define GEMM_AND_GEMV(gemm, gemv, T)                                                              \
  int gemm(Handle* handle, int transpose_a, int transpose_b, int m, int n, int k, const T* alpha, \
           const T* a, int lda, const T* b, int ldb, const T* beta, T* c, int ldc) {              \
    return Multiply(handle, m, n, k, *alpha, {a, kTypeOf<T>, lda, transpose_a},                   \
                    {b, kTypeOf<T>, ldb, transpose_b}, *beta, {c, kTypeOf<T>, ldc});              \
  }                                                                                               \
  int gemv(Handle* handle, int transpose, int m, int n, const T* alpha, const T* a, int lda,      \
           const T* x, int x_step, const T* beta, T* y, int y_step) {                             \
    return Multiply(handle, transpose ? n : m, 1, transpose ? m : n, *alpha,                      \
                    {a, kTypeOf<T>, lda, transpose}, {x, kTypeOf<T>, x_step, true}, *beta,        \
                    {y, kTypeOf<T>, y_step, true});                                               \
  }

extern "C" {

GEMM_AND_GEMV(cublasSgemm_v2, cublasSgemv_v2, float)
GEMM_AND_GEMV(cublasDgemm_v2, cublasDgemv_v2, double)

int cublasSgemmEx(Handle* handle, int transpose_a, int transpose_b, int m, int n, int k,
                  const float* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                  cudaDataType b_type, int ldb, const float* beta, void* c, cudaDataType c_type,
                  int ldc) {
  return Multiply(handle, m, n, k, *alpha, {a, a_type, lda, transpose_a},
                  {b, b_type, ldb, transpose_b}, *beta, {c, c_type, ldc});
}

int cublasGemmEx(Handle* handle, int transpose_a, int transpose_b, int m, int n, int k,
                 const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                 cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type,
                 int ldc, int compute_type, int /*algorithm*/) {
  constexpr int kComputeHalf = 64;
  if (compute_type == kComputeHalf) Lacks("cublasGemmEx with 16-bit factors");
  const auto factor = [&](const void* value) {
    return c_type == CUDA_R_64F ? *static_cast<const f64*>(value) : *static_cast<const f32*>(value);
  };
  return Multiply(handle, m, n, k, factor(alpha), {a, a_type, lda, transpose_a},
                  {b, b_type, ldb, transpose_b}, factor(beta), {c, c_type, ldc});
}

int cublasCreate_v2(Handle** handle) { return *handle = new Handle, 0; }
int cublasDestroy_v2(Handle* handle) { return delete handle, 0; }
int cublasLtCreate(Handle** handle) { return cublasCreate_v2(handle); }
int cublasLtDestroy(Handle* handle) { return cublasDestroy_v2(handle); }
int cublasSetStream_v2(Handle* handle, Stream* stream) { return handle->stream = stream, 0; }
int cublasGetStream_v2(Handle* handle, Stream** stream) { return *stream = handle->stream, 0; }
int cublasSetWorkspace_v2(Handle*, void*, size_t) { return 0; }
int cublasGetMathMode(Handle*, int* mode) { return *mode = 0; }
int cublasSetMathMode(Handle*, int) { return 0; }
int cublasGetPointerMode_v2(Handle*, int* on_gpu) { return *on_gpu = 0; }
int cublasSetPointerMode_v2(Handle*, int on_gpu) {
  if (on_gpu) Lacks("cuBLAS with factors in a GPU's memory");
  return 0;
}

}  // extern "C"
}  // namespace emulator::blas
