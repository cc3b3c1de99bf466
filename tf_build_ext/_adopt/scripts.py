"""Read shell scripts and Makefiles, by having bash and make go through them."""

import os
import posixpath
import re
import shutil
from collections.abc import Sequence

from .._config.spec import language_of
from .copy import Copy
from .model import Command, Reading

# A script is run only if it seems to compile or to link a library.
_BUILDS = re.compile(rb"(?m)^[^#\n]*(nvcc|NVCC|g\+\+|gcc|clang|CXX|-shared|\bc\+\+ |\bmake\b)")
_MAKEFILE = re.compile(r"(?i)(gnu)?makefile([._-](?!in$|am$|conf)\w+)?")
_NOT_A_BUILD = re.compile(r"(?i)clean|install|test|doc|lint|format|dist|upload|docker|help|run|^\.")


def read_scripts(copy: Copy, files: Sequence[str]) -> Reading:
    reading = Reading()
    for script in filter(lambda name: _is_build_script(copy, name), files):
        # A script may be meant for its own folder, or for one above it.
        runs = []
        for cwd in _folders_up_from(posixpath.dirname(script)):
            copy.reset()
            runs.append(copy.run(["bash", f"./{posixpath.relpath(script, cwd)}"], cwd, script))
            if _finds_sources(copy, runs[-1][1]):
                del runs[:-1]
                break
        result, commands = runs[0]
        reading.commands += commands
        if not result.ok:
            reading.unfinished.add(script)
        if result.status is None or (not result.ok and not commands):
            reading.notes.append(copy.failure(script, result))
    return reading


def _finds_sources(copy: Copy, commands: Sequence[Command]) -> bool:
    paths = (copy.root / command.cwd / word for command in commands for word in command.words)
    return any(language_of(path.name) and os.path.isfile(path) for path in paths)


def _folders_up_from(folder: str) -> list[str]:
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:length]) or "." for length in range(len(parts), -1, -1)]


def _is_build_script(copy: Copy, name: str) -> bool:
    suffix = posixpath.splitext(name)[1].lower()
    if suffix not in (".sh", ".bash", "") or _MAKEFILE.fullmatch(posixpath.basename(name)):
        return False
    text = copy.read(name)
    return bool((suffix or re.match(rb"#!.*\b(ba|da|z)?sh\b", text)) and _BUILDS.search(text))


def read_makefiles(copy: Copy, files: Sequence[str]) -> Reading:
    reading = Reading()
    for makefile in files:
        folder, name = posixpath.split(makefile)
        text = copy.read(makefile) if _MAKEFILE.fullmatch(name) else b""
        if (
            not re.search(rb"\.so\b|-shared|\$[({]MAKE|include ", text)
            or b"CMAKE generated" in text
        ):
            continue
        if shutil.which("make") is None:
            reading.notes.append(f"{makefile} was not read, because make is not installed")
            continue
        copy.reset()
        make = [
            "make",
            "--ignore-errors",
            "--keep-going",
            f"SHELL={shutil.which('bash')}",
            "-f",
            name,
        ]
        result, commands = copy.run([*make, "--print-data-base"], folder or ".", makefile)
        # The default goal may not have every library, such as that for TensorFlow or for the GPU.
        targets = re.findall(
            r"(?m)^(?<!Not a target:\n)([\w./+-]+):(?![:=])",
            result.output.rpartition("\n# Files")[2],
        )
        goals = [
            goal
            for goal in targets
            if goal.endswith(".so") or not ("." in goal or _NOT_A_BUILD.search(goal))
        ]
        result, more = copy.run([*make, *sorted(goals)], folder or ".", makefile)
        reading.commands += [*commands, *more]
        if not result.ok:
            reading.unfinished.add(makefile)
            reading.notes.append(copy.failure(makefile, result))
    return reading
