"""An object in a child process, so that a crash or a hang in it is only an exception here."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from .._util.errors import BuildError
from .model import Finding, Hang, LeftOut, Refusal

_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    f"import {__name__} as remote; remote.serve()"
)
_VARIABLES = {
    "OPENBLAS_NUM_THREADS": "1",  # Its idle threads spin.
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # Several processes share the GPU.
}
# With its cache, malloc would return some small blocks without filling them with the poison. The
# thresholds keep it from asking the system for fresh pages in each call.
_MALLOC = ("tcache_count=0", f"mmap_threshold={1 << 25}", f"trim_threshold={1 << 27}")
_LINES_SHOWN = 20


class Remote:
    """Has the methods of `make()`. The process starts on first use, and again after a crash."""

    def __init__(
        self, make: Callable[[], object], seconds: float, variables: Mapping[str, str] | None = None
    ) -> None:
        self._make, self._seconds = make, seconds
        self._environ = {**_VARIABLES, **os.environ, **(variables or {})}
        tunables = [os.environ.get("GLIBC_TUNABLES"), *(f"glibc.malloc.{x}" for x in _MALLOC)]
        self._environ["GLIBC_TUNABLES"] = ":".join(filter(None, tunables))
        self._process: Any = None

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return functools.partial(self._call, method)

    def close(self) -> None:
        if self._process:
            self._process.kill()
            with contextlib.suppress(BrokenPipeError):
                self._process.communicate()
            self._output.close()
            self._process = None

    def _call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        if self._process is None:
            self._start()
        # A GPU's first launch may have to compile the kernel.
        on_gpu = any(getattr(argument, "device", None) == "GPU" for argument in args)
        seconds = self._seconds * (12 if on_gpu else 1)
        return self._ask((method, args, kwargs, seconds), seconds)

    def _start(self) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (close() closes it)
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            env=self._environ,
        )
        pickle.dump(sys.path, self._process.stdin)
        try:
            self._ask(self._make, 0)
        except Finding as crash:
            raise BuildError(f"The ops cannot be loaded. {crash.evidence}") from None

    def _ask(self, request: object, seconds: float) -> Any:
        start = os.fstat(self._output.fileno()).st_size
        try:
            pickle.dump(request, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise self._ending(start, seconds) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _ending(self, start: int, seconds: float) -> Finding:
        status = self._process.wait()
        self._output.seek(start)
        lines = self._output.read().decode(errors="replace").strip().splitlines()
        self.close()
        if any(line.startswith("Timeout (") for line in lines):  # faulthandler's words
            return Hang("does not hang", f"The call had not returned after {seconds:.0f} s.")
        ending = f"the status {status}"
        if status < 0:
            ending = f"{signal.Signals(-status).name} ({signal.strsignal(-status)})"
        return Finding(
            "does not crash",
            "\n".join([f"The process ended with {ending}.", *lines[:_LINES_SHOWN]]),
        )


def serve() -> None:
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # An op may print.

    def answer(compute: Callable[[], object]) -> None:
        try:
            result = compute()
        except (Finding, Refusal, LeftOut, BuildError) as error:
            result = error
        except Exception:
            result = RuntimeError(traceback.format_exc())
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(result, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()

    made: list[object] = []
    answer(lambda: made.append(pickle.load(requests)()))
    while requests.peek(1):  # type: ignore[union-attr]
        method, args, kwargs, seconds = pickle.load(requests)
        faulthandler.dump_traceback_later(seconds, exit=True)
        answer(functools.partial(getattr(made[0], method), *args, **kwargs))
    os._exit(0)
