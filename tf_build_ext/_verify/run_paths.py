"""Which run paths a published library keeps."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

_COMPILER_RUNTIME = re.compile(r"lib(stdc\+\+|c\+\+|gcc_s|python|c\.|m\.|dl\.|rt\.|pthread\.)")


def is_portable(run_path: str) -> bool:
    return run_path.startswith(("$ORIGIN", "${ORIGIN}", "@loader_path", "@executable_path"))


def published_run_paths(
    run_paths: Iterable[str], needed: Iterable[str], declared: Sequence[str], flags: Sequence[str]
) -> list[str]:
    """Leave out the folders that only the compiler or Python added, as conda's do.

    One stays if the extension declares it, or if a repair will find a library to bundle there.
    """
    flagged = re.findall(r"-(?:rpath|R)[=,\0](?:-Xlinker\0|-Wl,)?([^\0,]+)", "\0".join(flags))
    named = {folder for each in (*declared, *flagged) for folder in each.split(":")}
    own = [name for name in needed if not _COMPILER_RUNTIME.match(name)]
    return [
        path
        for path in run_paths
        if is_portable(path)
        or path in named
        or any(os.path.isfile(os.path.join(path, name)) for name in own if "tensorflow" not in name)
    ]
