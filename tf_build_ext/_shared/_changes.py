"""Find what has changed since a build in place. Wheels do not have this module."""

from __future__ import annotations

import glob
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from ._absl import absl_mismatch
from ._file_state import FileState, state_of
from ._manifest import fits


def changed_inputs(inputs: Any, root: str) -> Iterator[str]:
    """Yield each way in which the project differs from its inputs.json."""
    if not inputs["is_complete"]:
        yield "a file changed while it was built"
    if inputs["tied_to"] not in (None, os.path.realpath(root)):
        yield f"its project was built in {inputs['tied_to']}"
    for group in ("files", "system_files"):
        for name, state in inputs[group].items():
            now = state_of(os.path.join(root, name))
            if now.kind and not FileState(name, *state).matches(now):
                yield f"{name} has changed"
            # A container may run what another one built, and lack the compiler's headers.
            elif not now.kind and group == "files":
                yield f"{name} is gone"
    # A header at one of these paths would hide one that the compiler read.
    for folder, names in inputs["absent"].items():
        if os.path.isdir(path := os.path.join(root, folder, "")):
            for name in names:
                if os.access(path + name, os.F_OK):  # several times faster than os.path.exists
                    yield f"{os.path.normpath(os.path.join(folder, name))} is new"
    for pattern, before in inputs["globs"].items():
        for name in set(matching_sources(root, pattern, inputs["suffixes"])).difference(before):
            yield f"{name} is new"
    for name, built_with in inputs["watched_variables"].items():
        if (os.environ.get(name) or inputs["variables"].get(name)) != built_with:
            yield f"{name} has changed"
    for name, checksum in inputs["private_variables"].items():
        if os.environ.get(name) and zlib.crc32(os.fsencode(os.environ[name])) != checksum:
            yield f"{name} has changed"


def matching_sources(root: str, pattern: str, suffixes: Sequence[str]) -> list[str]:
    paths = glob.glob(os.path.join(glob.escape(root), pattern), recursive=True)
    sources = (path for path in paths if path.lower().endswith(tuple(suffixes)))
    return sorted(relative(path, root) for path in sources)


def relative(path: str, root: str) -> str:
    """With relative paths, a copy of the project watches its own files."""
    return f"{path}{os.sep}".removeprefix(f"{root}{os.sep}").removesuffix(os.sep) or os.curdir


def changed_tensorflow(inputs: Any, manifest: Any) -> Iterator[str]:
    try:
        import tensorflow as tf

        version, abi = tf.__version__, tf.sysconfig.CXX11_ABI_FLAG
    except (ModuleNotFoundError, AttributeError):  # the loader explains this
        return
    fitting = [library for library in manifest["libraries"] if fits(library, version, abi)]
    if not fitting:
        yield f"TensorFlow is now {version}"
    elif all(map(absl_mismatch, fitting)):
        yield f"this is another build of TensorFlow {version}"
    elif fitting[0]["python"] not in (None, sys.implementation.cache_tag):
        yield "this is another version of Python"
    elif (
        manifest["wants_cuda"]
        and not inputs["tensorflow_has_cuda"]
        and tf.test.is_built_with_cuda()
    ):
        yield "TensorFlow now has CUDA"
