// Under a sanitizer absl adds fields to its hash tables. TensorFlow's library is built without one,
// and its half of the tables' code would misread them. The sanitizer's own checks are unaffected.
#pragma once
#pragma GCC system_header

#include_next <absl/base/config.h>

#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_HWADDRESS_SANITIZER
#undef ABSL_HAVE_MEMORY_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
