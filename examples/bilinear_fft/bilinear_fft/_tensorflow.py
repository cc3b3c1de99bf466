"""The ops in TensorFlow. Importing this registers their gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import _gradients, _ops


def invalid(message: str) -> tf.errors.OpError:
    return tf.errors.InvalidArgumentError(None, None, message)


def as_bottom(value: Any) -> tf.Tensor:
    return tf.convert_to_tensor(value, tf.float32)


def as_table(value: Any, dtype: str) -> tf.Tensor:
    with tf.device("CPU:0"):  # The kernels read these tables from host memory.
        return tf.cast(value, dtype)


def call(attrs: dict[str, Any], op: Callable[..., Any], *inputs: Any) -> Any:
    return op(*inputs, **attrs)


def _like(node: tf.Operation) -> Callable[..., Any]:
    names = ("output_dim", "sum_pool", "compute_size", "method")
    return functools.partial(call, {name: node.get_attr(name) for name in names})


@tf.RegisterGradient("CompactBilinearPool")
def _pool_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    return list(_gradients.of_pool(_like(op), op.inputs, gradient))


@tf.RegisterGradient("CompactBilinearPoolGrad")
def _second_gradient(op: tf.Operation, *upstream: tf.Tensor) -> list[tf.Tensor | None]:
    return list(_gradients.of_pool_grad(_like(op), op.inputs, *upstream))


def _length(matrix: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.cast(tf.shape(matrix)[1], matrix.dtype.real_dtype), matrix.dtype)


@tf.RegisterGradient("SequentialBatchFFT")
def _fft_gradient(op: tf.Operation, gradient: tf.Tensor) -> tf.Tensor:
    return _ops.sequential_batch_ifft(gradient, op.get_attr("compute_size")) * _length(gradient)


@tf.RegisterGradient("SequentialBatchIFFT")
def _ifft_gradient(op: tf.Operation, gradient: tf.Tensor) -> tf.Tensor:
    return _ops.sequential_batch_fft(gradient, op.get_attr("compute_size")) / _length(gradient)
