"""Run steps in parallel with ninja."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import ninja

from .._declare.settings import Settings
from .._errors import BuildError
from .._plan.steps import Step
from .._process import decode


def render(steps: Sequence[Step], folder: Path) -> str:
    """Return a build file in which every step runs once, after those that it needs."""
    outputs = {step.output for step in steps}
    lines = [f"builddir = {_escape(str(folder))}", "rule run", "  command = $line"]
    for step in steps:
        needs = " ".join(_path(path) for path in step.inputs if path in outputs)
        lines += [
            f"build {_path(step.output)}: run {needs}",
            f"  line = {_escape(shlex.join(step.command))}",
            f"  description = {_escape(step.description)}",
        ]
    return "\n".join(lines) + "\n"


def run_ninja(
    steps: Sequence[Step], folder: Path, settings: Settings, jobs: int, show: Callable[[str], None]
) -> None:
    """Run the steps until one fails, passing on each line of output."""
    script = folder / "build.ninja"
    script.write_bytes(os.fsencode(render(steps, folder)))
    (folder / ".ninja_log").unlink(missing_ok=True)
    # nvcc pastes TMPDIR into shell commands too.
    temporary = folder / "tmp"
    temporary.mkdir(exist_ok=True)
    with subprocess.Popen(
        [_program(settings), "-f", str(script), f"-j{jobs}", *["-v"] * settings.verbose],
        cwd=settings.root,
        env={**settings.environ, "NINJA_STATUS": "[%f/%t] ", "TMPDIR": str(temporary)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout is not None
        try:
            for line in process.stdout:
                show(decode(line).rstrip("\r\n"))
        except BaseException:
            process.terminate()  # ninja stops its compilers before it leaves
            process.communicate()
            raise


def finished_outputs(folder: Path) -> set[Path]:
    """Return the outputs of the steps that succeeded in the last run."""
    log = folder / ".ninja_log"
    rows = os.fsdecode(log.read_bytes()).splitlines() if log.is_file() else []
    return {Path(fields[3]) for row in rows if len(fields := row.split("\t")) == 5}


def _program(settings: Settings) -> str:
    # Under pip's isolation the package does not know where its program is, but PATH does.
    program = shutil.which(
        "ninja", path=os.pathsep.join(filter(None, [ninja.BIN_DIR, settings.path]))
    )
    if program is None:
        raise BuildError(
            "ninja was not found.", "Reinstall it: pip install --force-reinstall ninja"
        )
    return program


def _escape(text: str) -> str:
    if "\n" in text:
        raise BuildError(f"{text!r} has a line break.", "Rename the folder or change the flag.")
    return text.replace("$", "$$")


def _path(path: Path) -> str:
    return _escape(str(path)).replace(" ", "$ ").replace(":", "$:")
