"""Run subprocesses without a shell or a terminal, and capture their output."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sysconfig
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._shared._remedies import join, pip_install_command
from .errors import BuildError
from .log import Heartbeat

Command = Sequence[str | os.PathLike[str]]
_ENCODING = "oem" if os.name == "nt" else "utf-8"  # MSVC writes in the console's code page
_SHELL_SAFE = re.compile(r"[A-Za-z0-9_./=+:@-]+")


@dataclass(frozen=True)
class Result:
    command: tuple[str, ...]
    status: int | None  # None: stopped at the time limit, or cancelled
    output: str  # standard output and standard error together
    seconds: float = 0

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def ending(self) -> str:
        """How the process ended, as the rest of a sentence."""
        if self.status is None:
            return f"was stopped at the time limit, after {self.seconds:.0f} s"
        if -self.status in set(signal.Signals):
            return f"was killed by {signal.Signals(-self.status).name}"
        return f"exited with status {self.status}"

    def tail(self, lines: int = 8) -> str:
        return "\n".join(f"  {line}" for line in self.output.strip().splitlines()[-lines:])

    def describe(self) -> str:
        return f"`{join(self.command)}` {self.ending}\n{self.tail()}".rstrip()


class Process:
    """A started command. If it could not start, `finish` returns status 127."""

    def __init__(
        self,
        command: Command,
        environ: Mapping[str, str],
        cwd: Path | None = None,
        reads_input: bool = False,
    ) -> None:
        """With `reads_input`, its standard input is the `text_input` given to `finish`."""
        self._words = tuple(os.fspath(word) for word in command)
        self._popen: subprocess.Popen[bytes] | OSError
        try:
            self._popen = subprocess.Popen(
                self._words,
                env=environ,
                cwd=cwd,
                stdin=subprocess.PIPE if reads_input else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            self._popen = error

    def finish(
        self,
        timeout: float = 300,
        doing: str | None = None,
        cancel: threading.Event | None = None,
        text_input: bytes = b"",
    ) -> Result:
        """Wait for the process. `doing` describes it in the "still ..." messages."""
        if isinstance(self._popen, OSError):
            return Result(self._words, 127, str(self._popen))
        heartbeat = Heartbeat(doing or f"running {Path(self._words[0]).name}")
        started, status, output = time.monotonic(), None, b""
        try:
            if self._popen.stdin:
                # communicate() would not write the rest of the input after a time-out.
                with contextlib.suppress(OSError), self._popen.stdin as pipe:
                    pipe.write(text_input)
                self._popen.stdin = None
            while status is None and time.monotonic() - started < timeout:
                if cancel and cancel.is_set():
                    break
                try:
                    output, status = self._popen.communicate(timeout=0.2)[0], self._popen.returncode
                except subprocess.TimeoutExpired as expired:
                    output = expired.output or b""
                    heartbeat.beat()
        finally:
            self.kill()
        text = output.decode(_ENCODING, errors="replace")
        return Result(self._words, status, text, time.monotonic() - started)

    def kill(self) -> None:
        if not isinstance(self._popen, OSError) and self._popen.poll() is None:
            _kill_with_descendants(self._popen)


def capture(command: Command, environ: Mapping[str, str]) -> Result:
    return Process(command, environ).finish()


def _kill_with_descendants(process: subprocess.Popen[bytes]) -> None:
    """Kill a compiler and the processes that it has started.

    They are not put in a process group of their own, so that Ctrl-C in a terminal reaches them.
    """
    import psutil  # noqa: PLC0415 (it would add 15 ms to a build with nothing to do)

    def kill(member: psutil.Process) -> None:
        with contextlib.suppress(psutil.Error):
            member.suspend()  # This keeps it from starting another child meanwhile.
            for child in member.children():
                kill(child)
            member.kill()

    kill(psutil.Process(process.pid))
    process.wait()


def checked(command: Command, environ: Mapping[str, str], remedy: str) -> str:
    """Return the output of a command that has to succeed."""
    result = capture(command, environ)
    if not result.ok:
        raise BuildError(result.describe(), remedy)
    return result.output


def find_program(name: str, search_path: str) -> str:
    # The scripts folder is searched because the environment need not be activated. Under pip's
    # isolation, only PATH has the program.
    program = shutil.which(name, path=f"{sysconfig.get_path('scripts')}{os.pathsep}{search_path}")
    if program is None:
        package = name.removesuffix("-wheel")  # delocate's program is delocate-wheel
        raise BuildError(f"{package} was not found.", f"Install it: {pip_install_command(package)}")
    return program


def is_shell_safe(word: str | Path) -> bool:
    return _SHELL_SAFE.fullmatch(str(word)) is not None


def path_list(environ: Mapping[str, str], variable: str) -> list[str]:
    """Split a variable such as LIBRARY_PATH."""
    return list(filter(None, environ.get(variable, "").split(os.pathsep)))
