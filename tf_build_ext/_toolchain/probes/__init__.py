"""Scripts that run in TensorFlow's interpreter, and the way to call them.

That interpreter need not have this package, and may be Python 3.6. So the scripts import only each
other, and use no later syntax.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from ..._util.process import Process, Result
from .protocol import PREFIX

# How a script imports TensorFlow: not at all, without running its __init__, or as users do.
Mode = Literal["none", "light", "full"]

_LAUNCHER = str(Path(__file__).with_name("__main__.py"))
# When NumPy is imported, OpenBLAS starts a thread for each core, and each spins for a while.
_VARIABLES = {"TF_CPP_MIN_LOG_LEVEL": "2", "OPENBLAS_NUM_THREADS": "1"}
_DOING = {
    "describe": "importing TensorFlow",
    "load": "loading the library in TensorFlow",
    "locate": "looking for TensorFlow",
    "msvc": "looking for MSVC",
}


@dataclass(frozen=True)
class ProbeResult:
    values: dict[str, Any]  # everything that the script reported before it ended
    result: Result  # with the report lines removed from its output


class Probe:
    """A started script. It can import TensorFlow while it waits for its request."""

    def __init__(
        self,
        python: str,
        environ: Mapping[str, str],
        script: str,
        mode: Mode = "light",
        cwd: Path | None = None,
    ) -> None:
        self._python, self._environ, self._script, self._cwd = python, environ, script, cwd
        self._mode = mode
        command = [python, _LAUNCHER, script, mode]
        self._process = Process(command, {**environ, **_VARIABLES}, cwd, reads_input=True)

    def ask(self, request: object = None, timeout: float = 300) -> ProbeResult:
        result = self._process.finish(
            timeout, _DOING[self._script], text_input=json.dumps(request).encode()
        )
        values: dict[str, Any] = {}
        rest = []
        for line in result.output.splitlines():
            if line.startswith(PREFIX):
                values.update(json.loads(line[len(PREFIX) :]))
            elif line:
                rest.append(line)
        return ProbeResult(values, replace(result, output="\n".join(rest)))

    def ask_tensorflow(self, request: object = None, timeout: float = 300) -> ProbeResult:
        """Ask again with a fuller import, until the script is done or has imported TensorFlow."""
        answer = self.ask(request, timeout)
        is_settled = answer.values.keys() & {"done", "imported"} or answer.result.status is None
        if is_settled or self._mode == "full":
            return answer
        fuller = self.restarted("light" if self._mode == "none" else "full")
        return fuller.ask_tensorflow(request, timeout)

    def restarted(self, mode: Mode) -> "Probe":
        return Probe(self._python, self._environ, self._script, mode, self._cwd)

    def kill(self) -> None:
        self._process.kill()
