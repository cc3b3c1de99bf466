"""Find out whether a toolkit compiles on this machine. nvcc's dry run does not show that."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .._commands.nvcc import trial_step, user_flags
from .._config.settings import Settings
from .._config.spec import Spec
from .._model import Cuda, HostCompiler
from .._shared._file_state import state_of
from .._util.files import cached_json, digest
from .._util.process import Process
from .._util.runner import prepare

# An upgrade of glibc changes these, and so does a user's patch to the toolkit.
_HEADERS = ("features.h", "math.h", "bits/mathcalls.h", "crt/math_functions.h", "crt/host_config.h")
_TRANSIENT = re.compile(r"No space left|quota exceeded|Killed|(of|allocate|virtual) memory")


class _Inconclusive(Exception):
    """The compile failed for a transient reason, so its result must not be cached."""


def compile_error(
    cuda: Cuda, spec: Spec, host: HostCompiler, settings: Settings, cache: Path
) -> str:
    """Return nvcc's first error for an empty source, or an empty string if that compiles."""
    if settings.nvcc or not spec.has_cuda_sources:  # The user has chosen, or nvcc is not needed.
        return ""
    # Most toolkits need no flags, so all projects share the first answer. A user's flags may work
    # around a failure, as -allow-unsupported-compiler does.
    error, flags = _cached_error(cuda, host, (), settings, cache), user_flags(spec, settings)
    return _cached_error(cuda, host, flags, settings, cache) if error and flags else error


def _cached_error(
    cuda: Cuda, host: HostCompiler, flags: Sequence[str], settings: Settings, cache: Path
) -> str:
    folders = (*cuda.toolkit.include_dirs, *host.include_dirs)
    headers = [state_of(folder / name).signature for folder in folders for name in _HEADERS]
    entry = cache / "scripts" / digest("trial", cuda.fingerprint, host.fingerprint, flags)
    try:
        return cached_json(
            entry / "error.json", headers, lambda: _compile(cuda, flags, settings, entry)
        )
    except _Inconclusive:
        return ""


def _compile(cuda: Cuda, flags: Sequence[str], settings: Settings, entry: Path) -> str:
    entry.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry) as name:
        step = trial_step(cuda, flags, Path(name))
        prepare(step)
        result = Process(step.command, {**settings.environ, "TMPDIR": name}, settings.root).finish()
    if result.ok:
        return ""
    error = re.search(r"\berror: .*|.*: not found$", result.output, re.MULTILINE)
    if error is None or _TRANSIENT.search(result.output):
        raise _Inconclusive
    return error[0]
