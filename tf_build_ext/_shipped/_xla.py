"""What XLA needs to know of a portable op's nodes. The library itself compiles and runs them."""

from __future__ import annotations

import contextlib
from typing import Any

import tensorflow as tf


def keep_out_of_xla(op: Any) -> None:
    """Keep automatic clustering from trying an op that XLA cannot run."""
    with contextlib.suppress(AttributeError):  # The method is private.
        op._set_attr("_XlaCompile", tf.compat.v1.AttrValue(b=False))


def refuse_strings(op: Any) -> None:
    """XLA would stop at the first node with strings, before the op's kernel could say why."""
    has_strings = [any(x.dtype == tf.string for x in group) for group in (op.inputs, op.outputs)]
    # TensorFlow computes a node with constant inputs before it compiles.
    is_folded = not has_strings[1] and all(x.op.type == "Const" for x in op.inputs)
    with contextlib.suppress(AttributeError):
        if any(has_strings) and not is_folded and tf.__internal__.get_enclosing_xla_context():
            raise tf.errors.UnimplementedError(
                None,
                None,
                f"XLA cannot run {op.type}, because it holds strings. Call the op outside the "
                "compiled function, or pass jit_compile=False.",
            )
