"""Say where a header that the compiler did not find is, or how to get it."""

import itertools
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .._model import Target
from .._util.files import read_or_empty

_MOST_FOLDERS = 5000  # a project may hold a data set
_CUDA_HEADER = re.compile(
    r"(^|/)(cu(da|blas|dnn|fft|file|pti|rand|solver|sparse|Complex)|nccl|npp"
    r"|nv(rtc|jpeg|ml|tx|Tools|Jit)|cub/|thrust/|(driver|vector)_types)"
)


def missing_header_remedy(header: str, target: Target, root: Path) -> str:
    folders = list(itertools.islice(_project_folders(root), _MOST_FOLDERS))
    # A path that starts with the project's own name is meant from the folder above it.
    for folder in (*folders, root.parent):
        if (folder / header).is_file():
            wanted = [*target.spec.include_dirs, Path(os.path.relpath(folder, root)).as_posix()]
            return f"The project has {header}. Add its folder: include_dirs={wanted}, or -I."
    name = os.path.basename(header).casefold()
    for folder in folders:
        for path in folder.glob("*"):
            if path.name.casefold() == name:
                return f"The project has {path.relative_to(root)}. Correct the #include's path."
    if header == "Python.h" or header.startswith("pybind11/"):
        return "For Python's and pybind11's headers, set pybind11=True."
    if header.startswith(("tensorflow/", "tsl/", "xla/")):
        return f"TensorFlow {target.tensorflow.version} does not install {header}. Do without it."
    if target.cuda is None and _CUDA_HEADER.search(header):
        return (
            f"{header} is CUDA's, and this build has none. Put the #include under "
            '`#if GOOGLE_CUDA`. If host code needs it, set cuda="required", and '
            'undef_macros=["GOOGLE_CUDA"] unless the op has GPU kernels.'
        )
    if header.endswith(".pb.h"):
        return f"protoc generates it. List {name.removesuffix('.pb.h')}.proto among the sources."
    return (
        f"Install the library that has {header}, or generate the file before the build. Then add "
        "its folder to include_dirs."
    )


def _project_folders(root: Path) -> Iterator[Path]:
    """Yield the nearest first, leaving out hidden folders and Python environments."""
    level = [root]
    while level:
        yield from level
        level = [
            path
            for folder in level
            for path in sorted(folder.glob("[!.]*"))
            if path.is_dir() and not path.is_symlink() and path.name != "site-packages"
        ]


def sources_not_in_utf8(target: Target, root: Path) -> Iterator[str]:
    for source in target.sources:
        try:
            (root / source.path).read_text("utf-8")
        except UnicodeDecodeError:
            yield source.path


def utf16_file_in(output: str, root: Path) -> str | None:
    """Return the first file with a diagnostic that is in UTF-16 or UTF-32."""
    for name in dict.fromkeys(re.findall(r"^(\S.*?)[:(]\d+[:)]", output, re.MULTILINE)[:20]):
        if not json.detect_encoding(read_or_empty(root / name)).startswith("utf-8"):
            return str(name)
    return None
