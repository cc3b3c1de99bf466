"""Run the steps that are out of date in parallel, each after the steps that make its inputs."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent import futures
from contextlib import closing
from pathlib import Path

from .._shared._remedies import join
from . import log
from .files import write_files
from .process import Result
from .record import BuildRecord
from .step import Dependencies, Step, StepFailed

Execute = Callable[[Step, threading.Event], Result]  # it has to stop when the event is set


class Runner:
    """Runs steps in one locked build folder."""

    def __init__(self, folder: Path, *, force: bool = False, verbose: bool = False) -> None:
        self.made: set[Path] = set()  # the outputs of the steps that have run
        self.used: set[Path] = set()  # those, and the outputs that were up to date
        self.record, self._force, self._verbose = BuildRecord(folder), force, verbose

    def remove_stale(self, steps: Iterable[Step]) -> list[Step]:
        """Delete the outputs that are out of date, and return their steps."""
        unique = {step.output: step for step in steps}
        self.used.update(unique)
        for step in unique.values():
            if step.files or step.links:
                prepare(step)
            if self._force and step.output not in self.made:
                self.record.invalidate(step)
        stale = self.record.stale_steps(list(unique.values()))
        for step in stale:
            self.record.invalidate(step)
        self.record.save()
        return stale

    def run(
        self,
        steps: Sequence[Step],
        jobs: int,
        execute: Execute,
        scan: Callable[[Step], Dependencies | None],
        quiet: bool = False,
        keep_going: bool = False,
    ) -> list[StepFailed]:
        """Run the steps, and record the dependencies that `scan` finds for each.

        With `quiet`, the tools' output is not shown. It returns the failures. No step starts after
        one, or with `keep_going` none that needs its output.
        """
        started, level = time.time_ns(), logging.DEBUG if quiet else logging.WARNING
        failures = []
        for step in steps:
            prepare(step)
        try:
            with closing(_in_parallel(steps, jobs, execute, keep_going)) as finished:
                for number, (step, result) in enumerate(finished, 1):
                    if result.ok and (dependencies := scan(step)):
                        self.record.add(step, dependencies, started)
                    shown = join(result.command) if self._verbose else step.description
                    log.logger.log(log.PROGRESS, "[%d/%d] %s", number, len(steps), shown)
                    if not result.ok:
                        failures.append(StepFailed(step, result))
                        log.logger.log(level, "FAILED: %s", join(result.command))
                    self.made.add(step.output)
                    if result.output.strip():
                        log.logger.log(level, "%s", result.output.rstrip())
        finally:
            self.record.save()
        return failures


def _in_parallel(
    steps: Sequence[Step], jobs: int, execute: Execute, keep_going: bool
) -> Generator[tuple[Step, Result], None, None]:
    """Yield steps as they finish. Closing cancels the rest.

    Optional steps are cancelled once no other is left.
    """
    waiting = list(steps)
    unmade = {step.output for step in steps}
    running: dict[futures.Future[Result], tuple[Step, float]] = {}
    finished: list[tuple[Step, Result]] = []
    cancel = threading.Event()
    with futures.ThreadPoolExecutor(jobs) as pool:
        try:
            while True:
                ready = [step for step in waiting if unmade.isdisjoint(step.inputs)]
                if all(s.is_optional for s in (*ready, *(s for s, _ in running.values()))):
                    yield from finished
                    return
                for step in ready[: jobs - len(running)]:
                    waiting.remove(step)
                    running[pool.submit(execute, step, cancel)] = step, time.monotonic()
                yield from finished  # The caller scans these while the next ones run.
                finished, now = [], time.monotonic()
                status = (f"{s.description} ({now - start:.0f} s)" for s, start in running.values())
                log.logger.log(log.STATUS, "%s", ", ".join(status))
                for future in futures.wait(running, 1, futures.FIRST_COMPLETED).done:
                    (step, _), result = running.pop(future), future.result()
                    # Ctrl-C raises only in the main thread, and a build may run in another.
                    if result.status == -signal.SIGINT:
                        raise KeyboardInterrupt
                    finished.append((step, result))
                    if result.ok:
                        unmade.discard(step.output)
                    elif not keep_going:
                        waiting.clear()
        finally:
            cancel.set()


def prepare(step: Step) -> None:
    """Make the folder, files and links that a step's command expects."""
    step.output.parent.mkdir(parents=True, exist_ok=True)
    write_files({path: os.fsencode(text) for path, text in step.files.items()})
    for link, destination in step.links.items():
        if not link.is_symlink():
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(destination)
