// The runtimes that a library serves. Each is an adapter, which walks the registry and has its own
// kind of Call.
#pragma once

#include "c/adapter.h"
#include "litert/adapter.h"
#include "tensorflow/adapter.h"
#include "xla/adapter.h"

TFOP_BEGIN_DETAIL

TFOP_RUNTIME void AddRuntimes() {
  AddCRuntime();
  AddLiteRtRuntime();
  AddXlaRuntime();
  AddTensorFlowRuntime();
}

TFOP_END_DETAIL
