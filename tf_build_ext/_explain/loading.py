"""Say why a linked library did not load."""

from __future__ import annotations

import dataclasses
import re
from pathlib import Path

from .._child import Answer
from .._errors import BuildError
from .._toolchain import Target
from .symbols import explain_undefined


def explain_load(answer: Answer, library: Path, target: Target, root: Path) -> BuildError:
    name = target.spec.name
    failed = f"{name} was linked, but does not load in TensorFlow {target.tensorflow.version}"
    error = answer.values.get("error")
    if error is None:
        return _duplicate(answer, target) or _ended(failed, answer)
    if symbol := re.search(r"undefined symbol: ([^\s,]+)", error):
        return explain_undefined(failed, symbol[1], target, root)
    if missing := re.search(r"(\S+): cannot open shared object file", error):
        return BuildError(
            f"{failed}: {missing[1]} is not found at run time.",
            'Add its folder to runtime_library_dirs ("$ORIGIN" is the library\'s own folder), or '
            "link it statically.",
        )
    if "PyInit_" in error:
        return BuildError(
            f"{name} has pybind11=True, but defines no module of its name.",
            f"Add PYBIND11_MODULE({target.spec.basename}, m) {{ ... }} to one of its sources.",
        )
    return BuildError(
        f"{failed}: {error.replace(f'{library}: ', '')}", "Mend that, and build again."
    )


def _duplicate(answer: Answer, target: Target) -> BuildError | None:
    found = re.search(r"Op with name ([\w>]+)", answer.result.output)
    if found is None:
        return None
    name, op = target.spec.name, found[1]
    if op in answer.values.get("known_ops", ()):
        return BuildError(
            f"{name} registers the op {op}, which TensorFlow has already.",
            f"Use TensorFlow's (tf.raw_ops.{op}), or rename yours and its kernels.",
        )
    return BuildError(
        f"{name} registers the op {op} twice.",
        "Keep REGISTER_OP in one source. A header or a source that another includes repeats it.",
    )


def _ended(failed: str, answer: Answer) -> BuildError:
    output = answer.result.output.partition("*** Check failure stack trace")[0]
    last = dataclasses.replace(answer.result, output=output).tail(5)
    return BuildError(
        f"{failed}: the process {answer.result.ending}.\n{last}".rstrip(),
        "Look at the code that runs on loading: static initializers and registrations.",
    )
