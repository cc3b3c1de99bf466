"""The steps that make one library."""

import dataclasses
from pathlib import Path

from .._config.settings import Settings
from .._config.spec import Source
from .._model import PUBLIC_HEADERS, LibraryPlan, Target
from . import gnu, link_elf, link_macho, msvc, nvcc
from .common import marker_step

_LINKERS = {"linux": link_elf, "darwin": link_macho, "win32": msvc}
_OP_RUNTIME = PUBLIC_HEADERS / "tf_build_ext/runtimes/all.cc"


def plan_library(target: Target, settings: Settings, folder: Path) -> LibraryPlan:
    """Plan a library whose files are made in `folder`."""
    device = [
        nvcc.compile_step(source, target, settings, folder)
        for source in target.sources
        if source.language == "cuda"
    ]
    if device and target.spec.rdc:
        device.append(nvcc.device_link_step([step.output for step in device], target, folder))
    dialect = msvc if target.host.msvc else gnu
    sources = [source for source in target.sources if source.language != "cuda"]
    host = list(dialect.compile_steps(sources, target, settings, folder))
    if target.uses_op_header:
        source = Source(str(target.relocated(_OP_RUNTIME)), "c++")
        (runtime,) = dialect.compile_steps([source], target, settings, folder)
        host.append(dataclasses.replace(runtime, description="preparing the runtime of op.h"))
    host.append(marker_step(dialect.marker_command(target, settings), target, folder))
    plan: LibraryPlan = _LINKERS[target.tensorflow.system].plan_link(
        [*device, *host], target, settings, folder
    )
    return plan


def driver_link_flags(target: Target, settings: Settings) -> list[str]:
    """Return the flags with which a compiler links objects that the user has compiled."""
    return list(_LINKERS[target.tensorflow.system].driver_link_flags(target, settings))
