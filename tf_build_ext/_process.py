"""Short-lived subprocesses whose output is read."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ._errors import BuildError


@dataclass(frozen=True)
class Result:
    command: tuple[str, ...]
    status: int | None  # None: stopped at the time limit
    output: str  # standard output and standard error together

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def ending(self) -> str:
        """How the process ended, as the rest of a sentence."""
        if self.status is None:
            return "did not finish in time"
        if -self.status in set(signal.Signals):
            return f"was killed by {signal.Signals(-self.status).name}"
        return f"exited with status {self.status}"

    def tail(self, lines: int = 8) -> str:
        return "\n".join(f"  {line}" for line in self.output.strip().splitlines()[-lines:])

    def describe(self) -> str:
        return f"`{shlex.join(self.command)}` {self.ending}\n{self.tail()}".rstrip()


def capture(
    command: Sequence[str | os.PathLike[str]], environ: Mapping[str, str], timeout: float = 300
) -> Result:
    """Run a command with no standard input. A failure to start it is a result too."""
    words = tuple(os.fspath(word) for word in command)
    try:
        done = subprocess.run(
            words,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired as expired:
        return Result(words, None, decode(expired.output or b""))
    except OSError as error:
        return Result(words, 127, str(error))
    return Result(words, done.returncode, decode(done.stdout))


def checked(
    command: Sequence[str | os.PathLike[str]], environ: Mapping[str, str], remedy: str
) -> str:
    """Return the output of a command that has to succeed."""
    result = capture(command, environ)
    if not result.ok:
        raise BuildError(result.describe(), remedy)
    return result.output


def decode(output: bytes) -> str:
    return output.decode("utf-8", errors="replace")
