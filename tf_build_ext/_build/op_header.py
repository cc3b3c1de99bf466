"""Check the description of a library on <tf_build_ext/op.h>, and make the manifest's part of it."""

import inspect
import keyword
import re
from collections.abc import Collection
from typing import Any

from .._shared._wrappers import function_name, parameter_name
from .._util.errors import BuildError, suggest
from .gradients import plan_gradient


def describe_ops(name: str, description: Any, registered: Collection[str] = ()) -> dict[str, Any]:
    """`registered` are all ops of the extension `name`, classic ones too."""
    if description is None:
        return {}
    _refuse_mistakes(name, description, registered)
    ops = description["ops"]
    return {
        op["name"]: {
            "doc": _docstring(op),
            "shapes_need_attrs": op["shapes_need_attrs"],
            "xla_obstacle": op["obstacles"]["xla"],
            "obstacles": _obstacles(op),
            "batched_inputs": _batched_inputs(op),
            "saved": [output["name"] for output in op["outputs"] if output["saved"]],
            "gradient": op["gradient"] and plan_gradient(name, op, ops),
        }
        for _, op in sorted(ops.items())
    }


def _obstacles(op: Any) -> dict[str, str | None]:
    """Say why each runtime cannot run the op. JAX and PyTorch take it for a pure function."""
    strings = (x["name"] for x in (*op["inputs"], *op["outputs"]) if x["dtypes"] == ["string"])
    reasons = [
        *("it updates a variable" for x in op["inputs"] if x["variable"]),
        *["it is stateful"] * op["stateful"],
        *(f"{name} holds strings" for name in strings),
        *["it has no input that could be a tensor of that framework"] * (not op["inputs"]),
    ]
    dynamic = (name for kernel in op["kernels"] for name in kernel["dynamic"])
    sizes = (f"the size of its output {name} depends on values" for name in dynamic)
    return {
        "LiteRT": op["obstacles"]["litert"],
        "JAX": next(iter([*reasons, *sizes]), None),
        "PyTorch": next(iter(reasons), None),
    }


def _batched_inputs(op: Any) -> list[bool] | None:
    """Say which inputs begin with "...", if a longer "..." runs many calls of the op as one."""
    if not op["batched"] or op["stateful"] or any(kernel["dynamic"] for kernel in op["kernels"]):
        return None
    return ["..." in (argument["shape"] or ()) for argument in op["inputs"]]


def _refuse_mistakes(name: str, description: Any, registered: Collection[str]) -> None:
    # The kernels of a template fail alike, so each message is shown once.
    if mistakes := dict.fromkeys(description["mistakes"]):
        raise BuildError(f"{name}: " + "\n".join(mistakes))
    for kernel in description["kernels_without_op"]:
        op = kernel["op"]
        raise BuildError(
            f"{name}: the kernel {kernel['function']} is for the op {op}, but no source has "
            f"TFOP({op}).",
            "It has REGISTER_OP, so its kernels need REGISTER_KERNEL_BUILDER. Move the op and "
            "all its kernels together."
            if op in registered
            else f"List the source that defines it. {suggest(op, description['ops'])}".strip(),
        )
    for op in description["ops"].values():
        texts = [op["doc"], *(attr["spec"] for attr in op["attrs"])]
        if re.search("[\udc80-\udcff]", "".join(texts)):
            raise BuildError(
                f"{name}: the definition of the op {op['name']} has text that is not UTF-8.",
                f"Save the file with TFOP({op['name']}) as UTF-8.",
            )
        for taken in _names_that_python_lacks(op):
            raise BuildError(
                f"{name}: TensorFlow generates invalid Python for the op {op['name']}, because of "
                f"the name {taken!r}.",
                "Rename the input, output or attribute, or the op. It cannot be a Python keyword, "
                "`name`, `ctx` or `tld`.",
            )


def _names_that_python_lacks(op: Any) -> list[str]:
    """TensorFlow's generator renames only an input that is a keyword, and has these variables."""
    inputs, attrs, outputs = (
        [x["name"] for x in op[key]] for key in ("inputs", "attrs", "outputs")
    )
    function, parameters = function_name(op["name"]), list(map(parameter_name, inputs + attrs))
    return [
        *(name for name in (*inputs, *attrs) if name in ("name", "ctx", "tld")),
        *filter(keyword.iskeyword, [*attrs, *outputs] if len(outputs) > 1 else attrs),
        *(name for name in parameters if parameters.count(name) > 1),
        *([function] if parameter_name(function) != function else []),
    ]


def _docstring(op: Any) -> str:
    """As in REGISTER_OP's Doc, a line that starts with an argument's name describes it."""
    flags = [x["length_attr"] for x in op["inputs"] if x["optional"]]
    sections = {
        "Args": [*op["inputs"], *(attr for attr in op["attrs"] if attr["name"] not in flags)],
        "Returns": [output for output in op["outputs"] if not output["saved"]],
    }
    names = "|".join(x["name"] for key in ("inputs", "attrs", "outputs") for x in op[key])
    text, *rest = re.split(rf"(?m)^({names or '(?!)'}):", inspect.cleandoc(op["doc"]))
    described = dict(zip(rest[::2], rest[1::2], strict=True))
    paragraphs = [text.strip() or f"The op {op['name']}."]
    for title, parts in sections.items():
        lines = (
            f"{part['spec']}{_kind(part)}. {described.get(part['name'], '')}".split()
            for part in parts
        )
        paragraphs += ["\n  ".join([f"{title}:", *map(" ".join, lines)])] if parts else []
    return "\n\n".join(paragraphs)


def _kind(part: Any) -> str:
    return ", optional" if part.get("optional") else ", a variable" if part.get("variable") else ""
