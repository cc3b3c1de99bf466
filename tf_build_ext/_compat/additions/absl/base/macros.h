// always
// Status, int64 and string are deprecated, and each use of one would print a warning.
#ifdef ABSL_DEPRECATE_AND_INLINE
#undef ABSL_DEPRECATE_AND_INLINE
#define ABSL_DEPRECATE_AND_INLINE()
#endif
