"""Load a library in TensorFlow's interpreter, as an import will."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict, cast

from .. import _child, _loader
from .._toolchain import Target, TensorFlow

TIME_LIMIT = 300
_SEARCH_PATH = {"linux": "LD_LIBRARY_PATH", "darwin": "DYLD_LIBRARY_PATH", "win32": "PATH"}


class Contents(TypedDict):
    ops: list[str]
    kernels: list[dict[str, Any]]
    unknown_ops: list[str]  # that its kernels name, and neither it nor TensorFlow registers


def devices_by_op(contents: Contents) -> dict[str, list[str]]:
    return {
        op: sorted({kernel["device"] for kernel in contents["kernels"] if kernel["op"] == op})
        for op in contents["ops"]
    }


def check_load(
    library: Path, target: Target, cuda_sonames: Sequence[str], folders: Sequence[str], root: Path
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
        return cast(Contents, {key: answer.values[key] for key in Contents.__annotations__})
    from .._explain.loading import explain_load

    raise explain_load(answer, library, target, root)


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
