"""An op under torch.vmap and torch.func, which cannot differentiate an operator by itself."""

from __future__ import annotations

from typing import Any, NoReturn

import torch

from ._node import Node, flat


def is_transforming() -> bool:
    """functionalize is left out, because it takes an operator and no autograd.Function."""
    innermost = torch._C._functorch.peek_interpreter_stack()
    return innermost is not None and innermost.key().name != "Functionalize"


def refuse_forward_mode(op: str) -> NoReturn:
    raise NotImplementedError(f"{op} has no forward-mode derivative.")


class Transformable(torch.autograd.Function):  # type: ignore[misc]
    """Its tensors are flat. `run` takes an op, its inputs and its attrs."""

    @staticmethod
    def forward(node: Node, run: Any, *inputs: Any) -> Any:
        return tuple(flat(run(node.op, node.inputs(inputs), node.json)))

    @staticmethod
    def setup_context(ctx: Any, arguments: Any, outputs: Any) -> None:
        node, ctx.run, *inputs = arguments
        ctx.node, groups = node, node.outputs(outputs)
        ctx.mark_non_differentiable(*flat([groups[index] for index in node.op.saved]))
        ctx.save_for_backward(*node.kept(inputs, outputs))

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> Any:
        node = ctx.node
        return None, None, *node.gradients(ctx.saved_tensors, node.outputs(upstream), ctx.run)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> NoReturn:
        refuse_forward_mode(ctx.node.op.name)

    @staticmethod
    def vmap(info: Any, axes: Any, node: Node, run: Any, *given: Any) -> Any:
        def call(tensors: Any) -> Any:
            return Transformable.apply(node, run, *tensors)

        size, varies = info.batch_size, [axis is not None for axis in axes[2:]]
        pairs = zip(given, axes[2:], strict=True)
        inputs = [x if axis is None else x.movedim(axis, 0) for x, axis in pairs]
        if shared := node.shared_by_batch(varies):
            pairs = zip(inputs, shared, strict=True)
            return call(x.expand(size, *x.shape) if flag else x for x, flag in pairs), 0
        if size == 0:
            raise ValueError(
                f"{node.op.name} runs in a loop here, so vmap needs at least one item."
            )
        items = (
            call(x[item] if flag else x for x, flag in zip(inputs, varies, strict=True))
            for item in range(size)
        )
        return tuple(map(torch.stack, zip(*items, strict=True))), 0
