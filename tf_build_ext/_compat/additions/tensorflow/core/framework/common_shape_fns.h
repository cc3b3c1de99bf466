// always
#include "tensorflow/core/framework/kernel_shape_util.h"
