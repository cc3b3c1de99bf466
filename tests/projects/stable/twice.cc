#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

static void InferShape(TF_ShapeInferenceContext* context, TF_Status* status) {
  TF_ShapeHandle* shape = TF_NewShapeHandle();
  TF_ShapeInferenceContextGetInput(context, 0, shape, status);
  TF_ShapeInferenceContextSetOutput(context, 0, shape, status);
  TF_DeleteShapeHandle(shape);
}

static void Compute(void*, TF_OpKernelContext* context) {
  TF_Status* status = TF_NewStatus();
  TF_Tensor *x = nullptr, *y = nullptr;
  TF_GetInput(context, 0, &x, status);
  if (TF_GetCode(status) == TF_OK) {
    int64_t sizes[255];  // TensorFlow's highest rank
    for (int axis = 0; axis < TF_NumDims(x); ++axis) sizes[axis] = TF_Dim(x, axis);
    y = TF_AllocateOutput(context, 0, TF_FLOAT, sizes, TF_NumDims(x), TF_TensorByteSize(x), status);
  }
  if (TF_GetCode(status) == TF_OK) {
    const float* input = static_cast<float*>(TF_TensorData(x));
    float* output = static_cast<float*>(TF_TensorData(y));
    for (int64_t i = 0, size = TF_TensorElementCount(x); i < size; ++i) output[i] = 2 * input[i];
  } else {
    TF_OpKernelContext_Failure(context, status);
  }
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  TF_DeleteStatus(status);
}

// Runs when the library is loaded.
static const bool registered = [] {
  TF_Status* status = TF_NewStatus();
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("Twice");
  TF_OpDefinitionBuilderAddInput(op, "x: float");
  TF_OpDefinitionBuilderAddOutput(op, "y: float");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, InferShape);
  TF_RegisterOpDefinition(op, status);
  TF_KernelBuilder* kernel = TF_NewKernelBuilder("Twice", "CPU", nullptr, Compute, nullptr);
  TF_RegisterKernelBuilder("Twice", kernel, status);
  TF_DeleteStatus(status);
  return true;
}();
