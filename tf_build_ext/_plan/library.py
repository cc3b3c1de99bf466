"""The steps that make one library."""

from __future__ import annotations

from pathlib import Path

from .._declare.settings import Settings
from .._toolchain import Target
from . import gnu, nvcc
from .steps import LibraryPlan, Step


def plan_library(target: Target, settings: Settings, folder: Path) -> LibraryPlan:
    """Plan a library whose files are made in `folder`."""
    device = [
        nvcc.compile_step(source, target, settings, folder)
        for source in target.sources
        if source.language == "cuda"
    ]
    if device and target.spec.rdc:
        device.append(nvcc.device_link_step([step.output for step in device], target, folder))
    host = [
        gnu.compile_step(source, target, settings, folder)
        for source in target.sources
        if source.language != "cuda"
    ]
    objects = [*device, *host, gnu.marker_step(target, folder)]
    tensorflow = target.tensorflow
    stand_ins = [
        gnu.stand_in_step(library, target, folder)
        for library in (tensorflow.framework, tensorflow.cc)
        if library is not None
    ]

    def link(libraries: list[Step]) -> Step:
        return gnu.link_step(
            [step.output for step in objects],
            [step.output for step in libraries],
            target,
            settings,
            folder,
        )

    return LibraryPlan(
        objects=(*objects, *stand_ins),
        link=link(stand_ins[:1]),
        link_with_cc=link(stand_ins) if tensorflow.cc else None,
    )
