#pragma once

#include "tensorflow/core/lib/gtl/array_slice.h"

namespace stream_executor::port {
using ::tensorflow::gtl::ArraySlice;
using ::tensorflow::gtl::MutableArraySlice;
}  // namespace stream_executor::port
