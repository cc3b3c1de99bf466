#pragma once

#include "tensorflow/core/platform/status.h"
#include "tensorflow/stream_executor/lib/error.h"

namespace stream_executor::port {
using ::absl::FailedPreconditionError;
using ::absl::InternalError;
using ::absl::Status;
using ::absl::UnimplementedError;
}  // namespace stream_executor::port
