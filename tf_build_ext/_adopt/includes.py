"""Follow a source's includes through the repository."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._config.includes import Include, SourceFile, follow_includes, read_source
from .._util.files import locate

_PROVIDED = ("tensorflow/", "third_party/", "Eigen/", "unsupported/", "cuda")


class Repository:
    def __init__(self, root: Path, files: Sequence[str]) -> None:
        self.root, self._files = root, files
        self._read = functools.cache(read_source)

    def read(self, source: str, include_dirs: list[str]) -> Iterator[SourceFile]:
        """Yield a source and its headers. Add the folders that the old build had in another way."""
        folders = [self.root / folder for folder in include_dirs]
        for path, file in follow_includes([self.root / source], folders, self._read):
            yield file
            for include in file.includes:
                is_found = locate(include.name, [path.parent, *folders])
                if not is_found and (folder := self._folder_of(include)):
                    include_dirs.append(folder)
                    folders.append(self.root / folder)

    def _folder_of(self, include: Include) -> str | None:
        name = include.name
        # <math.h> is the system's, even if the repository has a file of that name.
        if name.startswith(_PROVIDED) or not (include.is_quoted or "/" in name):
            return None
        paths = (file for file in self._files if f"/{file}".endswith(f"/{name}"))
        folders = [*(path.removesuffix(name).rstrip("/") or "." for path in paths), ".."]
        return next((folder for folder in folders if locate(name, [self.root / folder])), None)
