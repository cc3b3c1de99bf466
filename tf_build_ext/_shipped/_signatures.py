"""Functions with optional inputs or variables, which to TensorFlow are lists or handles."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from .._shared._wrappers import parameter_name, wraps
from ._functions import function_with


def with_own_signature(function: Callable[..., Any], op: Any, is_raw: bool) -> Callable[..., Any]:
    """`function` is one of TensorFlow's two, and `op` is as in the library's description."""
    optional = [parameter_name(x["name"]) for x in op["inputs"] if x["optional"]]
    variables = [x for x in op["inputs"] if x["variable"]]
    given = inspect.signature(function).parameters
    inferred = {x["name"] for x in op["attrs"] if x["is_inferred"]}
    names = [name for name in given if name not in inferred and name not in optional]
    required = [name for name in names if given[name].default is inspect.Parameter.empty]
    defaults = dict.fromkeys(optional) | {n: given[n].default for n in names if n not in required}

    def call(arguments: dict[str, Any]) -> Any:
        for variable in variables:
            _pass_handle(op, variable, arguments, given)
        if len({id(arguments[parameter_name(x["name"])]) for x in variables}) < len(variables):
            raise ValueError(f"{op['name']} cannot update the same variable twice in one call.")
        for name in optional:
            arguments[name] = [] if arguments[name] is None else [arguments[name]]
        return function(**arguments)

    kind = inspect.Parameter.KEYWORD_ONLY if is_raw else inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [inspect.Parameter(x, kind) for x in required]
        + [inspect.Parameter(x, kind, default=value) for x, value in defaults.items()]
    )
    made = wraps(function)(function_with(signature, "_call({arguments})", {"_call": call}))
    vars(made)["__signature__"] = signature
    return made


def _pass_handle(op: Any, argument: Any, arguments: dict[str, Any], parameters: Any) -> None:
    name, attr = parameter_name(argument["name"]), argument["type_attr"]
    variable = arguments[name]
    arguments[name] = _handle_of(variable, f"{op['name']} updates {name} in place")
    dtype = tf.as_dtype(variable.dtype)
    if attr in parameters:  # TensorFlow cannot infer it from a handle.
        arguments.setdefault(attr, dtype)
    for other in _of_type(attr, op["inputs"]):
        if isinstance(arguments[other], float | int | list):  # Such as a learning rate.
            arguments[other] = tf.convert_to_tensor(arguments[other], dtype)


def _handle_of(variable: Any, why: str) -> Any:
    if (handle := getattr(variable, "handle", None)) is not None:
        return handle
    if not hasattr(variable, "assign"):
        raise TypeError(
            f"{why}, so that has to be a tf.Variable, and not a {type(variable).__name__}."
        )
    # To build a layer's children, Keras traces it before their variables exist, and runs nothing.
    if getattr(variable, "_value", False) is None and not tf.executing_eagerly():
        return tf.raw_ops.VarHandleOp(dtype=variable.dtype, shape=variable.shape)
    raise TypeError(
        f"{why}, but Keras gives only a copy of that variable here. With mixed precision, pass "
        "autocast=False to add_weight. In stateless_call, the op cannot run."
    )


def _of_type(attr: str | None, inputs: Sequence[Any]) -> list[str]:
    plain = (x for x in inputs if not x["variable"] and x["optional"] == x["is_list"])
    return [parameter_name(x["name"]) for x in plain if attr and x["type_attr"] == attr]
