"""Where the cache is, and how it stays within its size."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock
import platformdirs

from .. import _log
from .._declare.settings import Settings
from .._errors import BuildError
from .._plan.nvcc import is_plain
from .._plan.steps import GIGABYTE

SIZE_LIMIT = 4 * GIGABYTE
# The cache's folders. Each holds entries that are named by a digest, and deleted whole.
KINDS = {
    "builds": "objects and libraries",
    "headers": "precompiled headers",
    "loaded": "modules of load and load_inline",
    "inline": "sources of load_inline",
    "compat": "headers of compat=True",
    "projects": "setuptools' files of read-only projects",
    "scripts": "folders of doctor, flags and dry runs",
    "tensorflow": "descriptions of TensorFlows",
}


def open_cache(settings: Settings) -> Path:
    """Return a folder that only this user can write. Its content may be deleted at any time."""
    if settings.cache_dir is not None:
        if problem := _claim(settings.cache_dir):
            raise BuildError(
                f"TF_BUILD_EXT_CACHE_DIR names {settings.cache_dir}, which {problem}.",
                "Name a folder of your own, or unset it.",
            )
        return settings.cache_dir
    preferred = platformdirs.user_cache_path("tf-build-ext", appauthor=False)
    return preferred if _claim(preferred) is None else _temporary()


def plain_cache(cache: Path) -> Path:
    """Return the cache, or a substitute if nvcc could not cope with its name."""
    return cache if sys.platform != "linux" or is_plain(cache.resolve()) else _temporary()


def _temporary() -> Path:
    if sys.platform == "win32":  # where each user has a temporary folder
        return Path(tempfile.gettempdir(), "tf-build-ext")
    for parent in (tempfile.gettempdir(), "/tmp"):
        folder = Path(parent).resolve() / f"tf-build-ext-{os.getuid()}"
        # Anyone can make a link here, and point it elsewhere later.
        if is_plain(folder) and not folder.is_symlink() and _claim(folder) is None:
            return folder
    raise BuildError(
        "There is no folder to build in.",
        "Set TF_BUILD_EXT_CACHE_DIR to a folder of your own, with a name of letters and digits.",
    )


def _claim(folder: Path) -> str | None:
    """Make the folder if need be, and say what is wrong with it. Its libraries get loaded."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return f"cannot be written ({error.strerror})"
    if sys.platform == "win32":  # it has no owners or modes to read here
        return None
    if status.st_uid != os.getuid():
        return "belongs to another user"
    if status.st_mode & stat.S_IWOTH:
        return "other users can write"
    return None


def lock_of(entry: Path) -> filelock.BaseFileLock:
    # One of 256 files that are never deleted: deleting a lock would let two builds hold it.
    return filelock.FileLock(entry.parent / "locks" / entry.name[-2:], is_singleton=True)


@contextlib.contextmanager
def held(lock: filelock.BaseFileLock) -> Iterator[None]:
    heartbeat = _log.Heartbeat("waiting for another build")
    for attempt in itertools.count():
        try:
            lock.acquire(timeout=0.2)
            break
        except filelock.Timeout:
            if attempt == 0:
                _log.notice("waiting for another build to finish")
            heartbeat.beat()
    try:
        yield
    finally:
        lock.release()


def trim(cache: Path, limit: int = SIZE_LIMIT) -> None:
    """Delete the least recently used entries beyond the limit, except those in use."""
    total = 0
    for entry in sorted(
        (each for kind in KINDS for each in entries(cache, kind)), key=_last_use, reverse=True
    ):
        total += size_of(entry)
        if total > limit:
            _remove_unless_in_use(entry)


def _remove_unless_in_use(entry: Path) -> None:
    lock = lock_of(entry)
    if not lock.is_locked:  # by this process, which could take it again
        with contextlib.suppress(filelock.Timeout), lock.acquire(blocking=False):
            shutil.rmtree(entry, ignore_errors=True)


def entries(cache: Path, kind: str) -> Iterator[Path]:
    return cache.glob(f"{kind}/" + "[0-9a-f]" * 16)


def note_use(entry: Path) -> None:
    """Put an entry last in line to be deleted."""
    with contextlib.suppress(FileNotFoundError):
        os.utime(entry)


def _last_use(entry: Path) -> float:
    try:
        return entry.stat().st_mtime
    except OSError:
        return 0


def size_of(entry: Path) -> int:
    size = 0
    for folder, _, names in os.walk(entry):
        for name in names:
            try:
                size += os.lstat(os.path.join(folder, name)).st_size
            except OSError:  # another build is at work here
                continue
    return size
