"""The outputs' shapes for symbolic sizes, where they come from a function that takes numbers.

It is tried on a few sizes, to find a linear formula. The library checks each call's real shapes,
so a formula that fails for others gives an error.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from ._node import Node, Spec, flat, grouped


def fit_shapes(node: Node, inputs: Sequence[Any]) -> list[Spec]:
    symbols = list(dict.fromkeys(n for x in inputs for n in x.shape if not isinstance(n, int)))

    def infer(values: Sequence[int]) -> list[Spec]:
        numbers = dict(zip(symbols, values, strict=True))
        return node.infer([Spec(x.dtype, [numbers.get(n, n) for n in x.shape]) for x in inputs])

    def sizes(values: Sequence[int]) -> list[int]:
        return flat([spec.shape for spec in infer(values)])

    start = [60 + index for index in range(len(symbols))]
    specs = infer(start)
    if symbols and all(spec.is_known for spec in specs):
        base = sizes(start)
        moved = (sizes([n + (n == chosen) for n in start]) for chosen in start)
        slopes = [list(map(operator.sub, after, base)) for after in moved]

        def formula(values: Sequence[Any]) -> list[Any]:
            return [
                size
                + sum(row[i] * (x - n) for row, x, n in zip(slopes, values, start, strict=True))
                for i, size in enumerate(base)
            ]

        far = [n * 11 + 1 for n in start]
        if formula(far) == sizes(far):
            shapes = grouped(formula(symbols), [len(spec.shape) for spec in specs])
            return [Spec(spec.dtype, shape) for spec, shape in zip(specs, shapes, strict=True)]
    raise ValueError(
        f"{node.op.name}: JAX has symbolic sizes here, and the op's shape function is not linear "
        "in them. Use fixed sizes. A Keras layer can define compute_output_shape instead."
    )
