"""What is known of each op, and its text."""

from __future__ import annotations

import collections
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._shared._wrappers import parameter_name
from .model import DTYPES, Array, Case, Finding, widened
from .recipes import Recipe

_FEW_ELEMENTS = 8


@dataclass
class Failure(Exception):
    check: str
    finding: Finding
    case: Case
    recipe: Recipe | None = None  # of the op itself, or of the one whose gradient it computes
    is_smallest: bool = False  # The search for a smaller case has come to its end.

    def __str__(self) -> str:
        case, lines = self.case, [f"promise: it {self.finding.promise}", self.finding.evidence]
        inputs = zip(case.names("inputs"), case.inputs, strict=True)
        shapes = [f"{name}: {given.dtype.name}{list(given.shape)}" for name, given in inputs]
        label = "smallest failing shapes" if self.is_smallest else "failing shapes"
        lines.append(
            f"{label}: {', '.join([*shapes, *_attrs(case)]) or 'no input'}, on the {case.device}"
        )
        if self.recipe:
            lines += ["to reproduce:", textwrap.indent(_reproduction(self.recipe), "  ")]
        return f"{case.op['name']}: FAILED\n" + textwrap.indent("\n".join(lines), "  ")


def _attrs(case: Case) -> list[str]:
    given = [x for x in case.op["attrs"] if not x["is_inferred"]]
    given = [x for x in given if "default" not in x or x["default"] != case.attrs[x["name"]]]
    return [
        f"{parameter_name(x['name'])}={_literal(x['kind'], case.attrs[x['name']])}" for x in given
    ]


def _literal(kind: str, value: Any) -> str:
    if kind.startswith("list("):
        return f"[{', '.join(_literal(kind[5:-1], item) for item in value)}]"
    if kind == "tensor":
        flat = np.frombuffer(
            value["bytes"].encode(errors="surrogateescape"), DTYPES[value["dtype"]]
        )
        return f"tf.make_tensor_proto({_array(flat.reshape(value['shape']))})"
    return f"float({value!r})" if kind == "float" and isinstance(value, str) else repr(value)


def _array(array: Array) -> str:
    if not array.size:
        return f'np.zeros({list(array.shape)}, "{array.dtype.name}")'
    # This has the fewest digits that give the same numbers.
    shown = array.astype(str).astype(float) if array.dtype.kind == "f" else array
    shown = widened(array) if array.dtype.name == "bfloat16" else shown
    return f'np.array({shown.tolist()}, "{array.dtype.name}")'


def _reproduction(recipe: Recipe) -> str:
    case, function = recipe.case(), recipe.op["function"]
    pairs = zip(case.inputs, recipe.code(), strict=True)
    inputs = [_array(given) if given.size <= _FEW_ELEMENTS else code for given, code in pairs]
    grouped, arguments, keywords = case.by_name("inputs", inputs), [], []
    for argument in case.op["inputs"]:
        code = grouped[argument["name"]]
        code = f"[{', '.join(code)}]" if isinstance(code, list) else code
        if not argument["optional"]:
            arguments.append(f"tf.Variable({code})" if argument["variable"] else code)
        elif code:
            keywords.append(f"{parameter_name(argument['name'])}={code}")
    call = f"check_op({', '.join([function, *arguments, *keywords, *_attrs(case)])})"
    imports = ["import numpy as np", *["import tensorflow as tf"] * ("tf." in call)]
    imports += ["from tf_build_ext.testing import check_op", *recipe.op["imports"]]
    return "\n".join([*imports, call])


def how_to_give_inputs(op: Any) -> str:
    needed = (x for x in op["attrs"] if not x["is_inferred"] and "default" not in x)
    arguments = [op["function"], *(argument["name"] for argument in op["inputs"])]
    arguments += (f"{parameter_name(attr['name'])}=..." for attr in needed)
    return f"Give it valid ones in a test: tf_build_ext.testing.check_op({', '.join(arguments)})"


@dataclass
class OpReport:
    op: Any
    calls: int = 0
    kernels: dict[str, dict[str, None]] = field(default_factory=dict)  # the dtypes on each device
    done: dict[str, None] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # with the reason
    why_not: str = ""  # if no call could be made
    has_few_cases: bool = False
    failure: Failure | None = None

    @property
    def verdict(self) -> str:
        return "failed" if self.failure else "passed" if self.calls else "not checked"

    def __str__(self) -> str:
        if self.failure:
            return str(self.failure)
        if not self.calls:
            return f"{self.op['name']}: NOT CHECKED\n" + textwrap.indent(self.why_not, "  ")
        places = (
            f"the {device} ({', '.join(dtypes)})".replace(" ()", "")
            for device, dtypes in self.kernels.items()
        )
        lines = [f"checked: {', '.join(self.done)}"]
        reasons = collections.defaultdict(list)
        for check, reason in self.left_out.items():
            if check not in self.done:
                reasons[reason].append(check)
        lines += (
            f"left out: {', '.join(checks)}, because {why}" for why, checks in reasons.items()
        )
        if self.has_few_cases:
            lines.append(f"It refused nearly every input. {how_to_give_inputs(self.op)}")
        wrapped = (
            textwrap.fill(
                x,
                100,
                initial_indent="  ",
                subsequent_indent="    ",
                break_long_words=False,
                break_on_hyphens=False,
            )
            for x in lines
        )
        cases = f"{self.calls} case{'s' * (self.calls > 1)}"
        return "\n".join([f"{self.op['name']}: passed {cases} on {' and '.join(places)}", *wrapped])


def summary(reports: Sequence[OpReport]) -> str:
    counts = collections.Counter(report.verdict for report in reports)
    parts: Iterable[str] = (f"{count} {verdict}" for verdict, count in sorted(counts.items()))
    return f"{len(reports)} op{'s' * (len(reports) != 1)}: {', '.join(parts)}"
