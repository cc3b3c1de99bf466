// The code that all ops of a library share. With TFOP_SEPARATE_RUNTIME it is compiled here, once,
// and an op's source compiles in half the time.
#include <tf_build_ext/runtimes/all.h>
