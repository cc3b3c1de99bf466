// Classic ops, on the C API because that compiles quickly. Each doubles a vector.
#include <csignal>

#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"
#include "tensorflow/c/tf_status.h"
#include "tensorflow/c/tf_tensor.h"

enum Mistake { kNone, kSkipsLast, kCrashesOnEmpty };

template <Mistake kMistake>
void Compute(void*, TF_OpKernelContext* context) {
  TF_Status* status = TF_NewStatus();
  TF_Tensor* x;
  TF_GetInput(context, 0, &x, status);
  const int64_t n = TF_TensorElementCount(x);
  if (kMistake == kCrashesOnEmpty && n == 0) std::raise(SIGSEGV);
  TF_Tensor* y = TF_AllocateOutput(context, 0, TF_FLOAT, &n, 1, n * sizeof(float), status);
  for (int64_t i = 0; i < n - (kMistake == kSkipsLast); ++i) {
    static_cast<float*>(TF_TensorData(y))[i] = 2 * static_cast<float*>(TF_TensorData(x))[i];
  }
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  TF_DeleteStatus(status);
}

void InferShape(TF_ShapeInferenceContext* context, TF_Status* status) {
  TF_ShapeHandle* shape = TF_NewShapeHandle();
  TF_ShapeInferenceContextGetInput(context, 0, shape, status);
  TF_ShapeInferenceContextWithRank(context, shape, 1, shape, status);
  if (TF_GetCode(status) == TF_OK) TF_ShapeInferenceContextSetOutput(context, 0, shape, status);
  TF_DeleteShapeHandle(shape);
}

template <Mistake kMistake>
bool Register(const char* name) {
  TF_Status* status = TF_NewStatus();
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder(name);
  TF_OpDefinitionBuilderAddInput(op, "x: float");
  TF_OpDefinitionBuilderAddOutput(op, "y: float");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, InferShape);
  TF_RegisterOpDefinition(op, status);
  TF_RegisterKernelBuilder(
      name, TF_NewKernelBuilder(name, "CPU", nullptr, Compute<kMistake>, nullptr), status);
  TF_DeleteStatus(status);
  return true;
}

const bool kRegistered = Register<kNone>("IsRight") && Register<kNone>("HasWrongGradient") &&
                         Register<kSkipsLast>("SkipsLast") && Register<kCrashesOnEmpty>("Crashes");
