"""Which run paths a published library keeps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def is_portable(run_path: str) -> bool:
    return run_path.startswith(("$ORIGIN", "${ORIGIN}", "@loader_path", "@executable_path"))


def published_run_paths(run_paths: Iterable[str], declared: Sequence[str]) -> list[str]:
    """Leave out the folders that the compiler or LDFLAGS added, as conda's do.

    Those that the extension declares stay, because a repair finds the libraries to bundle there.
    """
    return [
        path for path in run_paths if is_portable(path) or any(path in word for word in declared)
    ]
