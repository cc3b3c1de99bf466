"""Have Linux confine a repository's build files while they run."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from .._util.errors import BuildError
from .._util.process import Process

_SUPERVISOR = (sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py")))
_OR_ELSE = "To let the repository's scripts change any of your files instead, pass --no-sandbox."


def unconfined(command: Sequence[str]) -> list[str]:
    return [*_SUPERVISOR, "", *command]


def confined(command: Sequence[str], writable: Path) -> list[str]:
    """Return a command that can write only in one folder, has no network and leaves no process."""
    setpriv, unshare = map(_find, ("setpriv", "unshare"))
    return [
        # The kernel kills all of a PID namespace with its first process, which dies with adopt.
        *(setpriv, "--pdeathsig=KILL", unshare, "--pid", "--fork", "--kill-child", "--mount-proc"),
        *("--map-root-user", "--mount", "--net", "--ipc", "--uts"),
        *(*_SUPERVISOR, str(writable)),
        # With no capabilities, it cannot undo the supervisor's mounts.
        *(setpriv, "--no-new-privs", "--inh-caps=-all", "--bounding-set=-all", "--", *command),
    ]


def check_sandbox(writable: Path) -> None:
    result = Process(confined(["true"], writable), {"PATH": os.environ.get("PATH", "")}).finish()
    if not result.ok:
        raise BuildError(
            "This system cannot confine the repository's scripts, so none was run:\n"
            + result.tail(1),
            "That takes Linux 5.12, libseccomp and user namespaces, which containers often forbid. "
            "On Ubuntu, `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` allows them "
            f"until the next boot. {_OR_ELSE}",
        )


def _find(name: str) -> str:
    program = shutil.which(name) if sys.platform == "linux" else None
    if program is None:
        raise BuildError(
            f"This system cannot confine the repository's scripts without Linux's {name}, so none "
            "was run.",
            f"On Linux, install util-linux. {_OR_ELSE}",
        )
    return program
