"""Load a library in TensorFlow's interpreter, as an import will."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

from .. import _child, _loader
from .._errors import BuildError
from .._toolchain import Target

TIME_LIMIT = 300


class Contents(TypedDict):
    ops: list[str]
    kernels: list[dict[str, Any]]


def check_load(
    library: Path, target: Target, cuda_sonames: Sequence[str], search_path: Sequence[str]
) -> Contents:
    """Return what the library registers. `search_path` is where its dependencies will be."""
    spec, interpreter = target.spec, target.tensorflow.interpreter
    cuda_files = [each.path for each in target.cuda.libraries] if target.cuda else []
    request = {
        "library": str(library),
        "loader": _loader.__file__,
        "cuda_libraries": cuda_sonames,
        "cuda_library_dirs": [str(folder) for folder in cuda_library_dirs(target)],
        # They stand for the driver, so that the check needs no GPU.
        "driver_stubs": [str(path) for path in cuda_files if path.parent.name == "stubs"],
        "python_module": spec.name if spec.pybind11 else None,
    }
    environ = {**interpreter.environ, "LD_LIBRARY_PATH": os.pathsep.join(search_path)}
    answer = _child.ask_tensorflow(interpreter.executable, environ, "load", request, TIME_LIMIT)
    if "ops" in answer.values:
        return Contents(ops=answer.values["ops"], kernels=answer.values["kernels"])
    raise _explain(answer, library, target)


def cuda_library_dirs(target: Target) -> list[Path]:
    """Return the folders of the shared CUDA libraries that the target links."""
    files = [each.path for each in target.cuda.libraries] if target.cuda else []
    folders = (path.parent for path in files if path.suffix != ".a")
    return [folder for folder in dict.fromkeys(folders) if folder.name != "stubs"]


def _explain(answer: _child.Answer, library: Path, target: Target) -> BuildError:
    from .symbols import demangle

    name = target.spec.name
    failed = f"{name} was linked, but does not load in TensorFlow {target.tensorflow.version}"
    error = answer.values.get("error")
    if error is None:
        return BuildError(
            f"{failed}: the process {answer.result.ending}.\n{answer.result.tail(5)}".rstrip(),
            "Look at the code that runs on loading: static initializers and registrations.",
        )
    if symbol := re.search(r"undefined symbol: ([^\s,]+)", error):
        readable = demangle(symbol[1], target.tensorflow.interpreter.environ)
        return BuildError(
            f"{failed}: undefined symbol {readable}",
            "Add the source or the library that defines it to the extension.",
        )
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
