"""Give a library's ops their functions for all frameworks, with TensorFlow or without it."""

from __future__ import annotations

import collections
import ctypes
import inspect
import operator
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from .._shared._description import read_description
from .._shared._wrappers import function_names, parameter_name
from ._functions import Function, announce
from ._op import Op


def serve_portable_ops(
    package: str, path: str, details: Mapping[str, Any], names: dict[str, Any]
) -> None:
    """`details` is the manifest's portable_ops. `names` has any functions of TensorFlow's."""
    library = ctypes.CDLL(path)
    described = read_description(library)["ops"]
    ops = {name: Op(package, library, described[name], details[name]) for name in details}
    functions = []
    for op in ops.values():
        op.gradient = op.plan and ops[op.plan["op"]]
        inputs = {parameter_name(x["name"]): x["is_list"] and not x["optional"] for x in op.inputs}
        for name in function_names(op.name):
            original = names.get(name) or _without_tensorflow(op, name, details[op.name]["doc"])
            functions.append(Function(package, op.name, inputs, original, op))
            names[name] = functions[-1].public
            functions[-1].result = _result_maker(op, name, functions[-1].is_raw, names)
    names.setdefault("xla_ops", frozenset(op for op in ops if not details[op]["xla_obstacle"]))
    announce(functions)


def _result_maker(op: Op, name: str, is_raw: bool, names: dict[str, Any]) -> Callable[[Any], Any]:
    """Give the outputs the form that TensorFlow's function does. pickle finds a type in `names`."""
    shown = [index for index, x in enumerate(op.outputs) if is_raw or not x["saved"]]
    if len(shown) < 2:
        return operator.itemgetter(*shown) if shown else lambda outputs: None
    fields = [parameter_name(op.outputs[index]["name"]) for index in shown]
    made = collections.namedtuple(f"_{name}_result", fields, module=op.package)  # type: ignore[misc]
    result_type, select = names.setdefault(made.__name__, made), operator.itemgetter(*shown)
    return lambda outputs: result_type._make(select(outputs))


def _without_tensorflow(op: Op, name: str, doc: str) -> Callable[..., Any]:
    """Stand in for TensorFlow's function, with its parameters."""

    def function(*args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            f"{op.name} got no tensor of JAX or PyTorch, so TensorFlow would run it, and none is "
            "installed. Pass such a tensor, or install TensorFlow."
        )

    attrs = [attr for attr in op.attrs.values() if not attr["is_inferred"]]
    required = [x for x in op.inputs if not x["optional"]] + [
        x for x in attrs if "default" not in x
    ]
    optional = [x for x in op.inputs if x["optional"]] + [x for x in attrs if "default" in x]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(parameter_name(x["name"]), kind) for x in required]
    parameters += [
        inspect.Parameter(parameter_name(x["name"]), kind, default=x.get("default"))
        for x in (*optional, {"name": "name"})
    ]
    vars(function)["__signature__"] = inspect.Signature(parameters)
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = op.package, doc
    return function
