"""Load a library in TensorFlow's interpreter, as an import will."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

from .. import _child, _loader
from .._errors import BuildError
from .._toolchain import Target, TensorFlow

TIME_LIMIT = 300
_SEARCH_PATH = {"linux": "LD_LIBRARY_PATH", "darwin": "DYLD_LIBRARY_PATH", "win32": "PATH"}


class Contents(TypedDict):
    ops: list[str]
    kernels: list[dict[str, Any]]


def devices_by_op(contents: Contents) -> dict[str, list[str]]:
    return {
        op: sorted({kernel["device"] for kernel in contents["kernels"] if kernel["op"] == op})
        for op in contents["ops"]
    }


def check_load(
    library: Path, target: Target, cuda_sonames: Sequence[str], folders: Sequence[str]
) -> Contents:
    """Return what the library registers. `folders` are where its dependencies will be."""
    cuda_files = [each.path for each in target.cuda.libraries] if target.cuda else []
    answer = load_in(
        target.tensorflow,
        library,
        folders,
        cuda_libraries=cuda_sonames,
        cuda_library_dirs=[str(folder) for folder in cuda_library_dirs(target)],
        # They stand for the driver, so that the check needs no GPU.
        driver_stubs=[str(path) for path in cuda_files if path.parent.name == "stubs"],
        python_module=target.spec.name if target.spec.pybind11 else None,
    )
    if "ops" in answer.values:
        return Contents(ops=answer.values["ops"], kernels=answer.values["kernels"])
    raise _explain(answer, library, target)


def load_in(
    tensorflow: TensorFlow, library: Path, folders: Sequence[str] = (), **more: object
) -> _child.Answer:
    """Load a library in a subprocess. `more` are further keys for _child/load.py."""
    interpreter = tensorflow.interpreter
    search_path = os.pathsep.join([*inherited_search_path(tensorflow), *folders])
    environ = {**interpreter.environ, _SEARCH_PATH[tensorflow.system]: search_path}
    request = {"library": str(library), "loader": _loader.__file__, **more}
    return _child.ask_tensorflow(interpreter.executable, environ, "load", request, TIME_LIMIT)


def inherited_search_path(tensorflow: TensorFlow) -> list[str]:
    joined = tensorflow.interpreter.environ.get(_SEARCH_PATH[tensorflow.system], "")
    return list(filter(None, joined.split(os.pathsep)))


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
