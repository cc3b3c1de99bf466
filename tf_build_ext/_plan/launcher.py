"""Hand compiles to ccache, sccache or distcc."""

from __future__ import annotations

from pathlib import Path

from .._declare.settings import Settings
from .steps import Step

_HOST_ONLY = ("distcc", "icecc", "pump")


def launched(step: Step, settings: Settings) -> tuple[str, ...]:
    """Return the command to run. A launcher does not change the output, so steps do not name it."""
    if not (settings.launcher and step.source):
        return step.command
    if step.source.language == "cuda" and Path(settings.launcher[0]).stem in _HOST_ONLY:
        return step.command
    return (*settings.launcher, *step.command)


def launcher_defaults(settings: Settings) -> dict[str, str]:
    """Let ccache see through the project's absolute paths, so that another checkout hits."""
    return {"CCACHE_BASEDIR": str(settings.root)} if settings.launcher else {}
