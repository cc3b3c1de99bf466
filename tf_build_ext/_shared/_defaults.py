"""The defaults of attrs. The functions that TensorFlow generates get some of them wrong."""

from __future__ import annotations

import ctypes
import inspect
from collections.abc import Callable
from typing import Any

from ._wrappers import parameter_name, wraps


def default_of(attr: Any) -> Any:
    """Return an AttrDef's default as an argument for the op's function."""
    ((_, value),) = attr.default_value.ListFields()
    if attr.type.startswith("list("):
        return [_argument(item) for _, items in value.ListFields() for item in items]
    return _argument(value)


def _argument(value: Any) -> Any:
    if not hasattr(value, "unknown_rank"):
        return value
    return None if value.unknown_rank else [None if x.size < 0 else x.size for x in value.dim]


def _is_garbled(value: Any) -> bool:
    """TensorFlow writes bytes as Latin-1, a float with six digits, and an unknown size as -1."""
    if isinstance(value, list):
        return None in value or any(map(_is_garbled, value))
    if isinstance(value, float):
        return ctypes.c_float(float(f"{value:.6g}")).value != value
    return isinstance(value, bytes) and not value.isascii()


def with_right_defaults(function: Callable[..., Any], definition: Any) -> Callable[..., Any]:
    attrs = (attr for attr in definition.attr if attr.HasField("default_value"))
    defaults = {parameter_name(attr.name): default_of(attr) for attr in attrs}
    defaults = {name: value for name, value in defaults.items() if _is_garbled(value)}
    if not defaults:
        return function
    signature = inspect.signature(function)
    places = [(list(signature.parameters).index(name), name) for name in defaults]

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        # TensorFlow takes None to mean the default.
        for index, name in places:
            if index >= len(args):
                if kwargs.get(name) is None:
                    kwargs[name] = defaults[name]
            elif args[index] is None:
                args = (*args[:index], defaults[name], *args[index + 1 :])
        return function(*args, **kwargs)

    parameters = signature.parameters.values()
    vars(call)["__signature__"] = signature.replace(
        parameters=[x.replace(default=defaults.get(x.name, x.default)) for x in parameters]
    )
    return call
