"""Pooling in PyTorch, with its gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from ._gradients import GRADIENTS

invalid = ValueError


def as_bottom(value: Any) -> Any:
    return value if torch.is_tensor(value) else torch.as_tensor(value, dtype=torch.float32)


def as_table(value: Any, dtype: str) -> Any:
    return torch.as_tensor(value, dtype=getattr(torch, dtype))


class _Op(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, attrs: dict[str, Any], op: Callable[..., Any], *inputs: Any) -> Any:
        ctx.gradient = functools.partial(GRADIENTS[op], functools.partial(call, attrs))
        ctx.save_for_backward(*inputs)
        return op(*inputs, **attrs)

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> Any:
        return None, None, *ctx.gradient(ctx.saved_tensors, *upstream)


def call(attrs: dict[str, Any], op: Callable[..., Any], *inputs: Any) -> Any:
    return _Op.apply(attrs, op, *(x.to(inputs[0].device) for x in inputs))
