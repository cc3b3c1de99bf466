"""List a repository's files, and lay them out again for its build files to run in."""

import collections
import os
import posixpath
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._config.spec import HEADER_SUFFIXES, language_of
from .._util.files import read_or_empty

_BUILT = (".o", ".a", ".so", ".dylib")  # make would take these for up to date
_BUILD_FILE = re.compile(
    r"(?i)\.(sh|bash|mk|make?|cmake|py|bzl|bazel)$|(^|/)((gnu)?makefile[^/]*|cmakelists.txt|build)$"
)
_TOOLKIT = re.compile(rb"/(?:usr/local|opt)/cuda[-\d.]*")
# A script may edit or include a file of any name, so small ones are copied too, up to a total.
_SMALL_FILE, _SMALL_FILES, _BLOCK = 64 << 10, 4 << 20, 4096
_LARGEST_SCRIPT = 1 << 20
_LARGE_FOLDER = 1000  # files


def repository_files(root: Path, with_build_folders: bool = False) -> list[str]:
    """List the files, without hidden folders, Python environments and CMake's build folders."""
    found: list[str] = []
    for folder, subfolders, names in os.walk(root):
        is_build = "CMakeCache.txt" in names and not with_build_folders
        is_foreign = is_build or "pyvenv.cfg" in names or "conda-meta" in subfolders
        if is_foreign and Path(folder) != root:
            subfolders.clear()
            continue
        links = [name for name in subfolders if os.path.islink(os.path.join(folder, name))]
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "node_modules"))]
        found += (Path(folder, name).relative_to(root).as_posix() for name in (*names, *links))
    return sorted(found, key=lambda path: (path.count("/"), path))


def is_source(name: str) -> bool:
    return bool(language_of(name)) or name.endswith(HEADER_SUFFIXES)


def _is_code(name: str) -> bool:
    return is_source(name) or bool(_BUILD_FILE.search(name))


class Layout:
    """Code is copied, and data is linked."""

    def __init__(self, root: Path, files: Sequence[str]) -> None:
        self._root = root
        self.copied: list[str] = []
        self._data = [".git"] if (root / ".git").exists() else []
        self._links: dict[str, Path] = {}  # those that stay in the repository
        names, left = _with_large_folders_whole(files), _SMALL_FILES
        self._folders = {"", *map(posixpath.dirname, names)}
        for name in names:
            path = root / name
            if name.endswith(_BUILT) or name == ".git":
                continue
            size = max(path.stat().st_size, _BLOCK) if os.path.isfile(path) else None
            if path.is_symlink() and (real := Path(os.path.realpath(path))).is_relative_to(root):
                self._links[name] = real.relative_to(root)
            elif size and _is_code(name):
                self.copied.append(name)
            elif size and size <= min(_SMALL_FILE, left):
                self.copied.append(name)
                left -= size
            elif size or os.path.isdir(path):
                self._data.append(name)

    def write(self, target: Path, toolkit: Path, is_confined: bool) -> None:
        """A link to data is safe only in the sandbox. Without that, an empty file stands for it."""
        for folder in self._folders:
            (target / folder).mkdir(parents=True, exist_ok=True)
        for name in self.copied:
            (target / name).write_bytes(self.text(name, toolkit))
            (target / name).chmod(0o755)
        for name, real in self._links.items():
            (target / name).symlink_to(target / real)
        for name in self._data:
            if is_confined:
                (target / name).symlink_to(self._root / name)
            elif (self._root / name).is_dir():
                (target / name).mkdir()
            else:
                (target / name).touch()

    def text(self, name: str, toolkit: Path) -> bytes:
        path = self._root / name
        if not (
            os.path.isfile(path) and (_is_code(name) or path.stat().st_size <= _LARGEST_SCRIPT)
        ):
            return b""
        text = read_or_empty(path)
        # bash and make would take a byte order mark or a carriage return for part of a word.
        text = text.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
        # Build files leave the GPU out, or give up, unless the author's toolkit is there.
        text = _TOOLKIT.sub(lambda _: bytes(toolkit), text)
        return text.replace(b"$(error ", b"$(warning ")


def _with_large_folders_whole(files: Sequence[str]) -> list[str]:
    """Replace the files of a large folder that has no code by that folder."""
    counts = collections.Counter(folder for name in files for folder in _folders_of(name))
    for folder in {folder for name in filter(_is_code, files) for folder in _folders_of(name)}:
        del counts[folder]
    tops = (next((f for f in _folders_of(n) if counts[f] > _LARGE_FOLDER), n) for n in files)
    return list(dict.fromkeys(tops))


def _folders_of(name: str) -> Iterator[str]:
    return (name[: slash.start()] for slash in re.finditer("/", name))


def remove_tree(folder: Path) -> None:
    """A script may leave read-only folders. TemporaryDirectory would chmod through their links."""
    folder.chmod(0o700)
    for parent, subfolders, _ in os.walk(folder):
        for path in (Path(parent, name) for name in subfolders):
            if not path.is_symlink():
                path.chmod(0o700)
    try:
        shutil.rmtree(folder)
    except OSError:  # The processes of a run that timed out may take a moment to die.
        time.sleep(1)
        shutil.rmtree(folder)
