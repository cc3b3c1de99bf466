// The CPU kernel of dc.cc on the C API, which compiles a hundred times as fast.
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

static void Compute(void*, TF_OpKernelContext* context) {
  TF_Status* status = TF_NewStatus();
  TF_Tensor* signal;
  TF_GetInput(context, 0, &signal, status);
  TF_Tensor* term = TF_AllocateOutput(context, 0, TF_COMPLEX64, nullptr, 0, 8, status);
  const float* parts = static_cast<float*>(TF_TensorData(signal));
  float* sums = static_cast<float*>(TF_TensorData(term));
  sums[0] = sums[1] = 0;
  for (int64_t i = 0; i < 2 * TF_TensorElementCount(signal); ++i) sums[i % 2] += parts[i];
  TF_DeleteTensor(signal);
  TF_DeleteTensor(term);
  TF_DeleteStatus(status);
}

static const bool registered = [] {
  TF_Status* status = TF_NewStatus();
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("DcTerm");
  TF_OpDefinitionBuilderAddInput(op, "signal: complex64");
  TF_OpDefinitionBuilderAddOutput(op, "term: complex64");
  TF_RegisterOpDefinition(op, status);
  TF_KernelBuilder* kernel = TF_NewKernelBuilder("DcTerm", "CPU", nullptr, Compute, nullptr);
  TF_RegisterKernelBuilder(__FILE__, kernel, status);
  TF_DeleteStatus(status);
  return true;
}();
