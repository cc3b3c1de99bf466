// Ending the process on a mistake. An error code would not do, because a caller may ignore it.
#pragma once

#include <cstdlib>
#include <iostream>
#include <sstream>

namespace emulator {

template <class... Parts>
[[noreturn]] void Fail(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  std::cerr << "emulated GPU: " + message.str() + "\n";
  std::abort();
}

template <class... Parts>
[[noreturn]] void Lacks(const Parts&... parts) {
  Fail("the emulator lacks ", parts...);
}

}  // namespace emulator
