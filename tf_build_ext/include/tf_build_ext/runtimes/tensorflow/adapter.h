// Registering ops and kernels with TensorFlow: while the library loads, or later if it was not
// there.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "first_copy.h"
#include "op_kernel.h"
#include "static_shapes.h"
#include "tf_build_ext/core/register.h"
#include "xla_kernel.h"

#if defined(TFOP_RELOADABLE)
#include "reloadable_kernel.h"
#endif

TFOP_BEGIN_DETAIL

// Returns whether the process has TensorFlow 2.15 or later.
TFOP_COLD inline bool FindTensorFlow() {
  if (tf::api.NewStatus) return true;
  if (!tf::LoadApi()) return false;
  unpromised::for_kernels.Load();
  Find(string_api.data, "TF_StringGetDataPointer") && Find(string_api.size, "TF_StringGetSize") &&
      Find(string_api.release, "TF_StringDealloc") && Find(string_api.copy, "TF_StringCopy");
  return true;
}

TFOP_COLD inline void RegisterKernel(const Op& op, const char* name, const Kernel& kernel) {
  if (kernel.on_gpu && !CanFindStreams()) return;
  const tf::Owned<tf::Status> status(tf::api.NewStatus(), tf::api.DeleteStatus);
  tf::KernelBuilder* builder = tf::api.NewKernelBuilder(
      name, kernel.on_gpu ? "GPU" : "CPU",
#if defined(TFOP_RELOADABLE)
      kernel.on_gpu ? ReloadableKernel::Create<true> : ReloadableKernel::Create<false>,
      ReloadableKernel::Run, ReloadableKernel::Delete);
#else
      kernel.on_gpu ? CreateBoundKernel<true> : CreateBoundKernel<false>, Compute, DeleteKernel);
#endif
  for (int i = 0; i < op.attrs.size; ++i) {
    if (kernel.types[i] == DType::kAny) continue;
    tf::api.KernelBuilder_TypeConstraint(builder, op.attrs[i].name.data(),
                                         static_cast<int>(kernel.types[i]), status);
    ThrowIfFailed(status);
  }
  for (int i = 0; i < op.arguments.size; ++i) {
    if (kernel.on_gpu && (kernel.function.parameters[i].on_host || op.arguments[i].variable)) {
      tf::api.KernelBuilder_HostMemory(builder, op.arguments[i].name.data());
    }
  }
  tf::api.RegisterKernelBuilder(name, builder, status);
  ThrowIfFailed(status);
}

TFOP_COLD inline void RegisterDefinition(const Op& op, const char* name) {
  tf::OpDefinitionBuilder* builder = tf::api.NewOpDefinitionBuilder(name);
  for (const AttrDef& attr : op.attrs)
    tf::api.OpDefinitionBuilderAddAttr(builder, attr.spec.data());
  for (int i = 0; i < op.arguments.size; ++i) {
    const Argument& argument = op.arguments[i];
    std::string spec(argument.spec);
    if (argument.variable) spec = Concat({argument.name, ": resource"});
    if (argument.optional) spec.insert(spec.find(':') + 1, Concat({" N_", argument.name, " * "}));
    (i < op.inputs ? tf::api.OpDefinitionBuilderAddInput : tf::api.OpDefinitionBuilderAddOutput)(
        builder, spec.c_str());
  }
  for (const Argument& argument : op.arguments) {  // variables.h explains these.
    const std::string_view type = argument.spec.substr(argument.spec.find(':'));
    if (argument.variable)
      tf::api.OpDefinitionBuilderAddOutput(builder,
                                           Concat({argument.name, "_updated", type}).c_str());
  }
  // TensorFlow ignores the second argument. It would keep the result of any other op for constant
  // inputs, which an edit of a reloadable op has to change.
  if (op.stateful || op.variables || kIsReloadable)
    tf::api.OpDefinitionBuilderSetIsStateful(builder, true);
  tf::api.OpDefinitionBuilderSetShapeInferenceFunction(
      builder, reinterpret_cast<tf::ShapeFunction>(op.callback));
  const tf::Owned<tf::Status> status(tf::api.NewStatus(), tf::api.DeleteStatus);
  tf::api.RegisterOpDefinition(builder, status);
  ThrowIfFailed(status);
  RegisterXlaKernels(name);
}

inline bool has_registered = false;
inline bool is_routed = false;  // whether tf_build_ext.load decides what is registered

// Gives TensorFlow what the registry has gained since the last time.
TFOP_COLD inline void RegisterAdditions() {
  has_registered = true;
  static const Addition* const* next_addition = &TheRegistry().additions;
  static const Mistake* const* next_mistake = &TheRegistry().mistakes;
  for (; const Addition* addition = *next_addition; next_addition = &addition->next) {
    const Op& op = *addition->op;
#if defined(TFOP_RELOADABLE)
    Route::Set(op.name, &op);
#endif
    try {
      addition->kernel ? RegisterKernel(op, op.name.data(), *addition->kernel)
                       : RegisterDefinition(op, op.name.data());
    } catch (const Error& error) {
      AddMistake({"TensorFlow refuses the op ", op.name, ": ", error.what()});
    }
  }
  // The plugin's build would have failed on these, but another build would not.
  for (; const Mistake* mistake = *next_mistake; next_mistake = &mistake->next) {
    std::fprintf(stderr, "tf_build_ext/op.h: %s\n", mistake->message.c_str());
  }
}

TFOP_COLD inline const char* EarlierCopy() {
  static const char* const path = FindEarlierCopy();
  return path;
}

TFOP_END_DETAIL

// Registers the ops of a library that was loaded before TensorFlow. It returns whether TensorFlow
// has them, and may be called again.
TFOP_EXPORT TFOP_COLD inline bool tfop_register() {
  using namespace tfop::detail;
  if (!FindTensorFlow()) return false;
  if (is_routed) return true;
  if (!EarlierCopy()) return RegisterAdditions(), true;
  const auto earlier = reinterpret_cast<bool (*)()>(FindSymbolIn(EarlierCopy(), "tfop_register"));
  return earlier && earlier();
}

#if defined(TFOP_RELOADABLE)

// These are for tf_build_ext.load. The first returns null, or why it has failed.
TFOP_EXPORT TFOP_COLD inline const char* tfop_register_as(const char* op, const char* name) {
  using namespace tfop::detail;
  try {
    if (!FindTensorFlow()) return "TensorFlow 2.15 or later is not loaded.";
    const Op& found = *TheRegistry().Find(op);
    name = Route::Set(name, &found).name.data();
    RegisterDefinition(found, name);
    for (const Kernel* kernel = found.kernels; kernel; kernel = kernel->next) {
      RegisterKernel(found, name, *kernel);
    }
    return nullptr;
  } catch (const tfop::Error& error) {
    return TheRegistry().arena.Copy(error.what()).data();
  }
}

TFOP_EXPORT TFOP_COLD inline const void* tfop_find(const char* op) {
  return tfop::detail::TheRegistry().Find(op);
}

TFOP_EXPORT TFOP_COLD inline void tfop_route(const char* name, const void* op) {
  tfop::detail::is_routed = true;
  tfop::detail::Route::Set(name, static_cast<const tfop::detail::Op*>(op));
}

#endif

TFOP_BEGIN_DETAIL

TFOP_COLD inline std::string DescribeTensorFlow() {
  if (!FindTensorFlow()) return "null";
  Json json;
  json.Set("finds_streams", CanFindStreams());
  json.Set("xla_obstacle", Json::TextOrNull(Xla::Get().obstacle ? Xla::Get().obstacle : ""));
  json.Set("is_registered", has_registered);
  json.Set("is_second_copy", EarlierCopy() != nullptr);
  return json.Object();
}

TFOP_COLD inline void RegisterWhileLoading() {
  // With this variable, the loader looks at a library before anything is registered. It has the
  // library's path, because another thread may be loading another library meanwhile.
  const char* deferred = std::getenv("_TFOP_DEFER");
  if (!deferred ||
      FindSymbolIn(deferred, "tfop_register") != reinterpret_cast<void*>(tfop_register)) {
    tfop_register();
  }
}

TFOP_COLD inline void AddTensorFlowRuntime() {
  Registry& registry = TheRegistry();
  registry.named_callback = SetStaticShapes;
  registry.Export(tfop_register);
  registry.Export(tfop_infer_node);
#if defined(TFOP_RELOADABLE)
  registry.Export(tfop_register_as);
  registry.Export(tfop_find);
  registry.Export(tfop_route);
#endif
  AddRuntime({"tensorflow", nullptr, DescribeTensorFlow, RegisterWhileLoading, nullptr});
}

TFOP_END_DETAIL
