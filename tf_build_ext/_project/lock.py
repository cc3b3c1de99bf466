"""Make the builds of one project wait for each other."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from .._util.cache import acquire_lock

_LOCKED = "_TF_BUILD_EXT_LOCKED_FOLDERS"


@contextlib.contextmanager
def build_folder_lock(build_base: str) -> Iterator[None]:
    """Lock build/, so that no wheel is made from files that a build in place is writing."""
    path = Path(build_base, ".lock").resolve()
    # A build that the project's own command starts in a subprocess must not wait for its parent.
    inherited = os.environ.get(_LOCKED, "")
    if str(path) in inherited.split(os.pathsep):
        yield
        return
    with acquire_lock(filelock.FileLock(path)):
        os.environ[_LOCKED] = f"{inherited}{os.pathsep}{path}"
        try:
            yield
        finally:
            os.environ[_LOCKED] = inherited
