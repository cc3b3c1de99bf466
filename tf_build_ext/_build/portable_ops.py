"""Check what a library on <tf_build_ext/op.h> reports, and describe its ops for the manifest."""

import collections
import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .._util.errors import BuildError, suggest
from .gradients import plan_gradient

Facts = Sequence[Sequence[str]]  # each is an op, a key and a value


def describe_ops(
    name: str, facts: Facts, definitions: Mapping[str, Any], kernels: Sequence[Any]
) -> dict[str, Any]:
    """`definitions` and `kernels` are all of the extension's, as the load check describes them."""
    _refuse_errors(name, facts, definitions)
    by_op: dict[str, dict[str, list[str]]] = {}
    for op, key, value in facts:
        by_op.setdefault(op, collections.defaultdict(list))[key].append(value)
    no_facts: dict[str, list[str]] = collections.defaultdict(list)
    ops = {op: _signature(definitions[op], by_op.get(op, no_facts), kernels) for op in definitions}
    return {
        op: {
            "doc": _docstring(definitions[op], found),
            "shapes_need_attrs": "shapes need attrs" in found,
            "xla_obstacle": next(filter(None, found["xla obstacle"]), None),
            "batched_inputs": _batched_inputs(found),
            "saved": found["saved"],
            "gradient": ops[op]["gradient"] and plan_gradient(name, ops[op], ops),
        }
        for op, found in sorted(by_op.items())
    }


def _signature(op: Any, facts: Mapping[str, list[str]], kernels: Sequence[Any]) -> dict[str, Any]:
    specs = {spec.partition(":")[0].strip(): spec for spec in (*facts["input"], *facts["output"])}

    def argument(part: Any) -> dict[str, Any]:
        spec = specs.get(part["name"], f"{part['name']}: {part['type']}")
        shape = spec.partition("[")[2]
        rank = len(shape.strip("]").replace(",", " ").split())
        return {
            **part,
            "spec": spec,
            "saved": part["name"] in facts["saved"],
            "rank": rank if shape and "..." not in shape else None,
            "type_attr": part["type"] if part["type"] in op["attributes"] else None,
        }

    return {
        "name": op["name"],
        "gradient": next(iter(facts["gradient"]), None),
        "inputs": list(map(argument, op["inputs"])),
        "outputs": list(map(argument, op["outputs"])),
        "attrs": {
            name: {"kind": kind, "is_given": name in op["given_attrs"]}
            for name, kind in op["attributes"].items()
        },
        "kernels": [
            {
                "device": kernel["device"],
                "types": {name: x[0][3:].lower() for name, x in kernel["constraints"].items()},
            }
            for kernel in kernels
            if kernel["op"] == op["name"]
        ],
    }


def _batched_inputs(facts: Mapping[str, list[str]]) -> list[bool] | None:
    """Say which inputs begin with "...", if a longer "..." runs many calls of the op as one."""
    if "batched" not in facts or "dynamic" in facts or "stateful" in facts:
        return None
    return [bool(re.search(r"\[\s*\.\.\.", spec)) for spec in facts["input"]]


def _refuse_errors(name: str, facts: Facts, definitions: Mapping[str, Any]) -> None:
    # The kernels of a template fail alike, so each message is shown once.
    errors = dict.fromkeys(value for _, key, value in facts if key == "error")
    if errors:
        raise BuildError(f"{name}: " + "\n".join(errors))
    portable = {op for op, key, _ in facts if key == "doc"}
    for op, key, value in facts:
        if key == "kernel without op":
            raise BuildError(
                f"{name}: the kernel {value} is for the op {op}, but no source has TFOP({op}).",
                "It has REGISTER_OP, so its kernels need REGISTER_KERNEL_BUILDER. Move the op and "
                "all its kernels together."
                if op in definitions
                else f"List the source that defines it. {suggest(op, portable)}".strip(),
            )
        if re.search("[\udc80-\udcff]", value):
            raise BuildError(
                f"{name}: the definition of the op {op} has text that is not UTF-8.",
                f"Save the file with TFOP({op}) as UTF-8.",
            )


def _docstring(definition: Any, facts: Mapping[str, list[str]]) -> str:
    """As in REGISTER_OP's Doc, a line that starts with an argument's name describes it."""
    every = (*facts["input"], *facts["attr"], *facts["output"])
    specs = {spec.partition(":")[0].strip(): spec for spec in every}
    saved = [specs[name] for name in facts["saved"]]
    sections = {
        "Args": [*facts["input"], *facts["attr"]],
        "Returns": [spec for spec in facts["output"] if spec not in saved],
    }
    text, *rest = re.split(
        rf"(?m)^({'|'.join(specs) or '(?!)'}):", inspect.cleandoc(facts["doc"][0])
    )
    described = dict(zip(rest[::2], rest[1::2], strict=True))
    paragraphs = [text.strip() or f"The op {definition['name']}."]
    for title, part in sections.items():
        lines = (
            "  " + " ".join(f"{spec}. {described.get(name, '')}".split())
            for name, spec in specs.items()
            if spec in part
        )
        paragraphs += ["\n".join([f"{title}:", *lines])] if part else []
    return "\n\n".join(paragraphs)
