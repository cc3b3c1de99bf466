// Registering ops and kernels with TensorFlow, while the library loads.
#pragma once

#include "check.h"
#include "op_kernel.h"
#include "runtime.h"
#include "static_shapes.h"
#include "xla_kernel.h"

#if defined(TFOP_RELOADABLE)
#include <cstdlib>

#include "reloadable_kernel.h"

// These are for tf_build_ext.load. The first returns null, or why it has failed.
TFOP_EXPORT inline const char* tfop_register_as(const char* op, const char* name);
TFOP_EXPORT inline const void* tfop_find(const char* op);
TFOP_EXPORT inline void tfop_route(const char* name, const void* op);
#endif

TFOP_BEGIN_DETAIL

// Returns null, or the name of a function that this process lacks.
TFOP_COLD inline const char* MissingFunction() {
  static const char* const missing = c::LoadApi();
  return missing;
}

// tf_build_ext.load first looks at a library's ops, and then says which names to register.
TFOP_COLD inline bool IsDeferred() {
#if defined(TFOP_RELOADABLE)
  return std::getenv("_TFOP_DEFER") != nullptr;
#else
  return false;
#endif
}

TFOP_COLD inline void RegisterKernel(const Op& op, const char* name, const Kernel& kernel) {
  if (kernel.on_gpu && !StreamFinder::Get()) {
    return TheRegistry().Add(op.name, "gpu kernel left out", {kernel.source});
  }
  const c::Owned<c::Status> status(c::api.NewStatus(), c::api.DeleteStatus);
  c::KernelBuilder* builder = c::api.NewKernelBuilder(
      name, kernel.on_gpu ? "GPU" : "CPU",
#if defined(TFOP_RELOADABLE)
      kernel.on_gpu ? ReloadableKernel::Create<true> : ReloadableKernel::Create<false>,
      ReloadableKernel::Run, ReloadableKernel::Delete);
#else
      kernel.on_gpu ? CreateInstance<true> : CreateInstance<false>, Compute, DeleteKernel);
#endif
  for (int i = 0; i < op.attrs.size; ++i) {
    if (kernel.types[i] == DType::kAny) continue;
    c::api.KernelBuilder_TypeConstraint(builder, op.attrs[i].name.data(),
                                        static_cast<int>(kernel.types[i]), status);
    ThrowIfFailed(status);
  }
  for (int i = 0; i < op.arguments.size; ++i) {
    if (kernel.on_gpu && kernel.function.parameters[i].on_host) {
      c::api.KernelBuilder_HostMemory(builder, op.arguments[i].name.data());
    }
  }
  c::api.RegisterKernelBuilder(name, builder, status);
  ThrowIfFailed(status);
}

// Registers the kernels whose ops have come.
TFOP_COLD inline void RegisterWaitingKernels() {
  Registry& registry = TheRegistry();
  for (Kernel** link = &registry.waiting; *link;) {
    Kernel& kernel = **link;
    Op* op = registry.Find(kernel.op_name);
    if (!op) {
      link = &kernel.next;
      continue;
    }
    *link = kernel.next;
    if (!op->valid) continue;
    try {
      FitKernel(*op, kernel);
      kernel.next = op->kernels;
      op->kernels = &kernel;
      registry.Add(op->name, "kernel", {kernel.on_gpu ? "GPU" : "CPU"});
      for (const DType dtype : kernel.types) registry.Add(op->name, "dtype", {InfoOf(dtype).name});
      registry.Add(op->name, "xla obstacle", {XlaObstacle(*op, kernel)});
      for (const Parameter& parameter : kernel.function.parameters) {
        if (parameter.dynamic) registry.Add(op->name, "dynamic", {});
      }
      for (int i = 0; kernel.on_gpu && i < op->arguments.size; ++i) {
        if (kernel.function.parameters[i].on_host) registry.Add(op->name, "on host", {i});
      }
      if (!MissingFunction() && !IsDeferred()) RegisterKernel(*op, op->name.data(), kernel);
    } catch (const Error& error) {
      registry.AddError(op->name, {"The kernel ", kernel.source, " does not fit the op ", op->name,
                                   ": ", error.what()});
    }
  }
}

TFOP_COLD inline void RegisterDefinition(const Op& op, const char* name,
                                         c::ShapeFunction shape_function) {
  c::OpDefinitionBuilder* builder = c::api.NewOpDefinitionBuilder(name);
  for (const Attr& attr : op.attrs) c::api.OpDefinitionBuilderAddAttr(builder, attr.spec.data());
  for (int i = 0; i < op.arguments.size; ++i) {
    (i < op.inputs ? c::api.OpDefinitionBuilderAddInput : c::api.OpDefinitionBuilderAddOutput)(
        builder, op.arguments[i].spec.data());
  }
  // TensorFlow ignores the second argument. It would keep the result of any other op for constant
  // inputs, which an edit of a reloadable op has to change.
  if (op.stateful || kIsReloadable) c::api.OpDefinitionBuilderSetIsStateful(builder, true);
  c::api.OpDefinitionBuilderSetShapeInferenceFunction(builder, shape_function);
  const c::Owned<c::Status> status(c::api.NewStatus(), c::api.DeleteStatus);
  c::api.RegisterOpDefinition(builder, status);
  ThrowIfFailed(status);
  RegisterXlaKernels(name);
}

TFOP_COLD inline void DescribeOp(const Op& op) {
  Registry& registry = TheRegistry();
  registry.Add(op.name, "doc", {op.doc});
  if (!op.gradient.empty()) registry.Add(op.name, "gradient", {op.gradient});
  if (op.stateful) registry.Add(op.name, "stateful", {});
  if (op.batched) registry.Add(op.name, "batched", {});
  for (const Attr& attr : op.attrs) registry.Add(op.name, "attr", {attr.spec});
  if (op.shapes_need_attrs) registry.Add(op.name, "shapes need attrs", {});
  for (int i = 0; i < op.arguments.size; ++i) {
    const Argument& argument = op.arguments[i];
    registry.Add(op.name, i < op.inputs ? "input" : "output",
                 {argument.spec, argument.pattern.text});
    if (argument.saved) registry.Add(op.name, "saved", {argument.name});
  }
}

TFOP_RUNTIME void RegisterOp(Op& op, c::ShapeFunction shape_function) {
  Registry& registry = TheRegistry();
  const bool is_repeated = registry.Find(op.name);
  registry.exported = reinterpret_cast<void (*)()>(tfop_infer_shapes);
  registry.register_waiting = RegisterWaitingKernels;
  if (!registry.ops) input_shortcut.Find();
  if (!is_repeated) {
    op.next = registry.ops;
    registry.ops = &op;
  }
  try {
    if (is_repeated) Invalid({"it is defined twice. Keep TFOP in one source, not in a header."});
    ParseOp(op);
    CheckShapeFunctions(op);
    CheckSaved(op);
    if (op.batched) CheckBatched(op);
    op.valid = true;
    DescribeOp(op);
    if (MissingFunction()) {
      Invalid({"TensorFlow 2.15 or later is not loaded: there is no ", MissingFunction(), "."});
    }
#if defined(TFOP_RELOADABLE)
    Route::Set(op.name, &op).shape_function = shape_function;
    registry.exported = reinterpret_cast<void (*)()>(tfop_register_as);
    registry.exported = reinterpret_cast<void (*)()>(tfop_find);
    registry.exported = reinterpret_cast<void (*)()>(tfop_route);
#endif
    if (!IsDeferred()) RegisterDefinition(op, op.name.data(), shape_function);
    if (Xla::Get().obstacle) registry.Add(op.name, "xla unavailable", {Xla::Get().obstacle});
  } catch (const Error& error) {
    registry.AddError(op.name, {"The op ", op.name, " cannot be registered: ", error.what()});
  }
  RegisterWaitingKernels();
}

TFOP_END_DETAIL

#if defined(TFOP_RELOADABLE)

TFOP_EXPORT TFOP_COLD inline const char* tfop_register_as(const char* op, const char* name) {
  using namespace tfop::detail;
  try {
    const Op& found = *TheRegistry().Find(op);
    name = Route::Set(name, &found).name.data();
    RegisterDefinition(found, name, Route::Find(op)->shape_function);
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
  tfop::detail::Route::Set(name, static_cast<const tfop::detail::Op*>(op));
}

#endif
