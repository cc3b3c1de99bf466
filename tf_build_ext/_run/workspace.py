"""The folder in which one project is built."""

from __future__ import annotations

import contextlib
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from .cache import held, lock_of


@contextlib.contextmanager
def open_workspace(cache: Path, key: str) -> Iterator[Path]:
    """Lock a build folder and yield it.

    It is in the cache, not in setuptools' build_temp, which editable installs throw away.
    """
    entry = cache.resolve() / "builds" / key
    with held(lock_of(entry)):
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
