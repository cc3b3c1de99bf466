"""Run steps in parallel with ninja."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import ninja

from .._declare.settings import Settings
from .._discover.programs import find_program
from .._errors import BuildError
from .._plan.steps import Step
from .._process import capture, decode

# ninja hands a command to sh, or on Windows straight to the program.
join = subprocess.list2cmdline if os.name == "nt" else shlex.join


def render(steps: Sequence[Step], folder: Path) -> str:
    """Return a build file in which every step runs once, after those that it needs."""
    outputs = {step.output for step in steps}
    lines = [f"builddir = {_escape(str(folder))}", "rule run", "  command = $line"]
    for step in steps:
        needs = " ".join(_path(path) for path in step.inputs if path in outputs)
        lines += [
            f"build {_path(step.output)}: run {needs}",
            f"  line = {_escape(join(step.command))}",
            f"  description = {_escape(step.description)}",
        ]
        if step.header_prefix:
            lines += ["  deps = msvc", f"  msvc_deps_prefix = {_escape(step.header_prefix)}"]
    return "\n".join(lines) + "\n"


def run_ninja(
    steps: Sequence[Step], folder: Path, settings: Settings, jobs: int, show: Callable[[str], None]
) -> None:
    """Run the steps until one fails, passing on each line of output."""
    script = folder / "build.ninja"
    script.write_bytes(os.fsencode(render(steps, folder)))
    for record in (".ninja_log", ".ninja_deps"):
        (folder / record).unlink(missing_ok=True)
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


def write_depfiles(steps: Sequence[Step], folder: Path, settings: Settings) -> None:
    """Write down the headers that MSVC printed, which ninja has collected."""
    depfiles = {step.output: step.depfile for step in steps if step.header_prefix}
    if not depfiles:
        return
    command = [_program(settings), f"-C{settings.root}", f"-f{folder}/build.ninja", "-t", "deps"]
    listing = capture(command, settings.environ).output.replace("\r", "")
    for output, lines in re.findall(r"^(.*): #deps.*\n((?: +.*\n)*)", listing, re.MULTILINE):
        if depfile := depfiles.get(Path(output)):
            headers = (line.strip().replace("\\", "/") for line in lines.splitlines())
            escaped = (each.replace(" ", "\\ ").replace("$", "$$") for each in headers)
            depfile.write_bytes(os.fsencode(f"object: {' '.join(escaped)}\n"))


def _program(settings: Settings) -> str:
    return find_program("ninja", settings, ninja.BIN_DIR)


def _escape(text: str) -> str:
    if "\n" in text:
        raise BuildError(f"{text!r} has a line break.", "Rename the folder or change the flag.")
    return text.replace("$", "$$")


def _path(path: Path) -> str:
    return _escape(str(path)).replace(" ", "$ ").replace(":", "$:")
