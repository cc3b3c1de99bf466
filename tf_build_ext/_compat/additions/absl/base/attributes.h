// always
// TensorFlow marks its older spellings with this.
#undef ABSL_DEPRECATED
#define ABSL_DEPRECATED(message)
