"""The steps that make one library."""

import dataclasses
import os
import re
from pathlib import Path

from .._config.settings import Settings
from .._config.spec import Source
from .._model import PUBLIC_HEADERS, CompileStep, LibraryPlan, Target
from . import gnu, link_elf, link_macho, msvc, nvcc
from .common import marker_step

_LINKERS = {"linux": link_elf, "darwin": link_macho, "win32": msvc}
_OP_RUNTIME = PUBLIC_HEADERS / "tf_build_ext/runtimes/all.cc"
# These flags name no file, and have the compiler write none beside the object.
_PLAIN_FLAG = re.compile(
    r"-([DUO].*|g\d?|pthread|(?!f.*(profile|cover|list))[Wfms][\w=+-]+(,\w+)*)"
)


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
    if target.includes_op_header:
        host.append(runtime_step(target, settings, folder))
    host.append(marker_step(dialect.marker_command(target, settings), target, folder))
    plan: LibraryPlan = _LINKERS[target.tensorflow.system].plan_link(
        [*device, *host], target, settings, folder
    )
    dual = [source for source in target.spec.host_sources if source not in target.sources]
    return dataclasses.replace(
        plan, for_editors=tuple(dialect.compile_steps(dual, target, settings, folder))
    )


def runtime_step(target: Target, settings: Settings, folder: Path) -> CompileStep:
    """It gets the extension's own flags, because any of them may change the ABI."""
    spec = dataclasses.replace(target.spec, depends=())
    host, tensorflow = target.host, target.tensorflow
    flags = (*host.cxx[1:], *settings.cppflags, *settings.cxxflags, *spec.extra_compile_args)
    is_shared = (
        all(map(_PLAIN_FLAG.fullmatch, flags))
        and all(map(os.path.isabs, [*spec.include_dirs, *map(str, host.include_dirs)]))
        # A launcher has a cache of its own, and a published object's command names the project.
        and not (settings.launcher or settings.publish)
    )
    if is_shared:  # It includes nothing of TensorFlow's, so one object serves every release.
        macros = tuple(macro for macro in tensorflow.macros if macro[0].startswith("_GLIBCXX"))
        tensorflow = dataclasses.replace(
            tensorflow, version="0.0.0", include_dirs=(), macros=macros, fingerprint=""
        )
    source = Source(str(target.relocated(_OP_RUNTIME)), "c++")
    (step,) = (msvc if host.msvc else gnu).compile_steps(
        [source], dataclasses.replace(target, spec=spec, tensorflow=tensorflow), settings, folder
    )
    assert isinstance(step, CompileStep)
    description = "preparing the runtime of op.h"
    return dataclasses.replace(step, description=description, is_shared=is_shared)


def driver_link_flags(target: Target, settings: Settings) -> list[str]:
    """Return the flags with which a compiler links objects that the user has compiled."""
    return list(_LINKERS[target.tensorflow.system].driver_link_flags(target, settings))
