"""The gradients of the two pooling ops, for any framework.

A TFOP's .Gradient would have to return those of the signs too, which are constants. Here `call`
takes an op's function and its inputs, and adds the attrs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ._ops import compact_bilinear_pool, compact_bilinear_pool_grad


def of_pool(call: Callable[..., Any], inputs: Sequence[Any], upstream: Any) -> tuple[Any, ...]:
    return *call(compact_bilinear_pool_grad, *inputs, upstream), None, None, None, None


def of_pool_grad(
    call: Callable[..., Any], inputs: Sequence[Any], upstream1: Any, upstream2: Any
) -> tuple[Any, ...]:
    # Pooling is linear in each bottom, so the two ops are each other's gradients.
    first, second, *tables, top = inputs
    bottoms = call(compact_bilinear_pool_grad, upstream1, upstream2, *tables, top)
    top_gradient = call(compact_bilinear_pool, upstream1, second, *tables)
    top_gradient = top_gradient + call(compact_bilinear_pool, first, upstream2, *tables)
    return *bottoms, None, None, None, None, top_gradient


GRADIENTS: dict[Any, Callable[..., tuple[Any, ...]]] = {
    compact_bilinear_pool: of_pool,
    compact_bilinear_pool_grad: of_pool_grad,
}
