#pragma once

#include <memory>
#include <utility>

#include "absl/memory/memory.h"

namespace tensorflow {

using ::absl::WrapUnique;

template <typename T, typename... Arguments>
std::unique_ptr<T> MakeUnique(Arguments&&... arguments) {
  return std::make_unique<T>(std::forward<Arguments>(arguments)...);
}

}  // namespace tensorflow
