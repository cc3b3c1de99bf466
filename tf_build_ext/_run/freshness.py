"""Tell which steps have to run.

Comparing dates would miss an input that was replaced by an older file, as an unpacked archive or a
downgrade does. So each output has a stamp: a digest of its command, of its content, and of the
signatures of all that it was made from.
"""

from __future__ import annotations

import functools
import os
import re
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from .._digest import digest
from .._files import Signature, signature
from .._plan.steps import Step

# The plugin's own files beside a precompiled header. They do not change what a source means.
_PRECOMPILED = re.compile(r"/headers/[0-9a-f]{16}/[^/]*$")

_Signer = Callable[[str], Signature | None]


def stale_steps(steps: Sequence[Step], root: Path) -> list[Step]:
    """Return the steps to run. Each step comes after those that make its inputs."""
    sign = functools.cache(signature)
    stale: dict[Path, Step] = {}
    for step in steps:
        if not stale.keys().isdisjoint(step.inputs) or not is_fresh(step, root, sign):
            stale[step.output] = step
    return list(stale.values())


def forget(step: Step) -> None:
    _stamp(step).unlink(missing_ok=True)
    step.output.unlink(missing_ok=True)


def record(step: Step, root: Path, folder: Path, started_ns: int) -> None:
    """Stamp a step that succeeded, unless its sources were edited while the build ran."""
    sign = functools.cache(signature)
    now = time.time_ns()

    def settled(path: str) -> bool:
        found = sign(path)
        made_here = path.startswith(f"{folder}{os.sep}")
        return found is not None and (made_here or not started_ns <= found[0] <= now)

    if all(map(settled, files := _files(step, root))):
        _stamp(step).write_text(_state(step, files, sign), "ascii")


def is_fresh(step: Step, root: Path, sign: _Signer = signature) -> bool:
    try:
        return _stamp(step).read_bytes() == _state(step, _files(step, root), sign).encode()
    except (OSError, ValueError):  # a damaged depfile may hold any bytes
        return False


def _stamp(step: Step) -> Path:
    return step.output.with_name(f"{step.output.name}.stamp")


def _state(step: Step, files: Sequence[str], sign: _Signer) -> str:
    signatures = [sign(path) for path in files]
    return digest(step.command, list(step.files.values()), _checksum(step.output), signatures)


def _checksum(path: Path) -> int:
    """A crash or a bad disk can change a file and leave its signature."""
    checksum = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 18):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _files(step: Step, root: Path) -> list[str]:
    files = [str(path) for path in (step.output, *step.inputs)]
    if step.depfile is not None:
        text = os.fsdecode(step.depfile.read_bytes()) if step.depfile.is_file() else ""
        headers = (name for name in parse_depfile(text) if not _PRECOMPILED.search(name))
        files += [str(step.depfile), *(os.path.join(root, name) for name in headers)]
    return files


def parse_depfile(text: str) -> list[str]:
    """Return the prerequisites in a Makefile rule."""
    body = text.partition(": ")[2].replace("\\\n", " ").replace("\\ ", "\0")
    unescaped = body.replace("\\#", "#").replace("$$", "$")
    return [word.replace("\0", " ") for word in re.findall(r"[^ \t\r\n]+", unescaped)]


def render_depfile(paths: Iterable[str]) -> str:
    words = (path.replace("\\", "/").replace(" ", "\\ ").replace("$", "$$") for path in paths)
    return f"object: {' '.join(words)}\n"
