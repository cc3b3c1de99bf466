"""A node's tensors are one flat list, though an argument of its op may be a list itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


def by_argument(op: Any, arguments: Sequence[Any], tensors: Sequence[Any]) -> list[Any]:
    """Group a flat list of tensors into a tensor or a list for each argument."""
    remaining, grouped = iter(tensors), []
    for arg in arguments:
        if arg.number_attr or arg.type_list_attr:
            length = op.get_attr(arg.number_attr or arg.type_list_attr)
            grouped.append(
                [next(remaining) for _ in (range(length) if arg.number_attr else length)]
            )
        else:
            grouped.append(next(remaining))
    return grouped
