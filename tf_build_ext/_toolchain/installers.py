"""Learn from the installer that started the build which TensorFlow the op is for.

Installers tell a build nothing of their target, and may build before they install TensorFlow there.
So this reads their command line, as their child, and their lock file. Where that file is not
written yet, it repeats their command as a dry run.
"""

import contextlib
import functools
import itertools
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._util import log
from .._util.process import Process, Result
from .locks import Locked, from_command_line, from_dry_run, from_lock_file

# This matches the temporary environments that pip, build, PDM and uv make for one build.
_TEMPORARY = re.compile(r"[\\/]((pip-|pdm-)?build-env-|builds-v\d+[\\/])")
# Poetry's temporary environment is named like an ordinary one, so its parent process is checked.
_LIKE_POETRYS = re.compile(r".*[\\/]tmp\w{8}[\\/]\.venv")
_UV_LOCKING_COMMANDS = {"add", "build", "lock", "remove", "run", "sync", "version"}
_RESOLVING_COMMANDS = {"add", "install", "remove", "sync", "update"}  # of Poetry and PDM
_UV_TRUE = {"1", "on", "t", "true", "y", "yes"}
_PDM_TRUE = {"1", "true"}


@dataclass(frozen=True)
class Installation:
    target: Path | None = None  # the environment's prefix, or its python
    locked: Locked | None = None
    is_concurrent: bool = False  # the installer may be installing TensorFlow during the build


@dataclass(frozen=True)
class _Installer:
    name: str
    arguments: Sequence[str]
    cwd: Path
    environ: Mapping[str, str]
    program: Sequence[str] = ()  # the words that start it

    def option(self, *names: str, variable: str = "") -> str:
        words = [part for word in self.arguments for part in word.split("=", 1)]
        values = (value for name, value in itertools.pairwise(words) if name in names)
        return next(values, self.environ.get(variable, ""))

    def is_set(self, *variables: str) -> bool:
        """Read the first of these boolean variables that has a value, as the installer does."""
        value = next(filter(None, map(self.environ.get, variables)), "")
        return value.lower() in (_UV_TRUE if self.name == "uv" else _PDM_TRUE)

    def command(self, names: set[str]) -> str | None:
        return next((word for word in self.arguments if word in names), None)

    def run(self, *arguments: str) -> Result:
        environ = {**self.environ, "NO_COLOR": "1"}
        return Process([*self.program, *arguments], environ, self.cwd).finish()


def is_temporary(path: Path | str) -> bool:
    """Tell whether a path is in the environment that an installer made for one build."""
    if _TEMPORARY.search(str(path)):
        return True
    is_ours = _LIKE_POETRYS.fullmatch(sys.prefix) and Path(path).is_relative_to(sys.prefix)
    return bool(is_ours) and getattr(_nearest_installer(), "name", None) == "poetry"


def find_installation(environ: Mapping[str, str]) -> Installation:
    """A build that is not isolated runs in its target, and needs none of this."""
    if not (is_temporary(sys.prefix) or is_temporary(environ.get("PYTHONPATH", ""))):
        return Installation()
    return _installation()


@functools.cache
def _installation() -> Installation:
    installer = _nearest_installer()
    # A dry run only builds metadata. Starting another one from it would never end.
    if installer is None or "--dry-run" in installer.arguments:
        return Installation()
    if installer.name == "pip":
        return Installation(locked=from_command_line(installer.arguments))
    return {"uv": _of_uv, "poetry": _of_poetry, "pdm": _of_pdm}[installer.name](installer)


@functools.cache
def _nearest_installer() -> _Installer | None:
    """Return the nearest parent process that is an installer: for `uv run pip`, that is pip.

    Under `python -m build` there is none, because it installs nothing.
    """
    import psutil  # noqa: PLC0415 (it would add 15 ms to a build with nothing to do)

    with contextlib.suppress(psutil.Error):
        for process in psutil.Process().parents():
            words = process.cmdline()
            for index, word in enumerate(words[:4]):
                name = re.sub(r"^pip[\d.]*$", "pip", Path(word).stem.lower())
                if name in ("build", "pyproject-build"):
                    return None
                if name in ("pip", "uv", "pdm", "poetry"):
                    # The path of a script may be relative to a folder that the installer has left.
                    program = [words[0], "-m", name] if index else words[:1]
                    folder, environ = Path(process.cwd()), process.environ()
                    return _Installer(name, words[index + 1 :], folder, environ, program)
                if not (name.startswith("python") or word.startswith("-")):
                    break
    return None


def _of_uv(uv: _Installer) -> Installation:
    """uv writes its lock file first, and installs nothing until it has built everything."""
    command = uv.command({"pip", "tool", *_UV_LOCKING_COMMANDS})
    pinned = from_command_line(uv.arguments)
    if command == "pip":
        named = uv.option("--python", "-p", variable="UV_PYTHON")
        if named and (uv.cwd / named).exists():
            return Installation(uv.cwd / named, pinned)
        is_system = uv.is_set("UV_PIP_SYSTEM_PYTHON", "UV_SYSTEM_PYTHON")
        if "--system" in uv.arguments or (is_system and "--no-system" not in uv.arguments):
            return Installation(Path(sys.base_prefix), pinned)
        return Installation(_activated(uv.environ) or _nearest(uv.cwd, ".venv"), pinned)
    no_project = "--no-project" in uv.arguments or (command == "run" and uv.is_set("UV_NO_PROJECT"))
    if command not in _UV_LOCKING_COMMANDS or no_project:
        return Installation(locked=pinned)
    folder = uv.cwd / uv.option("--project", variable="UV_PROJECT")
    if command == "build":  # Its argument names the project.
        named_folders = (uv.cwd / word for word in uv.arguments if word != command)
        folder = next((f for f in named_folders if os.path.isfile(f / "pyproject.toml")), folder)
    lock = _nearest(folder, "uv.lock")
    top = lock.parent if lock else folder
    target = top / (uv.environ.get("UV_PROJECT_ENVIRONMENT") or ".venv")
    if "--active" in uv.arguments or (command == "build" and not lock):
        target = _activated(uv.environ) or target
    return Installation(target, pinned or from_lock_file(lock))


def _of_poetry(poetry: _Installer) -> Installation:
    """Poetry writes its lock file last, once it has installed what it resolved."""
    project = poetry.option("--project", "-P")
    pyproject = _nearest(poetry.cwd / project, "pyproject.toml")
    lock = pyproject.with_name("poetry.lock") if pyproject else None
    command = poetry.command(_RESOLVING_COMMANDS)
    follows_lock = command is None or (command in ("install", "sync") and lock and lock.exists())
    answer = poetry.run(*(["-P", project] if project else []), "env", "info", "--executable")
    python = answer.output.strip().rpartition("\n")[2]
    return Installation(
        Path(python) if answer.ok and os.path.isfile(python) else None,
        from_lock_file(lock) if follows_lock else _resolve(poetry),
        is_concurrent=True,
    )


def _of_pdm(pdm: _Installer) -> Installation:
    """PDM writes its lock file first, or not at all. It builds with its target's python."""
    is_frozen = pdm.is_set("PDM_FROZEN_LOCKFILE", "PDM_NO_LOCK") or any(
        word in ("--frozen-lockfile", "--no-lock") for word in pdm.arguments
    )
    if is_frozen and pdm.command(_RESOLVING_COMMANDS) not in (None, "sync"):
        return Installation(locked=_resolve(pdm), is_concurrent=True)
    folder = pdm.cwd / pdm.option("--project", "-p", variable="PDM_PROJECT")
    named = pdm.option("--lockfile", "-L", variable="PDM_LOCKFILE")
    lock = pdm.cwd / named if named else _nearest(folder, "pdm.lock", "pylock.toml")
    return Installation(locked=from_lock_file(lock), is_concurrent=True)


def _resolve(installer: _Installer) -> Locked | None:
    """Repeat the installer's command as a dry run, which lists what it is installing."""
    words, arguments = iter(installer.arguments), []
    for word in words:
        if installer.name == "poetry" and word.startswith(("-C", "--directory")):
            if word in ("-C", "--directory"):  # Poetry is in that folder by now.
                next(words, None)
        elif word not in ("-q", "--quiet", "--ansi"):
            arguments.append(word)
    command = next(index for index, word in enumerate(arguments) if word in _RESOLVING_COMMANDS)
    arguments.insert(command + 1, "--dry-run")
    result = installer.run(*arguments)
    if not result.ok:
        log.notice(f"it is not known which TensorFlow is being installed: {result.describe()}")
        return from_command_line(installer.arguments)
    return from_dry_run(result.output, installer.name)


def _activated(environ: Mapping[str, str]) -> Path | None:
    """Return the activated environment. As in uv, conda's base environment does not count."""
    conda = environ.get("CONDA_PREFIX") if environ.get("CONDA_DEFAULT_ENV") != "base" else None
    prefix = environ.get("VIRTUAL_ENV") or conda
    return Path(prefix) if prefix else None


def _nearest(folder: Path, *names: str) -> Path | None:
    folder = folder.resolve()
    paths = (parent / name for parent in (folder, *folder.parents) for name in names)
    return next(filter(Path.exists, paths), None)
