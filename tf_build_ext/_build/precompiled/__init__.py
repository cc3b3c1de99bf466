"""Precompiled headers, shared between projects. They never change a compile's output."""

import collections
import contextlib
import math
import os
import pickle
import re
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import filelock

from ..._config.includes import ENCODING
from ..._config.settings import Settings
from ..._model import Target
from ..._toolchain.installers import is_temporary
from ..._util import log
from ..._util.cache import lock_for, mark_recently_used
from ..._util.files import digest, write_files
from ..._util.process import Result
from ..._util.record import BuildRecord
from ..._util.step import Step
from ..dependencies import Scanner
from .plan import Header, plan_header

# Precompiling takes about as long as it saves in three compiles, one after another.
MIN_ROUNDS = 3
_MAX_AFTERWARDS = 2  # Each header takes up to 400 MB of the cache.
_WRONG_ASSUMPTION = "tf-build-ext cannot precompile this"  # a header that does not exist

RunCommand = Callable[[Sequence[str]], Result]


class Precompiler:
    """Adds the steps that precompile headers to a build, and lets its compiles use them."""

    def __init__(self, folder: Path, cache: Path, settings: Settings) -> None:
        self._folder, self._cache, self._settings = folder, cache, settings
        self._headers: dict[Path, Header] = {}  # by the output of a step that makes or uses one
        self._ready: set[Path] = set()  # the cache entries whose header is up to date
        self._made: set[Path] = set()  # those of them that this build has made
        self._wanted: dict[Path, Header] = {}  # by cache entry: those to make after the build

    def plan(self, stale: Sequence[tuple[Step, Target]], jobs: int) -> list[Step]:
        """Return a step for each missing header that this batch needs often enough."""
        settings = self._settings
        # A launcher could not cache or distribute such a compile, published builds must be
        # reproducible, and a forced build uses nothing from the cache.
        if not settings.precompile or settings.launcher or settings.publish or settings.force:
            return []
        headers: dict[Path, Header] = {}  # by cache entry
        uses = collections.Counter[Path]()
        for step, target in stale:
            header = plan_header(step, target, settings.root, self._cache)
            if header and not self._rejection(header).exists():
                self._headers[step.output] = headers[header.entry] = header
                uses[header.entry] += 1
                # The installer is about to delete a TensorFlow that it fetched for the build.
                if not is_temporary(target.tensorflow.framework):
                    self._wanted[header.entry] = header
        self._wanted = dict(sorted(self._wanted.items(), key=lambda item: -uses[item[0]]))
        steps = []
        for entry, header in headers.items():
            if _is_fresh(header):
                self._ready.add(entry)
            elif math.ceil(uses[entry] / jobs) >= MIN_ROUNDS:
                self._headers[header.step.output] = header
                steps.append(header.step)
        return steps

    def start_worker(self) -> None:
        """Have another process make the headers that this build lacked, for the next edit."""
        missing = [
            header
            for header in list(self._wanted.values())[:_MAX_AFTERWARDS]
            if header.entry not in self._ready and not self._rejection(header).exists()
        ]
        if not (missing and self._settings.precompile_afterwards and hasattr(os, "fork")):
            return
        log.info("precompiling headers in the background, for the next edit")
        # The worker forks and returns once it has all it needs, as pip then deletes the plugin.
        subprocess.run(
            [sys.executable, "-m", f"{__name__}.worker"],
            input=pickle.dumps((self._folder, self._cache, self._settings, missing)),
            cwd=self._cache,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def execute(self, step: Step, run: RunCommand) -> Result | None:
        """Make or use a header. Return None if the step still has to be run without one."""
        header = self._headers.get(step.output)
        if header is None:
            return None
        if step.output != header.step.output:
            # A compile does not wait for a header that is being made.
            return self._compile(step, header, run) if header.entry in self._ready else None
        self.make_unless_fresh(header, run)
        return Result(step.command, 0, "")

    def make_unless_fresh(self, header: Header, run: RunCommand) -> None:
        # The compiles do without the header if another build has the lock, or the disk is full.
        with contextlib.suppress(filelock.Timeout, OSError), lock_for(header.entry).acquire(0):
            if _is_fresh(header):
                self._ready.add(header.entry)
            else:
                self._make(header, run)

    def _compile(self, step: Step, header: Header, run: RunCommand) -> Result | None:
        # This stops the compiler at once if a macro that was assumed to be undefined is defined.
        condition = " || ".join(f"defined({name})" for name in header.prelude.undefined) or "0"
        text = _source([f"#if {condition}", f'#include "{_WRONG_ASSUMPTION}"', "#endif"])
        check = header.entry / f"check-{digest(text)}.h"
        try:
            write_files({header.source: _source(header.prelude.lines), check: text})
        except OSError:
            return None
        mark_recently_used(header.entry)
        result = run([*step.command, *header.flags, "-include", str(check)])
        if _WRONG_ASSUMPTION in result.output:
            return None
        folder = re.escape(str(header.entry))
        if re.search(rf"^\S.*(error|warning): .*{folder}", result.output, re.MULTILINE):
            # The header has been deleted, or the compiler does not accept it.
            self._ready.discard(header.entry)
            if header.entry in self._made and header.entry.exists():
                self._rejection(header).touch()
            header.step.output.unlink(missing_ok=True)
            return None
        return result

    def _make(self, header: Header, run: RunCommand) -> None:
        step, started, record = header.step, time.time_ns(), BuildRecord(header.entry)
        record.invalidate(step)
        for abandoned in header.entry.glob("*.part"):
            abandoned.unlink()
        write_files({header.source: _source(header.prelude.lines)})
        if not _macros_survive_redefinition(header, run):
            self._rejection(header).touch()
            return
        log.progress(step.description)
        # The name is unique because the compiler of a killed build may still be writing.
        partial = header.entry / f"{uuid.uuid4().hex}.part"
        try:
            result = _unless_interrupted(run([*step.command, "-o", str(partial)]))
            if not result.ok or result.output:
                # The ordinary compile will show the error or warning at its place in the source.
                if not re.search("Killed|memory|No space", result.output):  # those may pass
                    self._rejection(header).touch()
                return
            os.replace(partial, step.output)
        finally:
            partial.unlink(missing_ok=True)
        if record.add(step, Scanner(self._settings.root).scan(step), started):
            record.save()
            self._made.add(header.entry)
            self._ready.add(header.entry)

    def _rejection(self, header: Header) -> Path:
        """Return the file that keeps this project from trying the header again."""
        return self._folder / f"rejected-{header.entry.name}"


def _is_fresh(header: Header) -> bool:
    return not BuildRecord(header.entry).stale_steps([header.step])


def _macros_survive_redefinition(header: Header, run: RunCommand) -> bool:
    """The source repeats its #defines after the header. Check that this changes no macro."""
    macros = [line for line in header.prelude.lines if not line.startswith("#include")]
    if not macros:
        return True
    write_files({header.entry / "twice.h": _source([*header.prelude.lines, *macros])})
    once, twice = (
        _unless_interrupted(run([*header.compiler, "-x", "c++", "-E", "-dM", str(path)]))
        for path in (header.source, header.entry / "twice.h")
    )
    return once.ok and set(once.output.splitlines()) == set(twice.output.splitlines())


def _unless_interrupted(result: Result) -> Result:
    if result.status is None or result.status in (-signal.SIGINT, -signal.SIGTERM):
        raise KeyboardInterrupt
    return result


def _source(lines: Sequence[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(*ENCODING)
