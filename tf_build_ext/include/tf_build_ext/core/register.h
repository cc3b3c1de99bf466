// Checking ops and kernels as their static initializers run, and adding them to the registry.
#pragma once

#include "check.h"
#include "registry.h"

TFOP_BEGIN_DETAIL

TFOP_COLD inline void AddMistake(Pieces message) {
  Registry& registry = TheRegistry();
  Mistake* mistake = new Mistake{Concat(message), nullptr};
  *registry.last_mistake = mistake;
  registry.last_mistake = &mistake->next;
}

TFOP_COLD inline void AddToRegistry(const Op& op, const Kernel* kernel) {
  Registry& registry = TheRegistry();
  Addition* addition = new Addition{&op, kernel, nullptr};
  *registry.last_addition = addition;
  registry.last_addition = &addition->next;
}

TFOP_COLD inline void AddRuntime(Runtime runtime) {
  runtime.next = TheRegistry().runtimes;
  TheRegistry().runtimes = new Runtime(runtime);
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
      AddToRegistry(*op, &kernel);
    } catch (const Error& error) {
      AddMistake(
          {"The kernel ", kernel.source, " does not fit the op ", op->name, ": ", error.what()});
    }
  }
  for (const Runtime* runtime = registry.runtimes; runtime; runtime = runtime->next) {
    if (runtime->catch_up) runtime->catch_up();
  }
}

TFOP_RUNTIME void RegisterOp(Op& op) {
  Registry& registry = TheRegistry();
  if (!registry.register_waiting) AddRuntimes();
  registry.register_waiting = RegisterWaitingKernels;
  try {
    if (registry.Find(op.name)) {
      Invalid({"it is defined twice. Keep TFOP in one source, not in a header."});
    }
    op.next = registry.ops;
    registry.ops = &op;
    ParseOp(op);
    CheckNames(op);
    CheckShapeFunctions(op);
    CheckOptionalInputs(op);
    CheckSaved(op);
    if (op.batched) CheckBatched(op);
    op.valid = true;
    AddToRegistry(op, nullptr);
  } catch (const Error& error) {
    AddMistake({"The op ", op.name, " cannot be registered: ", error.what()});
  }
  RegisterWaitingKernels();
}

TFOP_END_DETAIL
