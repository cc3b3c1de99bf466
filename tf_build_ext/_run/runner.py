"""Bring a list of steps up to date."""

from __future__ import annotations

import logging
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from .. import _log
from .._declare.settings import Settings
from .._discover.machine import affordable_jobs
from .._files import write_files
from .._plan.steps import Step
from . import freshness
from .failures import explain
from .ninja import finished_outputs, run_ninja, write_depfiles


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
        stale = freshness.stale_steps(list(unique.values()), self.settings.root)
        if not stale:
            return
        for step in stale:
            freshness.forget(step)

        output: list[str] = []

        def show(line: str) -> None:
            output.append(line)
            if re.match(r"\[\d+/\d+\] ", line):
                _log.logger.info("%s", line)
            elif not line.startswith("ninja: build stopped"):
                _log.logger.log(logging.DEBUG if quiet else logging.WARNING, "%s", line)

        jobs = self.settings.jobs or affordable_jobs(max(step.memory for step in stale))
        started = time.time_ns()
        try:
            run_ninja(stale, self.folder, self.settings, jobs, show)
        finally:
            finished = finished_outputs(self.folder)
            done = [step for step in stale if step.output in finished]
            write_depfiles(done, self.folder, self.settings)
            freshness.record(done, self.settings.root, self.folder, started)
            self.made.update(step.output for step in done)
        if len(done) < len(stale):
            raise explain(stale, output, quiet)


def _prepare(step: Step) -> None:
    step.output.parent.mkdir(parents=True, exist_ok=True)
    write_files({path: os.fsencode(text) for path, text in step.files.items()})
    for link, destination in step.links.items():
        if not link.is_symlink():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(destination)
