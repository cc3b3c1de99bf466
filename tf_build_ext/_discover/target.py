"""Gather all that one library is built with."""

from __future__ import annotations

from .._declare.settings import Settings
from .._declare.spec import Spec
from .._errors import BuildError
from .._toolchain import HostCompiler, Target, TensorFlow
from .cuda import choose_cuda
from .inputs import files_in_flags, find_link_inputs, find_pybind11_headers


def discover_target(
    spec: Spec, settings: Settings, tensorflow: TensorFlow, host: HostCompiler
) -> Target:
    target = Target(
        spec=spec,
        tensorflow=tensorflow,
        host=host,
        cuda=choose_cuda(spec, settings, tensorflow, host),
        link_inputs=tuple(find_link_inputs(spec, settings)),
        link_files=tuple(files_in_flags([*settings.ldflags, *spec.extra_link_args], settings.root)),
        system_include_dirs=find_pybind11_headers(spec, tensorflow) if spec.pybind11 else (),
        real_paths={each.path: (settings.root / each.path).resolve() for each in spec.sources},
    )
    if not target.sources:
        raise BuildError(
            f"{spec.name} has only CUDA sources, so there is nothing to build without CUDA.",
            'Build it with CUDA (cuda="required" says what is missing), or mark it optional=True.',
        )
    return target
