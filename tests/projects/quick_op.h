// QUICK_OP(name, value) registers an op with no input and one int32 output, through the C API.
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

static bool RegisterQuickOp(const char* name, void (*compute)(void*, TF_OpKernelContext*)) {
  TF_Status* status = TF_NewStatus();
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder(name);
  TF_OpDefinitionBuilderAddOutput(op, "value: int32");
  TF_RegisterOpDefinition(op, status);
  TF_RegisterKernelBuilder(name, TF_NewKernelBuilder(name, "CPU", nullptr, compute, nullptr),
                           status);
  TF_DeleteStatus(status);
  return true;
}

static void OutputScalar(TF_OpKernelContext* context, int32_t value) {
  TF_Status* status = TF_NewStatus();
  TF_Tensor* output = TF_AllocateOutput(context, 0, TF_INT32, nullptr, 0, sizeof value, status);
  *static_cast<int32_t*>(TF_TensorData(output)) = value;
  TF_DeleteTensor(output);
  TF_DeleteStatus(status);
}

#ifdef _MSC_VER
#define QUICK_KEEP
#else
#define QUICK_KEEP __attribute__((used))
#endif
#define QUICK_TEXT(value) #value
#define QUICK_OP(name, value)                                           \
  QUICK_KEEP static const char kAnswer[] = "answer=" QUICK_TEXT(value); \
  static const bool kRegistered =                                       \
      RegisterQuickOp(name, [](void*, TF_OpKernelContext* c) { OutputScalar(c, value); })
