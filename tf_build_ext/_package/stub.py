"""Turn what the load check learned of the ops into the text of a stub file."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from .._runtime._wrappers import public_name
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


def render_stub(ops: Mapping[str, Any], wrappers: str, pybind11: bool) -> str:
    """`wrappers` is TensorFlow's Python code for the ops, which has their real names."""
    parts = [_HEADER]
    by_raw_name = {name.replace(">", "_").rstrip("_"): op for name, op in ops.items()}
    headings = {
        found[1]: found[0] for found in re.finditer(r"^def (\w+)\(.*", wrappers, re.MULTILINE)
    }
    for raw, name in re.findall(r"^(\w+) = .*to_raw_op\((\w+)\)", wrappers, re.MULTILINE):
        # An old TensorFlow's code may not be valid here, as with an argument named async.
        try:
            function = cast(ast.FunctionDef, ast.parse(f"{headings[name]} ...").body[0])
        except SyntaxError:
            continue
        op = by_raw_name[raw.rstrip("_")]
        parameters = ", ".join(_parameters(function.args, op))
        returned = [x for x in op["outputs"] if x["name"] not in op.get("saved", ())]
        body = f":\n    {_docstring(op)}\n"
        parts += [
            f"def {public_name(name)}({parameters}) -> {_result(returned)}{body}",
            f"def {raw}(*, {parameters}) -> {_result(op['outputs'])}{body}",
        ]
    is_complete = len(parts) - 1 == 2 * len(ops)
    if any("doc" in op for op in ops.values()) and "xla_ops" not in headings:  # a portable op
        parts.append("xla_ops: _builtins.frozenset[_builtins.str]\n")
    if pybind11 or not is_complete:  # Some names are known only at import.
        parts.append(f"def __getattr__(name: _builtins.str) -> {_ANY}: ...\n")
    return "\n".join(parts)


def _parameters(arguments: ast.arguments, op: Any) -> Iterator[str]:
    required = len(arguments.args) - len(arguments.defaults)
    for index, argument in enumerate(arguments.args):
        name = argument.arg
        kind = op["attributes"].get(name) or op["attributes"].get(name.removesuffix("_"), "")
        annotation = _ATTRIBUTES.get(kind.removeprefix("list(").removesuffix(")"), _ANY)
        if kind.startswith("list("):
            annotation = f"_abc.Sequence[{annotation}]"
        if index < required:
            yield f"{name}: {annotation}"
        elif index == len(arguments.args) - 1:
            yield f"{name}: _builtins.str | None = None"
        else:  # TensorFlow takes None to mean the default.
            default = arguments.defaults[index - required]
            shown = ast.unparse(default) if isinstance(default, ast.Constant) else "..."
            # TensorFlow garbles text that is not ASCII.
            yield f"{name}: {annotation} | None = {shown if shown.isascii() else '...'}"


def _result(outputs: Sequence[Any]) -> str:
    if len(outputs) != 1:  # an operation, None or a named tuple
        return _ANY
    return "_builtins.list[_tf.Tensor]" if outputs[0]["is_list"] else "_tf.Tensor"


def _docstring(op: Any) -> str:
    """Return a literal that holds the text, whatever is in it."""
    paragraphs = [op["summary"], op["description"]]
    if described := [f"  {name}: {text}" for name, text in op["arguments"] if text]:
        paragraphs.append("\n".join(["Args:", *described]))
    text = op.get("doc") or "\n\n".join(filter(None, paragraphs)) or f"The op {op['name']}."
    escaped = "".join(
        c if c == "\n" or c.isprintable() else repr(c)[1:-1] for c in text.replace("\\", "\\\\")
    )
    indented = re.sub(r"\n(?=.)", "\n    ", escaped.replace('"', '\\"'))
    return f'"""{indented}"""'
