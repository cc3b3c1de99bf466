"""Decide which run paths a published library keeps."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .._config.flags import flatten, option_values

_SUPPLIED = re.compile(r"tensorflow|^ld-|^lib(stdc\+\+|c\+\+|gcc_s|python|(c|m|dl|rt|pthread)\.)")


def own_libraries(needed: Iterable[str]) -> list[str]:
    """Return the needed libraries that TensorFlow, Python, the compiler or libc do not supply."""
    return [name for name in needed if not _SUPPLIED.search(name)]


def is_relative(run_path: str) -> bool:
    return run_path.startswith(("$ORIGIN", "${ORIGIN}", "@loader_path", "@executable_path"))


def published_run_paths(
    run_paths: Iterable[str], needed: Iterable[str], declared: Sequence[str], flags: Sequence[str]
) -> list[str]:
    """Drop the run paths that only the compiler or Python added, as conda's compilers do.

    One is kept if the extension declares it, or if it has a library that a repair will bundle.
    """
    flagged = option_values(flatten(flags, Path.cwd()), "-rpath", "--rpath", "-R")
    named = {folder for joined in (*declared, *flagged) for folder in joined.split(":")}
    own = own_libraries(needed)
    return [
        path
        for path in run_paths
        if is_relative(path)
        or path in named
        or any(os.path.isfile(os.path.join(path, name)) for name in own)
    ]
