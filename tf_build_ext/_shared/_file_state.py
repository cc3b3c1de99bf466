"""Tell whether a file has changed, for a build and for the import of a build in place.

Comparing an input's date with its output's would miss a file that was replaced by an older one.
So the state of each file is recorded, and compared with its state later.
"""

from __future__ import annotations

import os
import stat
import time
import zlib
from typing import NamedTuple


class FileState(NamedTuple):
    path: str
    size: int = 0
    mtime_ns: int = 0
    inode: int = 0
    kind: int = 0  # the file's type; 0 if nothing is there
    ctime_ns: int = 0  # which `cp -p` and `tar x` cannot set back
    checksum: int = 0

    @property
    def is_file(self) -> bool:
        return self.kind == stat.S_IFREG

    @property
    def signature(self) -> tuple[int, int, int]:
        """A cache key for an installed tool. uv installs by hard link, which changes ctime."""
        return self.size, self.mtime_ns, self.inode

    def with_checksum(self) -> FileState:
        return self._replace(checksum=_checksum(self.path)) if self.is_file else self

    def matches(self, now: FileState, verify: bool = False) -> bool:
        """The content decides if the dates or the inode differ, or with `verify`."""
        if now[1:-1] == self[1:-1] and not (verify and now.is_file):
            return True
        is_alike = self.is_file and now.is_file and now.size == self.size
        return is_alike and _checksum(now.path) == self.checksum

    def was_edited_since(self, time_ns: int) -> bool:
        now = time.time_ns()
        # A new hard link changes ctime too, and is no edit.
        return self.is_file and (
            time_ns <= self.mtime_ns <= now
            or (time_ns <= self.ctime_ns <= now and os.stat(self.path).st_nlink == 1)
        )


def state_of(path: str | os.PathLike[str]) -> FileState:
    """Return a file's state without its checksum."""
    path = os.fspath(path)
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return FileState(path)
    kind = stat.S_IFMT(found.st_mode)
    if kind != stat.S_IFREG:  # a folder's dates change with every file in it
        return FileState(path, kind=kind, inode=found.st_ino if kind == stat.S_IFDIR else 0)
    return FileState(path, found.st_size, found.st_mtime_ns, found.st_ino, kind, found.st_ctime_ns)


def _checksum(path: str) -> int:
    checksum = 0
    try:
        with open(path, "rb", buffering=0) as file:
            while block := file.read(1 << 18):
                checksum = zlib.crc32(block, checksum)
    except OSError:
        return -1
    return checksum
