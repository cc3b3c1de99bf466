"""A repository's sources with their headers, and the text of its other files."""

import functools
import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._config.includes import Include, SourceFile, follow_includes, read_source, read_text
from .._util.files import locate

PROVIDED_HEADERS = ("tensorflow/", "third_party/", "Eigen/", "unsupported/", "cuda.h", "cuda/")
# These come with a compiler or with CUDA.
_OF_A_TOOLCHAIN = re.compile(
    r"[^.]*|omp\.h|\w*intrin\.h|std\w+\.h|float\.h|(thrust|cub)/.*"
    r"|(cuda_(runtime|fp16)|cu(blas|fft|rand|dnn|solver|sparse|Complex))\w*\.h"
    r"|(nv|device_|math_[cf]|sm_|driver_|vector_[ft])\w*\.h"
)


class Repository:
    def __init__(self, root: Path, files: Sequence[str], generated: Mapping[str, str]) -> None:
        """`generated` has the text of each file that the old build would have written."""
        self.root, self.files, self.generated = root, files, generated
        self._read = functools.cache(read_source)

    def has(self, name: str) -> bool:
        return name in self.generated or (self.root / name).is_file()

    @functools.cached_property
    def python(self) -> dict[str, str]:
        return {name: read_text(self.root / name) for name in self.files if name.endswith(".py")}

    def read(self, source: str, include_dirs: list[str]) -> dict[str, SourceFile]:
        """Return a source and its headers. Add the folders that the old build had otherwise."""
        folders, found = [self.root / folder for folder in include_dirs], {}
        for path, file in follow_includes([self.root / source], folders, self._read):
            found[Path(os.path.relpath(path, self.root)).as_posix()] = file
            for include in file.includes:
                if locate(include.name, [path.parent, *folders]):
                    continue
                for name in self._candidates(include, source):
                    folder = name.removesuffix(include.name).rstrip("/") or "."
                    if name in self.generated:
                        found[name] = SourceFile("", [])
                    if folder not in include_dirs:
                        include_dirs.append(folder)
                        folders.append(self.root / folder)
                    break
        return found

    def _candidates(self, include: Include, source: str) -> list[str]:
        name = include.name
        # <math.h> is the system's, even if the repository has a file of that name.
        if name.startswith(PROVIDED_HEADERS) or (not include.is_quoted and is_system_header(name)):
            return []
        # A source may name its headers from the folder above the repository.
        above = [f"../{name}"] if (self.root.parent / name).is_file() else []
        paths = (x for x in (*self.generated, *self.files, *above) if f"/{x}".endswith(f"/{name}"))
        return sorted(paths, key=lambda path: -closeness(path, source))


def closeness(first: str, second: str) -> int:
    """Count the folders that two paths share, and one more if they are in the same."""
    ours, theirs = map(posixpath.dirname, (first, second))
    shared = os.path.commonprefix([ours.split("/"), theirs.split("/")])  # noqa: RUF071 (of lists)
    return len(shared) + (ours == theirs)


@functools.cache
def is_system_header(name: str) -> bool:
    """Tell whether a header is C++'s own or CUDA's, or is installed."""
    top = Path("/usr/include")
    folders = [top, *top.glob("*-linux-*"), Path("/usr/local/include")]
    return bool(_OF_A_TOOLCHAIN.fullmatch(name) or locate(name, folders))
