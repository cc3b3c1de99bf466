"""Pooling in JAX, with its gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ._gradients import GRADIENTS

invalid = ValueError


def as_bottom(value: Any) -> Any:
    return value if isinstance(value, jax.Array) else jnp.asarray(value, "float32")


def as_table(value: Any, dtype: str) -> Any:
    # JAX has no int64 by default. It refuses a Python int that is too large, and wraps NumPy's.
    values = value if isinstance(value, jax.Array) else np.asarray(value).tolist()
    return jnp.asarray(values, jax.dtypes.canonicalize_dtype(dtype))


def call(attrs: dict[str, Any], op: Callable[..., Any], *inputs: Any) -> Any:
    def backward(inputs: Any, upstream: Any) -> Any:
        return GRADIENTS[op](functools.partial(call, attrs), inputs, *jax.tree.leaves(upstream))

    function = jax.custom_vjp(lambda *inputs: op(*inputs, **attrs))
    function.defvjp(lambda *inputs: (function(*inputs), inputs), backward)
    return function(*inputs)
