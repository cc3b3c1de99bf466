"""Generate the headers of compat=True for one installation of TensorFlow.

Those in first/ are extended copies of installed headers, and hide them. Those in last/ have paths
that the installation lacks.
"""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._model import Cuda, Overlay, Target
from .._shared._manifest import release
from .._util.files import digest, locate
from .additions import Addition, additions, cccl_headers, extend, replacements
from .changes import CUB_FOLDERS, CUB_PREFIXES, CUDA_PREFIXES, EIGEN_MODULES, MOVED_FOLDERS, changes

_ABSL_STATUS = (2, 13)  # from here on tensorflow::Status is absl's, as the additions assume
_TENSOR = "tensorflow/core/framework/tensor.h"
_WITH_NARROW_INTEGERS = [
    f"tensorflow/core/{name}.h"
    for name in ("platform/types", "framework/types", "framework/register_types")
]
# A Linux distribution installs the toolkit in /usr/include, so CUDA's headers are picked by name.
_CUDA_HEADER = re.compile(
    r"(cu|nv|npp|sm_|builtin_|channel_|cooperative_|device_|driver_|host_|library_|math_|mma"
    r"|surface_|texture_|vector_).*\.h"
)


def plan_overlay(target: Target, cache: Path) -> Overlay:
    folders = target.tensorflow.include_dirs
    recent = release(target.tensorflow.version) >= _ABSL_STATUS
    layers = {"first": _extended(folders) if recent else {}, "last": _missing(target)}
    if target.cuda and target.cuda.toolkit.version >= (13,):
        layers["first"] |= cccl_headers()
    # The folder is named after its content, so a change to a header changes the compile commands.
    root = cache / "compat" / digest([sorted(headers.items()) for headers in layers.values()])
    files = {
        Path(f"{root}/{layer}/{header}"): text.encode("utf-8", "surrogateescape")
        for layer, headers in layers.items()
        for header, text in headers.items()
    }
    return Overlay((root / "first",), (root / "last",), files)


def _extended(folders: Sequence[Path]) -> dict[str, str]:
    wanted = {header: list(sections) for header, sections in additions().items()}
    for header, lost in changes().lost_includes.items():
        present = (name for name in lost if "/" not in name or locate(name, folders))
        includes = Addition("always", "", "", "".join(map(_include, present)))
        wanted.setdefault(header, []).append(includes)
    copies = {}
    for header, sections in wanted.items():
        if path := locate(header, folders):
            text = Path(path).read_text("utf-8", "surrogateescape")
            if (extended := extend(text, sections)) != text:
                copies[header] = extended
    # TensorFlow has since taken the names of four of CUDA's types. Its own are only aliases.
    for header in _WITH_NARROW_INTEGERS:
        if path := locate(header, folders):
            text = copies.get(header) or Path(path).read_text("utf-8", "surrogateescape")
            text = re.sub(r"using (\w+::(u?int[24]));", r"using tf_\2 = \1;", text)
            copies[header] = re.sub(r"(?<![\w.])(?<!tsl::)(u?int[24])\b", r"tf_\1", text)
    # flat<string>() and its kin give the tstrings that the tensor holds.
    if path := locate(_TENSOR, folders):
        text = copies.get(_TENSOR) or Path(path).read_text("utf-8", "surrogateescape")
        text = re.sub(r"(?<=\()base<(const )?T>", r"base<\1StoredAs<T>>", text)
        copies[_TENSOR] = text.replace("!std::is_same<T, std::string>::value", "true")
    return copies


def _missing(target: Target) -> dict[str, str]:
    folders = target.tensorflow.include_dirs
    moves = [*tensorflow_moves(folders), *(cuda_moves(target.cuda) if target.cuda else ())]
    headers = {**{old: _include(new) for old, new in moves}, **replacements()}
    return {header: text for header, text in headers.items() if not locate(header, folders)}


def _include(header: str) -> str:
    # In quotes, a header without a folder would find the file that includes it.
    return f"#include <{header}>\n"


def tensorflow_moves(folders: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """Yield old paths, each with the installed header that it stands for."""
    for old, places in changes().moved_headers.items():
        if place := next((path for path in places if locate(path, folders)), None):
            yield old, place
    for old, new, below in MOVED_FOLDERS:
        for name in _headers(folders, new, below):
            yield old + name, new + name
    # Eigen's inner headers work only as parts of a module, so each stands for its whole module.
    for inner, module in EIGEN_MODULES.items():
        inside = (f"unsupported/Eigen/{part}src/{inner}/" for part in ("", "CXX11/"))
        names = {name for place in inside for name in _headers(folders, place, [""])}
        for prefix, name in itertools.product(("", "third_party/eigen3/"), sorted(names)):
            old = "util" if inner == "TensorUtil" else inner
            yield (
                f"{prefix}unsupported/Eigen/CXX11/src/{old}/{name}",
                f"unsupported/Eigen/CXX11/{module}",
            )


def cuda_moves(cuda: Cuda) -> Iterator[tuple[str, str]]:
    """Yield Bazel's path for each of the toolkit's headers, with its ordinary path."""
    folders = cuda.header_dirs
    for name in filter(_CUDA_HEADER.fullmatch, _headers(folders, "", [""])):
        yield from ((prefix + name, name) for prefix in CUDA_PREFIXES)
    restored = (name.removeprefix("cub/") for name in cccl_headers() if name.startswith("cub/"))
    for name in dict.fromkeys([*_headers(folders, "cub/", CUB_FOLDERS), *restored]):
        yield from ((prefix + name, f"cub/{name}") for prefix in CUB_PREFIXES)


def _headers(folders: Sequence[Path], prefix: str, below: Sequence[str]) -> Iterator[str]:
    """Yield the files directly in some folders below a prefix, as paths from that prefix."""
    for folder in folders:
        for part in below:
            _, _, names = next(os.walk(f"{folder}/{prefix}{part}"), ("", [], []))
            yield from (f"{part}/{name}".lstrip("/") for name in names)
