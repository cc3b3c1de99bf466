"""The stub file of a generated package."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .._shared._wrappers import function_name, parameter_name, public_name
from .._util.files import MARKER

_HEADER = f'''\
# {MARKER}
"""TensorFlow custom ops."""

import builtins as _builtins
import collections.abc as _abc
import typing as _typing

import tensorflow as _tf  # type: ignore[import-untyped, import-not-found, unused-ignore]

library_path: _builtins.str
'''
_ANY = "_typing.Any"
# An op named Int or List has a function that hides the built-in type of that name.
_ATTRIBUTES = {
    "int": "_builtins.int",
    "float": "_builtins.float",
    "bool": "_builtins.bool",
    "string": "_builtins.str | _builtins.bytes",
}


def render_stub(ops: Mapping[str, Any], portable: Mapping[str, Any], pybind11: bool) -> str:
    """`ops` are as in the header's description, and `portable` as in the manifest."""
    parts = [_HEADER]
    for name, op in sorted(ops.items()):
        function = function_name(name)
        if parameter_name(function) != function:  # TensorFlow generates nothing for a keyword.
            continue
        parameters = ", ".join(_parameters(op))
        tensor = _ANY if name in portable else "_tf.Tensor"  # It is of its inputs' framework.
        returned = [output for output in op["outputs"] if not output.get("saved")]
        body = f":\n    {_docstring(portable.get(name, op)['doc'] or f'The op {name}.')}\n"
        result, raw_result = _result(returned, tensor), _result(op["outputs"], tensor)
        parts += [
            f"def {public_name(function)}({parameters}) -> {result}{body}",
            f"def {name.replace('>', '_')}(*, {parameters}) -> {raw_result}{body}",
        ]
    if portable and "xla_ops" not in map(function_name, ops):
        parts.append("xla_ops: _builtins.frozenset[_builtins.str]\n")
    if pybind11:  # Its names are known only at import.
        parts.append(f"def __getattr__(name: _builtins.str) -> {_ANY}: ...\n")
    return "\n".join(parts)


def _parameters(op: Any) -> Iterator[str]:
    def inputs(optional: bool) -> Iterator[str]:
        chosen = (x for x in op["inputs"] if bool(x.get("optional")) == optional)
        return (f"{parameter_name(x['name'])}: {_ANY}{' = None' * optional}" for x in chosen)

    attrs = [attr for attr in op["attrs"] if not attr["is_inferred"]]
    yield from inputs(optional=False)
    yield from _attrs(attr for attr in attrs if "default" not in attr)
    yield from inputs(optional=True)
    yield from _attrs(attr for attr in attrs if "default" in attr)
    yield "name: _builtins.str | None = None"


def _attrs(attrs: Iterable[Any]) -> Iterator[str]:
    for attr in attrs:
        kind = attr["kind"]
        annotation = _ATTRIBUTES.get(kind.removeprefix("list(").removesuffix(")"), _ANY)
        if kind.startswith("list("):
            annotation = f"_abc.Sequence[{annotation}]"
        if "default" in attr:  # TensorFlow takes None to mean the default.
            # JSON has an infinite float as text.
            is_literal = type(attr["default"]).__name__ == kind.replace("string", "str")
            shown = repr(attr["default"]) if is_literal else "..."
            annotation += f" | None = {'...' if shown in ('inf', '-inf', 'nan') else shown}"
        yield f"{parameter_name(attr['name'])}: {annotation}"


def _result(outputs: Sequence[Any], tensor: str) -> str:
    if len(outputs) != 1:  # an operation, None or a named tuple
        return _ANY
    return f"_builtins.list[{tensor}]" if outputs[0]["is_list"] else tensor


def _docstring(text: str) -> str:
    """Return a literal that holds the text, whatever is in it."""
    escaped = "".join(
        c if c == "\n" or c.isprintable() else repr(c)[1:-1] for c in text.replace("\\", "\\\\")
    )
    indented = re.sub(r"\n(?=.)", "\n    ", escaped.replace('"', '\\"'))
    return f'"""{indented}"""'
