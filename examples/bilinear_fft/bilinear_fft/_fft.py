"""FFTs of a matrix's rows, and their gradients."""

from __future__ import annotations

import tensorflow as tf

from . import _ops


def sequential_batch_fft(
    input: tf.types.experimental.TensorLike, compute_size: int = 128, name: str | None = None
) -> tf.Tensor:
    """Return the unscaled FFT of each row of a complex matrix, `compute_size` rows at a time."""
    return _ops.sequential_batch_fft(input, compute_size=compute_size, name=name)


def sequential_batch_ifft(
    input: tf.types.experimental.TensorLike, compute_size: int = 128, name: str | None = None
) -> tf.Tensor:
    """Return the inverse of `sequential_batch_fft`, which divides by the length of a row."""
    return _ops.sequential_batch_ifft(input, compute_size=compute_size, name=name)


def _length(matrix: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.cast(tf.shape(matrix)[1], matrix.dtype.real_dtype), matrix.dtype)


@tf.RegisterGradient("SequentialBatchFFT")
def _fft_gradient(op: tf.Operation, gradient: tf.Tensor) -> tf.Tensor:
    return sequential_batch_ifft(gradient, op.get_attr("compute_size")) * _length(gradient)


@tf.RegisterGradient("SequentialBatchIFFT")
def _ifft_gradient(op: tf.Operation, gradient: tf.Tensor) -> tf.Tensor:
    return sequential_batch_fft(gradient, op.get_attr("compute_size")) / _length(gradient)
