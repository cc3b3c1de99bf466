// member Status::OK: absl::OkStatus()
static Status OK() { return Status(); }

// member Status::error_message: message()
// It refers to the status's own string, so that pointers into the result stay valid.
template <typename Rep = status_internal::StatusRep>
const std::string& error_message() const {
  static const std::string* const none = new std::string;
  if (IsInlined(rep_)) return *none;
  return std::invoke(&Rep::message, RepToPointer(rep_));  // a field or a function, by release
}

// constructor Status: absl::StatusCode
// It takes a tensorflow::error::Code, which has the same numbers.
template <typename Code, typename = decltype(Code::INVALID_ARGUMENT)>
Status(Code code, absl::string_view text) : Status(static_cast<absl::StatusCode>(code), text) {}
