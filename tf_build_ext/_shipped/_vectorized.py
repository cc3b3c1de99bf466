"""tf.vectorized_map with no loop, for ops that are Batched."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import tensorflow as tf

from ._arguments import by_argument


def register_converter(op: str, batched: Sequence[bool]) -> None:
    """`batched` says for each input whether its shape begins with "...", as outputs' do."""
    _register(op, functools.partial(_convert, batched))


def refuse_vectorized_map(op: str) -> None:
    """TensorFlow's loop would update a variable once more than there are items."""

    def refuse(pfor: Any, call: Any) -> NoReturn:
        raise ValueError(
            f"{op} updates a variable, which tf.vectorized_map cannot do. Use tf.map_fn."
        )

    _register(op, refuse)


def _register(op: str, convert: Callable[[Any, Any], Any]) -> None:
    # The registry is private. If it has moved, or has the op already, TensorFlow's loop remains.
    with contextlib.suppress(KeyError, AttributeError, AssertionError):
        pfor = sys.modules["tensorflow.python.ops.parallel_for.pfor"]
        pfor.RegisterPFor(op)(functools.partial(convert, pfor))


def _convert(batched: Sequence[bool], pfor: Any, call: Any) -> Any:
    definition = call.op.op_def
    groups = by_argument(call.op, definition.input_arg, range(call.num_inputs))
    has_batch = [
        flag for flag, group in zip(batched, groups, strict=True) for _ in tf.nest.flatten(group)
    ]
    if any(
        given.is_stacked and not flag for given, flag in zip(call.inputs, has_batch, strict=True)
    ):
        # TensorFlow then uses its loop, if that is allowed.
        raise pfor.ConversionNotImplementedError(
            f'an input of {definition.name} varies, and its shape does not begin with "...".'
        )
    call.stack_inputs([index for index, flag in enumerate(has_batch) if flag])
    attrs = {name: x for name, x in call.op.node_def.attr.items() if not name.startswith("_")}
    inputs, dtypes = [given.t for given in call.inputs], [x.dtype for x in call.op.outputs]
    # Unlike Graph.create_op, this tells a GradientTape of the node.
    outputs = pfor._create_op(call.op.type, inputs, dtypes, attrs=attrs).outputs
    for output, single in zip(outputs, call.op.outputs, strict=True):
        output.set_shape(tf.TensorShape([None]).concatenate(single.shape))
    return [pfor.wrap(output, True) for output in outputs]
