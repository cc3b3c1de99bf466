#if WITH_HELPER  // a minute of nvcc for each architecture
#define EIGEN_USE_GPU
#include "tensorflow/core/util/gpu_kernel_helper.h"
#endif

#include <cufft.h>

__global__ void TakeFirst(const cufftComplex* spectrum, cufftComplex* term) {
#if WITH_HELPER
  for (int i : tensorflow::GpuGridRangeX(1)) term[i] = spectrum[i];
#else
  *term = *spectrum;
#endif
}

bool DcTerm(cudaStream_t stream, void* signal, int size, void* spectrum, void* term) {
  auto complex = [](void* data) { return static_cast<cufftComplex*>(data); };
  cufftHandle plan;
  if (cufftPlan1d(&plan, size, CUFFT_C2C, 1) != CUFFT_SUCCESS) return false;
  const bool ok =
      cufftSetStream(plan, stream) == CUFFT_SUCCESS &&
      cufftExecC2C(plan, complex(signal), complex(spectrum), CUFFT_FORWARD) == CUFFT_SUCCESS;
  TakeFirst<<<1, 1, 0, stream>>>(complex(spectrum), complex(term));
  const bool finished = cudaStreamSynchronize(stream) == cudaSuccess;
  return cufftDestroy(plan) == CUFFT_SUCCESS && ok && finished;
}
