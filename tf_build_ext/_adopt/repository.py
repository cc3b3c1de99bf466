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
        self._by_name: dict[str, list[str]] = {}
        for path in (*generated, *files):
            self._by_name.setdefault(posixpath.basename(path), []).append(path)

    def has(self, name: str) -> bool:
        return name in self.generated or (self.root / name).is_file()

    @functools.cached_property
    def python(self) -> dict[str, str]:
        return {name: read_text(self.root / name) for name in self.files if name.endswith(".py")}

    def named(self, path: str) -> list[str]:
        """Return the files, also generated ones, whose paths end with this one."""
        namesakes = self._by_name.get(posixpath.basename(path), [])
        return [other for other in namesakes if f"/{other}".endswith(f"/{path}")]

    def read(self, source: str, include_dirs: list[str]) -> dict[str, SourceFile]:
        """Return a source and its headers. Add the folders that the old build had otherwise."""
        folders, found = [self.root / folder for folder in include_dirs], {}
        for path, file in follow_includes([self.root / source], folders, self._read):
            found[self._relative(path)] = file
            for include in file.includes:
                searched = [path.parent, *folders]
                if locate(include.name, searched):
                    continue
                header = self._generated_in(searched, include.name)
                if not header and (header := self._elsewhere(include, source)):
                    folder = header.removesuffix(include.name).rstrip("/") or "."
                    if folder not in include_dirs:
                        include_dirs.append(folder)
                        folders.append(self.root / folder)
                if header in self.generated:
                    found[header] = SourceFile("", [])
        return found

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path, self.root).replace(os.sep, "/")

    def _generated_in(self, folders: Sequence[Path], name: str) -> str:
        paths = (self._relative(folder / name) for folder in folders if self.generated)
        return next((path for path in paths if path in self.generated), "")

    def _elsewhere(self, include: Include, source: str) -> str:
        """Return the nearest file that can be meant, if there is one."""
        name = include.name
        # <math.h> is the system's, even if the repository has a file of that name.
        if name.startswith(PROVIDED_HEADERS) or (not include.is_quoted and is_system_header(name)):
            return ""
        # A source may name its headers from the folder above the repository.
        above = [f"../{name}"] if (self.root.parent / name).is_file() else []
        return max([*self.named(name), *above], key=lambda x: closeness(x, source), default="")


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
