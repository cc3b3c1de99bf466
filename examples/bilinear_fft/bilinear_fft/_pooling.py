"""Compact bilinear pooling (Gao et al. 2016), and its gradients."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np
import tensorflow as tf

from . import _ops


def compact_bilinear_pooling_layer(
    bottom1: tf.types.experimental.TensorLike,
    bottom2: tf.types.experimental.TensorLike,
    output_dim: int,
    sum_pool: bool = True,
    rand_h_1: tf.types.experimental.TensorLike | None = None,
    rand_s_1: tf.types.experimental.TensorLike | None = None,
    rand_h_2: tf.types.experimental.TensorLike | None = None,
    rand_s_2: tf.types.experimental.TensorLike | None = None,
    seed_h_1: int = 1,
    seed_s_1: int = 3,
    seed_h_2: int = 5,
    seed_s_2: int = 7,
    sequential: bool = True,
    compute_size: int = 128,
) -> tf.Tensor:
    """Return the circular convolution of the count sketches of two NHWC float32 tensors.

    The result is [batch, output_dim], summed over pixels, or [batch, height, width, output_dim]
    without `sum_pool`. A sketch adds channel c, times rand_s[c], to bucket rand_h[c]. A table that
    is not given is drawn from its seed. Working memory holds `compute_size` pixels, or all of them
    without `sequential`.
    """
    if output_dim < 1:
        raise tf.errors.InvalidArgumentError(
            None, None, f"output_dim must be at least 1, but is {output_dim}"
        )
    first, second = (tf.convert_to_tensor(bottom, tf.float32) for bottom in (bottom1, bottom2))
    return _ops.compact_bilinear_pool(
        first,
        second,
        *_sketch(first, output_dim, rand_h_1, rand_s_1, seed_h_1, seed_s_1),
        *_sketch(second, output_dim, rand_h_2, rand_s_2, seed_h_2, seed_s_2),
        output_dim=output_dim,
        sum_pool=sum_pool,
        compute_size=compute_size if sequential else sys.maxsize,
    )


def _sketch(
    bottom: tf.Tensor, output_dim: int, buckets: Any, signs: Any, seed_h: int, seed_s: int
) -> tuple[tf.Tensor, tf.Tensor]:
    if buckets is None:
        buckets = _random_integers(seed_h, int(output_dim), _channels(bottom))
    if signs is None:
        signs = 2 * _random_integers(seed_s, 2, _channels(bottom)) - 1
    with tf.device("CPU:0"):  # The kernels read these tables from host memory.
        return tf.cast(buckets, tf.int64), tf.cast(signs, tf.float32)


def _channels(bottom: tf.Tensor) -> int:
    if bottom.shape.rank == 0:
        return 0  # The op itself reports the wrong rank.
    if bottom.shape[-1] is None:
        raise ValueError(
            f"A sketch is drawn for a known number of channels, but the shape is {bottom.shape}. "
            "Set the last size with tf.ensure_shape, or pass rand_h and rand_s."
        )
    return int(bottom.shape[-1])


def _random_integers(seed: int, limit: int, size: int) -> np.ndarray:
    return np.random.RandomState(seed).randint(limit, size=size)


def _attributes(op: tf.Operation) -> dict[str, Any]:
    return {
        name: op.get_attr(name) for name in ("output_dim", "sum_pool", "compute_size", "method")
    }


@tf.RegisterGradient("CompactBilinearPool")
def _gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    bottoms = _ops.compact_bilinear_pool_grad(*op.inputs, gradient, **_attributes(op))
    return [*bottoms, None, None, None, None]


@tf.RegisterGradient("CompactBilinearPoolGrad")
def _second_gradient(
    op: tf.Operation, upstream1: tf.Tensor, upstream2: tf.Tensor
) -> list[tf.Tensor | None]:
    # Pooling is linear in each bottom, so the two ops are each other's gradients.
    first, second, *tables, top = op.inputs
    pool = functools.partial(_ops.compact_bilinear_pool, **_attributes(op))
    bottoms = _ops.compact_bilinear_pool_grad(upstream1, upstream2, *tables, top, **_attributes(op))
    top_gradient = pool(upstream1, second, *tables) + pool(first, upstream2, *tables)
    return [*bottoms, None, None, None, None, top_gradient]
