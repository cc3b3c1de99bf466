"""Bring a list of steps up to date."""

from __future__ import annotations

import dataclasses
import logging
import math
import os
import signal
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from .. import _log
from .._declare.settings import Settings
from .._discover.machine import affordable_jobs
from .._files import write_files
from .._plan.steps import Step
from .._process import Result, capture, join
from . import freshness


class Runner:
    """Runs steps in one locked folder."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder = folder
        self.settings = settings
        self.made: set[Path] = set()

    def run(self, steps: Iterable[Step], *, quiet: bool = False) -> None:
        """Run those that are out of date. With `quiet`, the compilers' output is not shown."""
        unique = {step.output: step for step in steps}
        for step in unique.values():
            _prepare(step)
            if self.settings.force and step.output not in self.made:
                freshness.forget(step)
        if stale := freshness.stale_steps(list(unique.values()), self.settings.root):
            self._run(stale, quiet)

    def _run(self, steps: Sequence[Step], quiet: bool) -> None:
        from .pool import run_steps  # an unchanged build has no time for its imports

        for step in steps:
            freshness.forget(step)
        (self.folder / "tmp").mkdir(exist_ok=True)
        ended: list[tuple[Step, Result]] = []
        started = time.time_ns()

        def report(step: Step, result: Result) -> None:
            if result.status == -signal.SIGINT:  # Ctrl-C, which Python tells only its main thread
                raise KeyboardInterrupt
            ended.append((step, result))
            shown = join(result.command) if self.settings.verbose else step.description
            _log.logger.info("[%d/%d] %s", len(ended), len(steps), shown)
            level = logging.DEBUG if quiet else logging.WARNING
            if result.ok:
                freshness.record(step, self.settings.root, self.folder, started)
                self.made.add(step.output)
            else:
                _log.logger.log(level, "FAILED: %s", join(result.command))
            if result.output.strip():
                _log.logger.log(level, "%s", result.output.rstrip())

        jobs = self.settings.jobs or affordable_jobs(max(step.memory for step in steps))
        run_steps(steps, jobs, self._perform, report)
        for step, result in ended:
            if not result.ok:
                from .._explain.steps import explain_step

                raise explain_step(step, result, self.settings, shown=not quiet)

    def _perform(self, step: Step, cancel: threading.Event) -> Result:
        # nvcc pastes TMPDIR into shell commands, so it has to be a plain path.
        environ = {**self.settings.environ, "TMPDIR": str(self.folder / "tmp")}
        result = capture(
            step.command,
            environ,
            math.inf,
            doing=step.description,
            cwd=self.settings.root,
            cancel=cancel,
        )
        return _without_headers(step, result) if step.header_prefix else result


def _prepare(step: Step) -> None:
    step.output.parent.mkdir(parents=True, exist_ok=True)
    write_files({path: os.fsencode(text) for path, text in step.files.items()})
    for link, destination in step.links.items():
        if not link.is_symlink():
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(destination)


def _without_headers(step: Step, result: Result) -> Result:
    """Move the headers that MSVC has printed into the step's depfile."""
    assert step.depfile is not None
    assert step.header_prefix is not None
    headers, rest = [], []
    for line in result.output.splitlines():
        if line.startswith(step.header_prefix):
            headers.append(line.removeprefix(step.header_prefix).strip())
        else:
            rest.append(line)
    step.depfile.write_bytes(os.fsencode(freshness.render_depfile(headers)))
    return dataclasses.replace(result, output="\n".join(rest))
