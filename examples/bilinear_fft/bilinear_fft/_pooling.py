"""Compact bilinear pooling (Gao et al. 2016)."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from . import _ops


def compact_bilinear_pooling_layer(
    bottom1: Any,
    bottom2: Any,
    output_dim: int,
    sum_pool: bool = True,
    rand_h_1: Any = None,
    rand_s_1: Any = None,
    rand_h_2: Any = None,
    rand_s_2: Any = None,
    seed_h_1: int = 1,
    seed_s_1: int = 3,
    seed_h_2: int = 5,
    seed_s_2: int = 7,
    sequential: bool = True,
    compute_size: int = 128,
) -> Any:
    """Return the circular convolution of the count sketches of two NHWC float32 tensors.

    The result is [batch, output_dim], summed over pixels, or [batch, height, width, output_dim]
    without `sum_pool`. A sketch adds channel c, times rand_s[c], to bucket rand_h[c]. A table that
    is not given is drawn from its seed. Working memory holds `compute_size` pixels, or all of them
    without `sequential`. The tensors may be TensorFlow's, JAX's or PyTorch's.
    """
    framework = _framework_of(bottom1, bottom2)
    if output_dim < 1:
        raise framework.invalid(f"output_dim must be at least 1, but is {output_dim}")
    first, second = map(framework.as_bottom, (bottom1, bottom2))
    tables = (
        *_sketch(framework, first, output_dim, rand_h_1, rand_s_1, seed_h_1, seed_s_1),
        *_sketch(framework, second, output_dim, rand_h_2, rand_s_2, seed_h_2, seed_s_2),
    )
    attrs = {
        "output_dim": output_dim,
        "sum_pool": sum_pool,
        "compute_size": compute_size if sequential else sys.maxsize,
    }
    return framework.call(attrs, _ops.compact_bilinear_pool, first, second, *tables)


def _framework_of(*bottoms: Any) -> Any:
    """Return the module for these tensors. NumPy's arrays and lists go to TensorFlow."""
    jax, torch = map(sys.modules.get, ("jax", "torch"))
    if jax and any(isinstance(x, jax.Array) for x in bottoms):
        from . import _jax

        return _jax
    if torch and any(map(torch.is_tensor, bottoms)):
        from . import _torch

        return _torch
    if f"{__package__}._tensorflow" not in sys.modules:
        raise TypeError("Pass a tensor of JAX or PyTorch as a bottom, or install TensorFlow.")
    from . import _tensorflow

    return _tensorflow


def _sketch(
    framework: Any, bottom: Any, output_dim: int, buckets: Any, signs: Any, seed_h: int, seed_s: int
) -> tuple[Any, Any]:
    if buckets is None:
        buckets = _random_integers(seed_h, int(output_dim), _channels(bottom))
    if signs is None:
        signs = 2 * _random_integers(seed_s, 2, _channels(bottom)) - 1
    return framework.as_table(buckets, "int64"), framework.as_table(signs, "float32")


def _channels(bottom: Any) -> int:
    if bottom.shape == ():
        return 0  # The op itself reports the wrong rank.
    if bottom.shape[-1] is None:
        raise ValueError(
            f"A sketch is drawn for a known number of channels, but the shape is {bottom.shape}. "
            "Set the last size with tf.ensure_shape, or pass rand_h and rand_s."
        )
    return int(bottom.shape[-1])


def _random_integers(seed: int, limit: int, size: int) -> np.ndarray:
    return np.random.RandomState(seed).randint(limit, size=size)
