#pragma once

#include <optional>

namespace tensorflow::gtl {
using std::make_optional;
using std::nullopt;
using std::optional;
}  // namespace tensorflow::gtl
