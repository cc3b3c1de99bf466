"""The gradient function of an op that has a Gradient, which calls the op that that names."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import tensorflow as tf

from .._shared._defaults import default_of
from .._shared._wrappers import parameter_name
from ._arguments import by_argument
from ._vectorized import register_converter


def register_gradient(op: str, function: Callable[..., Any]) -> None:
    with contextlib.suppress(KeyError):  # It has one already if its library was loaded before.
        tf.RegisterGradient(op)(function)


def call_gradient_op(
    forward: Any, plan: Mapping[str, Any], function: Callable[..., Any], op: Any, *upstream: Any
) -> list[Any]:
    """`forward` is the op's definition, and `function` is the gradient op's keyword-only one."""
    inputs = _by_name(op, forward.input_arg, op.inputs)
    outputs = _by_name(op, forward.output_arg, op.outputs)
    given = _by_name(op, forward.output_arg, upstream)
    arguments = {name: (inputs | outputs)[name] for name in plan["values"]}
    for name, output in plan["upstream"].items():
        arguments[name] = _or_zeros(given[output], outputs[output])
    arguments |= {attr.name: _attr(op, attr) for attr in forward.attr if attr.name in plan["attrs"]}
    result = function(**{parameter_name(name): value for name, value in arguments.items()})
    names = plan["outputs"]
    returned = dict(zip(names, result if len(names) > 1 else [result], strict=True))
    found = {source: returned[name] for name, source in plan["results"].items()}
    # An input that may be floating gets no gradient in a call where it is not.
    return [
        _explain_second_order(gradient, plan["op"])
        if name in found and (tensor.dtype.is_floating or tensor.dtype.is_complex)
        else None
        for name, value in inputs.items()
        # An optional input may be an empty list.
        for tensor, gradient in zip(
            tf.nest.flatten(value), tf.nest.flatten(found.get(name, value)), strict=False
        )
    ]


def refuse_second_order(op: Any, *upstream: Any) -> NoReturn:
    """This is the gradient of a gradient op that takes a saved value, so that it gets no other."""
    raise LookupError(
        f"{op.type} takes a saved value, through which a second derivative would lose a term. "
        "Have it compute that value again, and give it a .Gradient of its own."
    )


def _explain_second_order(gradient: Any, op: str) -> Any:
    """Registering a gradient that raises would keep users from registering their own."""
    try:
        sys.modules["tensorflow.python.framework.ops"].gradient_registry.lookup(op)
    except (KeyError, AttributeError):  # The registry is private.
        pass
    except LookupError:
        register_converter("PreventGradient", [True])
        message = (
            f"{op} needs a .Gradient of its own, or one from tf.RegisterGradient, for a second "
            "derivative or for tf.autodiff.ForwardAccumulator."
        )
        return tf.raw_ops.PreventGradient(input=gradient, message=message)
    return gradient


def _by_name(op: Any, arguments: Any, tensors: Any) -> dict[str, Any]:
    return dict(zip((x.name for x in arguments), by_argument(op, arguments, tensors), strict=True))


def _or_zeros(gradient: Any, output: Any) -> Any:
    if isinstance(output, list):
        return list(map(_or_zeros, gradient, output))
    return tf.zeros_like(output) if gradient is None else gradient


def _attr(op: Any, attr: Any) -> Any:
    """An eager call records None for an attr that was given as None, and so has its default."""
    with contextlib.suppress(TypeError):  # which a type attr raises for None
        if (value := op.get_attr(attr.name)) is not None:
            return value
    return default_of(attr)
