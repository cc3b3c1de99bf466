#pragma once

#include "tensorflow/core/protobuf/error_codes.pb.h"

namespace stream_executor::port {
namespace error = ::tensorflow::error;
}
