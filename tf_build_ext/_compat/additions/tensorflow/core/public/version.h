// name TF_VERSION_STRING: the same macro from tensorflow/core/public/release_version.h
#include "tensorflow/core/public/release_version.h"
