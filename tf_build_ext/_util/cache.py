"""The cache: where it is, its locks and build folders, and how it stays within its size."""

import contextlib
import itertools
import os
import re
import shutil
import signal
import stat
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import filelock
import platformdirs

from . import log
from .errors import BuildError
from .files import digest, write_files
from .process import is_shell_safe
from .step import GIGABYTE

SIZE_LIMIT = 4 * GIGABYTE
_KEY = re.compile(r"-([0-9a-f]{16})\b")  # in the name of an object or a library's folder
# The cache's folders. Each holds entries that are named by a digest, and deleted whole.
KINDS = {
    "builds": "objects and libraries",
    "headers": "precompiled headers",
    "loaded": "modules of load and load_inline",
    "inline": "sources of load_inline",
    "compat": "headers of compat=True",
    "protos": "C++ that protoc has generated",
    "includes": "copies of the plugin's headers",
    "runtimes": "objects of the op header's runtime",
    "checks": "results of checks, and stubs of CUDA's driver",
    "projects": "setuptools' files of read-only projects",
    "scripts": "folders of doctor, flags and dry runs",
    "tensorflow": "descriptions of TensorFlows",
}


def open_cache(named: Path | None) -> Path:
    """Return a folder that only this user can write. Its content may be deleted at any time."""
    folder = named or platformdirs.user_cache_path("tf-build-ext", appauthor=False)
    problem = _create_private(folder)
    if named and problem:
        raise BuildError(
            f"TF_BUILD_EXT_CACHE_DIR names {named}, which {problem}.",
            "Name a folder of your own, or unset it.",
        )
    # nvcc passes the paths of its outputs to a shell unquoted.
    suits_nvcc = sys.platform != "linux" or is_shell_safe(folder.resolve())
    return folder if suits_nvcc and not problem else _temporary()


def header_cache(cache: Path, launcher: Sequence[str]) -> Path:
    """Return the cache for generated headers. ccache hashes their paths, so it needs fixed ones."""
    with contextlib.suppress(BuildError):  # Without it, ccache just gets fewer hits.
        return _temporary() if launcher else cache
    return cache


def _temporary() -> Path:
    if sys.platform == "win32":  # Each user has a temporary folder of their own there.
        return Path(tempfile.gettempdir(), "tf-build-ext")
    for parent in (tempfile.gettempdir(), "/tmp"):
        folder = Path(parent).resolve() / f"tf-build-ext-{os.getuid()}"
        # A symbolic link is refused, because anyone could make one here and redirect it later.
        if is_shell_safe(folder) and not folder.is_symlink() and _create_private(folder) is None:
            return folder
    raise BuildError(
        "There is no folder to build in.",
        "Set TF_BUILD_EXT_CACHE_DIR to a folder of your own, with a name of letters and digits.",
    )


def _create_private(folder: Path) -> str | None:
    """Create the folder, and return why it cannot be used, if it cannot.

    It has to be private, because libraries are loaded from it.
    """
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return f"cannot be written ({error.strerror})"
    if sys.platform == "win32":  # Windows has no POSIX owner or mode to check.
        return None
    if status.st_uid != os.getuid():
        return "belongs to another user"
    if status.st_mode & stat.S_IWOTH:
        return "other users can write"
    return None


def lock_for(entry: Path) -> filelock.BaseFileLock:
    # Entries share 256 lock files, which are never deleted. Deleting a lock file would let two
    # builds hold the lock at once.
    return filelock.FileLock(entry.parent / "locks" / entry.name[-2:], is_singleton=True)


@contextlib.contextmanager
def acquire_lock(lock: filelock.BaseFileLock) -> Iterator[None]:
    heartbeat = log.Heartbeat("waiting for another build")
    for attempt in itertools.count():
        try:
            lock.acquire(timeout=0.2)
            break
        except filelock.Timeout:
            if attempt == 0:
                log.warn("waiting for another build to finish")
            heartbeat.beat()
    try:
        yield
    finally:
        lock.release()


def trim(cache: Path, limit: int | None = None, locked_folder: Path | None = None) -> None:
    """Cut the cache to the limit. Entries that another build has locked are kept.

    Superseded outputs go first, and then the least recently used entries. `locked_folder` is the
    caller's own build folder.
    """
    everything = [entry for kind in KINDS for entry in entries(cache, kind)]
    excess = sum(map(size_of, everything)) - (SIZE_LIMIT if limit is None else limit)
    if excess <= 0:
        return
    variants = sorted(_superseded_outputs(cache), key=lambda variant: _last_use(variant[1]))
    whole = [(entry, entry) for entry in sorted(everything, key=_last_use)]
    for entry, path in (*variants, *whole):
        if excess <= 0:
            break
        lock = lock_for(entry)
        # The lock is re-entrant, so taking it would not show that this process uses the entry.
        if not lock.is_locked or (locked_folder and path.resolve().is_relative_to(locked_folder)):
            with contextlib.suppress(filelock.Timeout), lock.acquire(blocking=False):
                excess -= _remove(path)


def record_outputs_in_use(folder: Path, names: Sequence[str], outputs: Iterable[Path]) -> None:
    """Record which files of a build folder the latest build of these extensions used."""
    keys = _KEY.findall(" ".join(str(output).removeprefix(str(folder)) for output in outputs))
    with contextlib.suppress(OSError):  # a full disk must not hide the build's own error
        write_files({folder / f"current-{digest(names)}": " ".join(sorted(set(keys))).encode()})
    mark_recently_used(folder.parent)


def _superseded_outputs(cache: Path) -> Iterator[tuple[Path, Path]]:
    """Yield (entry, output) for each output that a later build with other flags has replaced."""
    for folder in (folder for entry in entries(cache, "builds") for folder in entry.glob("work-*")):
        with contextlib.suppress(OSError):  # another process may be trimming too
            listings = (path.read_text("latin-1") for path in folder.glob("current-*"))
            current = set(" ".join(listings).split())
            for path in [*folder.glob("objects/*"), *folder.glob("lib-*")]:
                if current.isdisjoint(_KEY.findall(path.name)):
                    yield folder.parent, path
    # The first 8 digits are a digest of the module's name. The newest of each is current.
    modules = sorted(entries(cache, "loaded"), key=_last_use)
    latest = {module.name[:8]: module for module in modules}
    yield from ((module, module) for module in modules if latest[module.name[:8]] != module)


def _remove(path: Path) -> int:
    """Return the number of bytes freed."""
    size = size_of(path)
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
    return size


def entries(cache: Path, kind: str) -> Iterator[Path]:
    return cache.glob(f"{kind}/" + "[0-9a-f]" * 16)


def mark_recently_used(entry: Path) -> None:
    """Entries are evicted in the order of their modification times."""
    with contextlib.suppress(FileNotFoundError):
        os.utime(entry)


def _last_use(entry: Path) -> int:
    with contextlib.suppress(OSError):  # another build may have just evicted it
        return entry.stat().st_mtime_ns
    return 0


def size_of(entry: Path) -> int:
    size = entry.stat().st_size if entry.is_file() else 0
    for folder, _, names in os.walk(entry):
        for name in names:
            with contextlib.suppress(OSError):  # another build may have just deleted the file
                size += os.lstat(os.path.join(folder, name)).st_size
    return size


@contextlib.contextmanager
def open_workspace(cache: Path, key: str) -> Iterator[Path]:
    """Lock a build folder and yield it.

    It is in the cache, not in setuptools' build_temp, which editable installs throw away.
    """
    entry = cache.resolve() / "builds" / key
    with _clean_up_when_terminated(), acquire_lock(lock_for(entry)):
        busy = entry / "busy"
        folders = sorted(entry.glob("work-*"))
        if busy.exists() or len(folders) != 1:
            # The last build was killed, and its compilers may still be writing to its folder.
            shutil.rmtree(entry, ignore_errors=True)
            folders = [entry / f"work-{uuid.uuid4().hex[:8]}"]
            folders[0].mkdir(parents=True)
        busy.touch()
        try:
            yield folders[0]
        finally:
            busy.unlink(missing_ok=True)


@contextlib.contextmanager
def _clean_up_when_terminated() -> Iterator[None]:
    """On SIGTERM or SIGHUP, stop the compilers, keep finished objects, and then die of it."""
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise SystemExit(128 + number)

    numbers = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
        and signal.getsignal(number) == signal.SIG_DFL
        and threading.current_thread() is threading.main_thread()
    ]
    for number in numbers:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        if received:
            os.kill(os.getpid(), received[0])
