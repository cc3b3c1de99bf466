// name tensorflow::errors::{IsAborted IsAlreadyExists IsCancelled IsDataLoss IsDeadlineExceeded
//   IsFailedPrecondition IsInternal IsInvalidArgument IsNotFound IsOutOfRange IsPermissionDenied
//   IsResourceExhausted IsUnauthenticated IsUnavailable IsUnimplemented IsUnknown}: absl::NAME
namespace tensorflow::errors {
using ::absl::NAME;
}
