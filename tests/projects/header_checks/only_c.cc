// This takes the place of runtimes/all.cc, for a library that serves the C adapter alone.
#include <tf_build_ext/runtimes/c/adapter.h>

void tfop::detail::AddRuntimes() { AddCRuntime(); }
