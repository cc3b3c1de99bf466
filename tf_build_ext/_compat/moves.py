"""Find where old include paths lead in one installation."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._toolchain import Cuda
from .changes import CUB_FOLDERS, CUB_PREFIXES, CUDA_PREFIXES, MOVED_FOLDERS, changes

# A distribution's toolkit shares /usr/include with everything else.
_CUDA_HEADER = re.compile(
    r"(cu|nv|npp|sm_|builtin_|channel_|cooperative_|device_|driver_|host_|library_|math_|mma"
    r"|surface_|texture_|vector_).*\.h"
)


def locate(header: str, folders: Sequence[Path]) -> str | None:
    """Return the file that including this header would read."""
    return next(filter(os.path.isfile, (f"{folder}/{header}" for folder in folders)), None)


def tensorflow_moves(folders: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """Yield old paths, each with the installed header that it stands for."""
    for old, places in changes().moved_headers.items():
        if place := next((each for each in places if locate(each, folders)), None):
            yield old, place
    for old, new, below in MOVED_FOLDERS:
        for name in _headers(folders, new, below):
            yield old + name, new + name


def cuda_moves(cuda: Cuda) -> Iterator[tuple[str, str]]:
    """Yield Bazel's paths for the toolkit's headers, each with the plain one."""
    folders = [
        *(cuda.toolkit.include_dirs or [Path("/usr/include")]),
        *(library.include_dir for library in cuda.libraries if library.include_dir),
    ]
    for name in filter(_CUDA_HEADER.fullmatch, _headers(folders, "", [""])):
        yield from ((prefix + name, name) for prefix in CUDA_PREFIXES)
    for name in _headers(folders, "cub/", CUB_FOLDERS):
        yield from ((prefix + name, f"cub/{name}") for prefix in CUB_PREFIXES)


def _headers(folders: Sequence[Path], prefix: str, below: Sequence[str]) -> Iterator[str]:
    """Yield the files directly in some folders below a prefix, as paths from that prefix."""
    for folder in folders:
        for part in below:
            _, _, names = next(os.walk(f"{folder}/{prefix}{part}"), ("", [], []))
            yield from (f"{part}/{name}".lstrip("/") for name in names)
