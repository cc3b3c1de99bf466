"""Hand compiles to ccache, sccache or distcc."""

from __future__ import annotations

from pathlib import Path

from .._declare.settings import Settings
from .nvcc import is_plain
from .steps import Step

_HOST_ONLY = ("distcc", "icecc", "pump")


def launched(step: Step, settings: Settings) -> tuple[str, ...]:
    """Return the command to run. A launcher does not change the output, so steps do not name it."""
    if not (settings.launcher and step.source):
        return step.command
    if step.source.language == "cuda" and Path(settings.launcher[0]).stem in _HOST_ONLY:
        return step.command
    return (*settings.launcher, *step.command)


def step_environment(settings: Settings, temporary: Path) -> dict[str, str]:
    """Return the variables for a step. nvcc pastes TMPDIR into shell commands, so it is plain."""
    if not settings.launcher:
        return {**settings.environ, "TMPDIR": str(temporary)}
    # ccache then sees through the project's absolute paths, so that another checkout hits.
    environ = {"CCACHE_BASEDIR": str(settings.root), **settings.environ}
    # sccache starts a server, which outlives `temporary` and needs a short path for a socket.
    if not is_plain(environ.get("TMPDIR", "")):
        environ.pop("TMPDIR", None)
    return environ
