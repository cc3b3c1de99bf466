"""What a library's sources include."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .._config.portable import included_names, own_texts
from .._config.spec import HEADER_SUFFIXES, Source, Spec
from .._util.files import read_or_empty
from .model import Compile

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)


def code_of(compiles: Iterable[Compile], include_dirs: Sequence[str], root: Path) -> bytes:
    """Return the text of the sources and of the repository's headers that they include."""
    sources = tuple(Source(compiled.source, "c++") for compiled in compiles)
    return _COMMENT.sub(b"", b"\n".join(own_texts(Spec("any", sources, tuple(include_dirs)), root)))


def missing_include_dirs(
    compiled: Compile, known: Sequence[str], root: Path, files: Sequence[str]
) -> Iterator[str]:
    """Yield the folders of the repository's headers that the old build found in another way."""
    folders = [*known, posixpath.dirname(compiled.source)]
    code = code_of([compiled], known, root)
    for name in dict.fromkeys(included_names(code)):
        # <math.h> is the system's, even if the repository has a file of that name.
        is_own = "/" in name or f'"{name}"'.encode() in code
        if not is_own or name.startswith(
            ("tensorflow/", "third_party/", "Eigen/", "unsupported/", "cuda")
        ):
            continue
        if not any((root / folder / name).is_file() for folder in folders):
            owners = [
                file[: -len(name)].rstrip("/") or "."
                for file in files
                if f"/{file}".endswith(f"/{name}")
            ]
            # A header that lies beside the one which includes it needs no folder.
            if "/" not in name and any(
                _is_included_from(owner, name, root, files) for owner in owners
            ):
                continue
            for folder in (owners or ([".."] if (root.parent / name).is_file() else []))[:1]:
                folders.append(folder)
                yield folder


def _is_included_from(folder: str, name: str, root: Path, files: Sequence[str]) -> bool:
    neighbours = (
        file
        for file in files
        if posixpath.dirname(file) == folder and file.endswith(HEADER_SUFFIXES)
    )
    return any(name in included_names(read_or_empty(root / file)) for file in neighbours)


def includes_cuda_unconditionally(code: bytes) -> bool:
    """An include guard is no condition."""
    conditions: list[bool] = []
    for directive, rest in re.findall(rb"(?m)^[ \t]*#[ \t]*(if|endif|include)(.*)", code):
        if directive == b"if":
            conditions.append(not re.match(rb"ndef\s+\w*_(H|HPP|CUH)_*\b", rest))
        elif directive == b"endif":
            del conditions[-1:]
        elif not any(conditions) and re.match(
            rb'\s*["<](thrust/|cub/|cuda(_runtime\w*)?\.h)', rest
        ):
            return True
    return False
