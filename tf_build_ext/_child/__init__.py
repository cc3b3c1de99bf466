"""Scripts that run in TensorFlow's interpreter, and the way to call them.

That interpreter need not have this package, so the scripts import only each other.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._process import Result, capture
from .protocol import PREFIX

_DOING = {
    "describe": "importing TensorFlow",
    "load": "loading the library in TensorFlow",
    "locate": "looking for TensorFlow",
    "msvc": "looking for MSVC",
}


@dataclass(frozen=True)
class Answer:
    values: dict[str, Any]  # all that the script reported before it ended
    result: Result  # its output holds no reports


def ask(
    python: str, environ: Mapping[str, str], script: str, request: object, timeout: float = 300
) -> Answer:
    path = Path(__file__).with_name(f"{script}.py")
    result = capture([python, path, json.dumps(request)], environ, timeout, doing=_DOING[script])
    values: dict[str, Any] = {}
    rest = []
    for line in result.output.splitlines():
        if line.startswith(PREFIX):
            values.update(json.loads(line[len(PREFIX) :]))
        elif line:
            rest.append(line)
    return Answer(
        values, Result((python, str(path)), result.status, "\n".join(rest), result.seconds)
    )


def ask_tensorflow(
    python: str,
    environ: Mapping[str, str],
    script: str,
    request: Mapping[str, object],
    timeout: float = 300,
) -> Answer:
    """Run a script with the light import, or with the full one where that does not work."""
    quiet = {"TF_CPP_MIN_LOG_LEVEL": "2", **environ}
    answer = ask(python, quiet, script, {**request, "light": True}, timeout)
    if "imported" in answer.values:
        return answer
    return ask(python, quiet, script, {**request, "light": False}, timeout)
