"""Pooling by a stride, and the matching unpooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from . import _ops
from ._checks import require_int32

TensorLike: TypeAlias = tf.types.experimental.TensorLike


class Pooled(NamedTuple):
    """The occupied cells, sorted, with as many rows as the input. Later rows are zero."""

    coordinates: tf.Tensor
    num_valid_coordinates: tf.Tensor
    features: tf.Tensor


def max_pool(
    coordinates: TensorLike,
    num_valid_coordinates: TensorLike,
    features: TensorLike,
    stride: int | Sequence[int] = 2,
    name: str | None = None,
) -> Pooled:
    """Take each channel's maximum over the valid rows in each cell, `coordinates // stride`.

    Args:
        coordinates: int32 [B, N, 2 or 3].
        num_valid_coordinates: int32 [B]. Later rows are ignored.
        features: float32 [B, N, C].
        stride: A cell's size, or one for each axis.
        name: A name for the op.
    """
    require_int32(coordinates=coordinates, num_valid_coordinates=num_valid_coordinates)
    inputs = coordinates, num_valid_coordinates, features
    return Pooled(*_ops.sparse_site_pool(*inputs, _strides(stride), "max", name=name))


def average_pool(
    coordinates: TensorLike,
    num_valid_coordinates: TensorLike,
    features: TensorLike,
    stride: int | Sequence[int] = 2,
    name: str | None = None,
) -> Pooled:
    """Like `max_pool`, with the mean of a cell's rows. Its empty sites do not count."""
    require_int32(coordinates=coordinates, num_valid_coordinates=num_valid_coordinates)
    inputs = coordinates, num_valid_coordinates, features
    return Pooled(*_ops.sparse_site_pool(*inputs, _strides(stride), "average", name=name))


def unpool(
    coordinates: TensorLike,
    num_valid_coordinates: TensorLike,
    pooled_coordinates: TensorLike,
    num_pooled_coordinates: TensorLike,
    pooled_features: TensorLike,
    stride: int | Sequence[int] = 2,
    name: str | None = None,
) -> tf.Tensor:
    """Give each valid row the features of its cell, or zeros if that is not among the pooled ones.

    The first two arguments are the fine sites. The next three are as pooling returns them.
    """
    require_int32(coordinates=coordinates, num_valid_coordinates=num_valid_coordinates)
    require_int32(
        pooled_coordinates=pooled_coordinates, num_pooled_coordinates=num_pooled_coordinates
    )
    pooled = pooled_coordinates, num_pooled_coordinates, pooled_features
    return _ops.sparse_site_unpool(
        coordinates, num_valid_coordinates, *pooled, _strides(stride), name=name
    )


def _strides(stride: int | Sequence[int]) -> list[int]:
    require_int32(stride=stride)
    return [int(size) for size in np.ravel(stride)]
