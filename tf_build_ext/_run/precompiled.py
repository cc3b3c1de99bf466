"""Precompiled headers, in the cache. A compile is the same with or without one, only faster."""

from __future__ import annotations

import collections
import contextlib
import math
import os
import re
import signal
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import filelock

from .. import _log
from .._digest import digest
from .._discover.precompilable import Precompilable, find_precompilable
from .._files import write_files
from .._plan.steps import Step
from .._process import Result
from . import freshness
from .cache import lock_of, note_use

# Making one takes as long as it saves in about three compiles, one after another.
WORTH_AFTER = 3
_MISFIT = "tf-build-ext cannot precompile this"
_DAMAGED = re.compile(r"\.gch\b|precompiled header|PCH|internal compiler error|/headers/.*No such")

Execute = Callable[[Sequence[str], str], Result]  # a command, and what it does


class Precompiler:
    """Serves one batch of steps, from several threads."""

    def __init__(
        self, steps: Sequence[Step], jobs: int, root: Path, folder: Path, cache: Path
    ) -> None:
        self._root, self._headers = root, cache / "headers"
        self._found = {s.output: found for s in steps if (found := find_precompilable(s, root))}
        self._worth_making = set()
        for key, count in collections.Counter(each.key for each in self._found.values()).items():
            # A byte for each round of compiles in this project that wanted the header.
            with (folder / f"rounds-{key}").open("ab") as rounds:
                rounds.write(bytes(math.ceil(count / jobs)))
                if rounds.tell() >= WORTH_AFTER:
                    self._worth_making.add(key)

    def compile(self, step: Step, execute: Execute) -> Result | None:
        """Return None if the step has yet to be run in the plain way."""
        found = self._found.get(step.output)
        try:
            if found is None or not self._provide(found, execute):
                return None
            entry = self._headers / found.key
            note_use(entry)
            check = _check(found)
            write_files({entry / f"check-{digest(check)}.h": check.encode("latin-1")})
        except OSError:  # such as a disk that has room for objects and not for this
            return None
        flags = ["-include", f"{entry}/prelude.h", "-include", f"{entry}/check-{digest(check)}.h"]
        if step.target and step.target.host.family == "gcc":
            flags += ["-Winvalid-pch", "-fpch-deps"]
        result = execute([*step.command, *flags], step.description)
        if _MISFIT in result.output:
            return None
        if _DAMAGED.search(result.output):
            freshness.forget(self._step(found))
            return None
        return result

    def _step(self, found: Precompilable) -> Step:
        source = self._headers / found.key / "prelude.h"
        depfile = source.with_suffix(".d")
        return Step(
            "precompiling TensorFlow's headers, for later compiles too",
            (*found.compiler, "-x", "c++-header", str(source), "-MD", "-MF", str(depfile)),
            source.with_name("prelude.h.gch"),
            depfile=depfile,
        )

    def _provide(self, found: Precompilable, execute: Execute) -> bool:
        """Make the header if it pays. While another thread or build does so, nobody waits."""
        step = self._step(found)
        if freshness.is_fresh(step, self._root):
            return True
        if found.key not in self._worth_making:
            return False
        with contextlib.suppress(filelock.Timeout):
            with lock_of(step.output.parent).acquire(blocking=False):
                if freshness.is_fresh(step, self._root) or self._make(found, step, execute):
                    return True
            self._worth_making.discard(found.key)
        return False

    def _make(self, found: Precompilable, step: Step, execute: Execute) -> bool:
        entry, started = step.output.parent, time.time_ns()
        _log.progress(step.description)
        freshness.forget(step)
        for abandoned in entry.glob("*.part"):
            abandoned.unlink()
        write_files({entry / "prelude.h": "\n".join([*found.prelude.lines, ""]).encode("latin-1")})
        # Under a name of its own, in case the compiler of a killed build is still writing.
        partial = entry / f"{uuid.uuid4().hex}.part"
        try:
            result = execute([*step.command, "-o", str(partial)], step.description)
            # The plain compile shows any error or warning, at its place in the user's source.
            if result.status == -signal.SIGINT:
                raise KeyboardInterrupt
            if not result.ok or result.output:
                return False
            os.replace(partial, step.output)
        finally:
            partial.unlink(missing_ok=True)
        freshness.record(step, self._root, entry, started)
        return True


def _check(found: Precompilable) -> str:
    """Return a header that stops the compiler at once unless the prelude's assumptions hold."""
    wrong = [f"defined({name})" for name in found.prelude.undefined]
    wrong += [f"!defined({name})" for name in found.prelude.defined]
    return f'#if {" || ".join(wrong) or 0}\n#include "{_MISFIT}"\n#endif\n'
