"""Python's own extensions in a repository, as tables for setuptools."""

import posixpath
import re
from typing import Any

from .._config.flags import CYTHON_2
from .._config.includes import read_text
from .flags import Flags
from .links import PROVIDED_LIBRARY
from .model import Library
from .repository import Repository

_IMPORTABLE = re.compile(r"[A-Za-z_][\w-]*")
_FRAMEWORK = re.compile(r"(torch|ATen|THC?|caffe2?|mxnet|tensorflow)[/.]")


def ordinary_table(library: Library, repository: Repository) -> dict[str, Any] | None:
    """Return None unless it is a module that the repository's Python uses, with no CUDA."""
    folder, file = posixpath.split(library.outputs[-1])
    module = file.partition(".")[0]
    users = (text for name, text in repository.python.items() if name != library.origin)
    is_used = re.search(rf"(import|from|load_library).*\b{re.escape(module)}\b", "\n".join(users))
    if not (library.compiles and (is_used or library.origin.endswith("setup.py"))):
        return None
    if not all(_IMPORTABLE.fullmatch(part) for part in (*folder.split("/"), module) if part):
        return None
    flags = [Flags(compiled, repository.root) for compiled in library.compiles]
    for compiled, own in zip(library.compiles, flags, strict=True):
        files = repository.read(compiled.source, own.include_dirs).values()
        if compiled.is_cuda or any(_FRAMEWORK.match(x.name) for f in files for x in f.includes):
            return None
    linked = (flag.value for flag in library.link_flags if flag.option == "-l")
    arguments = [word for own in flags for word in (*own.options, *own.macros.values())]
    # Until release 3, Cython read a file as Python 2 unless it was told otherwise.
    if any(source.endswith(".pyx") for source in library.sources):
        script = read_text(repository.root / library.origin)
        if not re.search(r"language_level\W*3", script):
            arguments.append(CYTHON_2)
    keys = {
        "sources": [compiled.source for compiled in library.compiles],
        "include-dirs": [folder for own in flags for folder in own.include_dirs],
        "extra-compile-args": arguments,
        "extra-link-args": [word for word in arguments if word == "-fopenmp"],
        "libraries": [
            name for name in linked if name == "m" or not PROVIDED_LIBRARY.fullmatch(name)
        ],
    }
    lists = {key: list(dict.fromkeys(values)) for key, values in keys.items() if values}
    # Its failure must not keep the ops from being built.
    return {**lists, "optional": True}
