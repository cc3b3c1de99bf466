"""Run a plan's steps with the user's launcher and precompiled headers, and diagnose a failure."""

import dataclasses
import functools
import itertools
import math
import os
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from .._config.settings import Settings
from .._diagnose.sources import utf16_file_in
from .._diagnose.steps import explain_step
from .._model import CompileStep, LinkStep, Target
from .._shared._remedies import pip_install_command
from .._util.errors import BuildError
from .._util.files import read_or_empty
from .._util.jobs import affordable_jobs
from .._util.process import Process, Result, checked, find_program, is_shell_safe
from .._util.runner import Runner
from .._util.step import Dependencies, Step
from .dependencies import Scanner, parse_link_depfile, render_depfile
from .elf_symbols import find_other_manglings, protect_data_symbols
from .precompiled import Precompiler, RunCommand
from .shared_objects import fetch_or_compile

_HOST_ONLY_LAUNCHERS = ("distcc", "icecc", "pump")
# A line of ld's --trace names a file, a library with its file, or an archive with its member.
_TRACED = re.compile(r"-l\S+ \((.+)\)|\((.+)\).+|(.*)")


class Executor:
    def __init__(self, folder: Path, settings: Settings, cache: Path) -> None:
        self.runner = Runner(folder, force=settings.force, verbose=settings.verbose)
        self.precompiler = Precompiler(folder, cache, settings)
        self._folder, self._settings, self._cache = folder, settings, cache

    def run(
        self,
        work: Iterable[tuple[Target, Sequence[Step]]],
        *,
        quiet: bool = False,
        before_running: Callable[[], None] = lambda: None,
        keep_going: bool = False,
    ) -> dict[Path, BuildError]:
        """Bring each target's steps up to date. `before_running` is called if any has to run.

        The first failure is raised. With `keep_going` all are returned, by the step's output.
        """
        settings = self._settings
        planned = [(step, target) for target, steps in work for step in steps]
        targets = {step.output: target for step, target in planned}
        stale = self.runner.remove_stale(step for step, _ in planned)
        if not stale:
            return {}
        if keep_going:  # A host source fails in seconds, where nvcc may take minutes.
            stale.sort(
                key=lambda step: (
                    not (isinstance(step, CompileStep) and step.source.language != "cuda")
                )
            )
        before_running()
        (self._folder / "tmp").mkdir(parents=True, exist_ok=True)
        # After an edit each step needs the one before, and asking for the free memory takes 10 ms.
        is_chain = all(step.output in after.inputs for step, after in itertools.pairwise(stale))
        jobs = 1 if is_chain else settings.jobs or affordable_jobs(max(s.memory for s in stale))
        scanner = Scanner(settings.root)
        headers = self.precompiler.plan([(step, targets[step.output]) for step in stale], jobs)

        def scan(step: Step) -> Dependencies | None:
            # A precompiled header is shared between projects, so it has a record of its own.
            return scanner.scan(step) if step.output in targets else None

        errors = {}
        for failed in self.runner.run(
            [*headers, *stale], jobs, self.execute, scan, quiet, keep_going
        ):
            error = explain_step(failed.step, failed.result, targets[failed.step.output], settings)
            if not keep_going:
                raise error from failed
            errors[failed.step.output] = error
        return errors

    def execute(self, step: Step, cancel: threading.Event) -> Result:
        run = functools.partial(self._execute, step, cancel)
        if isinstance(step, CompileStep) and step.is_shared:
            return fetch_or_compile(step, run, self._cache, self._settings, cancel)
        return run()

    def _execute(self, step: Step, cancel: threading.Event) -> Result:
        settings = self._settings
        environ = step_environment(settings, self._folder / "tmp", step)

        def run(command: Sequence[str]) -> Result:
            return Process(command, environ, settings.root).finish(
                math.inf, step.description, cancel
            )

        if isinstance(step, LinkStep) and step.depfile:
            return _link_elf(step, step.depfile, run, settings)
        result = self.precompiler.execute(step, run) or run(with_launcher(step, settings))
        if not isinstance(step, CompileStep):
            return result
        if step.header_prefix and step.depfile:
            result = _extract_headers(result, step.header_prefix, step.depfile)
        if not result.ok and (name := utf16_file_in(result.output, settings.root)):
            # Such a file gets an error for every character, so only the first ones are kept.
            end = result.output.index(name) + 2000
            return dataclasses.replace(result, output=result.output[:end])
        return result


def with_launcher(step: Step, settings: Settings) -> tuple[str, ...]:
    """A launcher does not change the output, so it is not part of the step's own command."""
    if not (settings.launcher and isinstance(step, CompileStep)):
        return step.command
    if step.source.language == "cuda" and Path(settings.launcher[0]).stem in _HOST_ONLY_LAUNCHERS:
        return step.command
    return (*settings.launcher, *step.command)


def step_environment(settings: Settings, temporary: Path, step: Step) -> dict[str, str]:
    """nvcc passes TMPDIR to a shell unquoted, so the user's is replaced by `temporary`."""
    environ = {**settings.environ, **step.environ}
    if not settings.launcher:
        return {**environ, "TMPDIR": str(temporary)}
    # This makes ccache ignore the project's location, so that another checkout gets hits.
    environ.setdefault("CCACHE_BASEDIR", str(settings.root))
    # In its direct mode, ccache misses a new header that hides another.
    environ.setdefault("CCACHE_NODIRECT", "1")
    # sccache starts a server, which outlives `temporary` and needs a short path for a socket.
    if not is_shell_safe(environ.get("TMPDIR", "")):
        environ.pop("TMPDIR", None)
    return environ


def _link_elf(step: LinkStep, depfile: Path, run: RunCommand, settings: Settings) -> Result:
    depfile.unlink(missing_ok=True)
    result = run((*step.command, "-Xlinker", f"--dependency-file={depfile}"))
    if not result.ok and "--dependency-file" in result.output:  # binutils before 2.35
        result = _extract_trace(run((*step.command, "-Xlinker", "--trace")), depfile, settings.root)
    if not result.ok:
        return result
    listed = os.fsdecode(read_or_empty(depfile))
    read = [*step.inputs, *map(Path, parse_link_depfile(listed, settings.root))]
    shared = (path for path in dict.fromkeys(read) if ".so" in path.suffixes)
    protect_data_symbols(step.output, [*shared, *step.real_libraries])
    if renamed := find_other_manglings(step.output, step.real_libraries):
        table = step.output.with_suffix(".renamed")
        table.write_text("".join(f"{old} {new}\n" for old, new in renamed.items()), "ascii")
        patchelf = find_program("patchelf", settings.path)
        command = [patchelf, "--rename-dynamic-symbols", str(table), str(step.output)]
        checked(
            command,
            settings.environ,
            f"Install a later one: {pip_install_command('patchelf>=0.18')}",
        )
    return result


def _extract_trace(result: Result, depfile: Path, root: Path) -> Result:
    """Move the files that an older ld has listed from its output to a depfile."""
    rules, rest = [], []
    for line in result.output.splitlines():
        match = _TRACED.fullmatch(line)
        if match and os.path.isfile(root / (name := "".join(match.groups("")))):
            rules.append(f"{name}:\n")
        elif ": mode " not in line:
            rest.append(line)
    depfile.write_bytes(os.fsencode("".join(rules)))
    return dataclasses.replace(result, output="\n".join(rest))


def _extract_headers(result: Result, prefix: str, depfile: Path) -> Result:
    """MSVC prints the headers that it reads, so move those lines from its output to a depfile."""
    lines = result.output.splitlines()
    headers = (line.removeprefix(prefix).strip() for line in lines if line.startswith(prefix))
    depfile.write_bytes(os.fsencode(render_depfile(headers)))
    rest = (line for line in lines if not line.startswith(prefix))
    return dataclasses.replace(result, output="\n".join(rest))
