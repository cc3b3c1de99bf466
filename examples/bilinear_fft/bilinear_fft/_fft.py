"""FFTs of a matrix's rows."""

from __future__ import annotations

from typing import Any

from . import _ops


def sequential_batch_fft(input: Any, compute_size: int = 128, name: str | None = None) -> Any:
    """Return the unscaled FFT of each row of a complex matrix, `compute_size` rows at a time."""
    return _ops.sequential_batch_fft(input, compute_size=compute_size, name=name)


def sequential_batch_ifft(input: Any, compute_size: int = 128, name: str | None = None) -> Any:
    """Return the inverse of `sequential_batch_fft`, which divides by the length of a row."""
    return _ops.sequential_batch_ifft(input, compute_size=compute_size, name=name)
