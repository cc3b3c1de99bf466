"""Advice for old code that no header can mend."""

from __future__ import annotations

_STREAM = r".*\b(stream_executor|se|gputools)::Stream"

# By SCOPE::NAME, of a name that was not found.
BY_NAME = (
    (
        rf"{_STREAM}::Then(Blas|Fft)\w*",
        "Call cuBLAS or cuFFT on the stream of context->eigen_gpu_device(), and list the library "
        "in cuda_libraries.",
    ),
    (
        rf"{_STREAM}::Then(Mem\w+|WaitFor|RecordEvent|DoHostCallback)",
        "Drop 'Then' from the name, and check the absl::Status that the method now returns.",
    ),
    (
        rf"{_STREAM}::Then[A-Z]\w*",
        "Call the CUDA library itself, on the stream of context->eigen_gpu_device().",
    ),
    (
        rf"{_STREAM}::implementation|.*::(Cuda|Gpu)StreamMemberHack|.*::AsCUDAStreamValue",
        "Get the cudaStream_t from context->eigen_gpu_device().stream().",
    ),
    (
        r".*AllocationAttributes\b.*::no_retry_on_failure",
        "Set retry_on_failure, which means the opposite.",
    ),
    (
        r".*bfloat16\b.*::(round_to_bfloat16|truncate_to_bfloat16|highest|lowest|epsilon)",
        "bfloat16 is Eigen's now: convert with static_cast, and use std::numeric_limits.",
    ),
    (
        r".*string_view\b.*::(ToString|Consume)",
        "StringPiece is a std::string_view now: use std::string(piece) and absl/strings/match.h.",
    ),
    (
        r"(.*::)?cub\b.*::((Constant|Counting|Transform)InputIterator|Sum|Max|Min|Equality)",
        "CUDA 13's CUB dropped it: use its counterpart in Thrust or cuda::std, or CUDA 12.",
    ),
)

# By the text of the compiler's output.
BY_TEXT = (
    (
        r"DataTypeToEnum<(?:T> \[with T=)?(?:std|tsl|tensorflow)::(?:\w+::)?(?:basic_)?string\b",
        "String tensors hold tensorflow::tstring now: write flat<tstring>() and the like.",
    ),
    (
        r"error: (?:reference to )?'u?int[24]' is ambiguous",
        "TensorFlow now has types named int2, int4, uint2 and uint4. For CUDA's, write ::int4 and "
        "the like.",
    ),
)
