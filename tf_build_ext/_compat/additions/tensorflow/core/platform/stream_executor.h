// always
#include "tensorflow/stream_executor/lib/statusor.h"
