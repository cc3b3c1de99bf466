#pragma once

#include "absl/status/statusor.h"
#include "tensorflow/stream_executor/lib/status.h"

namespace stream_executor::port {
using ::absl::StatusOr;
}
