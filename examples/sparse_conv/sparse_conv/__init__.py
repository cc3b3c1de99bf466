"""Submanifold sparse convolutions for TensorFlow. Keras 3 layers are in `sparse_conv.layers`."""

from __future__ import annotations

# This comes first so that a missing or mismatched TensorFlow gets a clear error.
from . import _ops  # isort: split

import tensorflow as tf

from . import _gradients  # noqa: F401 (importing it registers the gradients)
from ._checks import require_int32
from ._pooling import average_pool, max_pool, unpool
from ._voxelize import voxelize

__all__ = [
    "average_pool",
    "max_pool",
    "submanifold_sparse_conv2d",
    "submanifold_sparse_conv3d",
    "unpool",
    "voxelize",
]


def submanifold_sparse_conv2d(
    coordinates: tf.types.experimental.TensorLike,
    num_valid_coordinates: tf.types.experimental.TensorLike,
    input_features: tf.types.experimental.TensorLike,
    filter: tf.types.experimental.TensorLike,
    name: str | None = None,
) -> tf.Tensor:
    """Like `submanifold_sparse_conv3d`, with coordinates [B, N, 2] and two filter sizes."""
    require_int32(coordinates=coordinates, num_valid_coordinates=num_valid_coordinates)
    return _ops.submanifold_sparse_conv2d(
        coordinates, num_valid_coordinates, input_features, filter, name=name
    )


def submanifold_sparse_conv3d(
    coordinates: tf.types.experimental.TensorLike,
    num_valid_coordinates: tf.types.experimental.TensorLike,
    input_features: tf.types.experimental.TensorLike,
    filter: tf.types.experimental.TensorLike,
    name: str | None = None,
) -> tf.Tensor:
    """Compute a dense SAME convolution at the active sites only.

    Args:
        coordinates: int32 [B, N, 3]. Of rows with equal coordinates, the last is the one read.
        num_valid_coordinates: int32 [B]. Later rows are ignored, and give zero.
        input_features: float32 [B, N, Cin].
        filter: float32 [k0, k1, k2, Cin, Cout], with odd sizes.
        name: A name for the op.

    Returns:
        float32 [B, N, Cout].
    """
    require_int32(coordinates=coordinates, num_valid_coordinates=num_valid_coordinates)
    return _ops.submanifold_sparse_conv3d(
        coordinates, num_valid_coordinates, input_features, filter, name=name
    )
