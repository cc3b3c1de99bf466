"""Choose the toolchain and the inputs of each library."""

import dataclasses
import functools
import itertools
import sys
from collections.abc import Sequence
from pathlib import Path

from .._compat.device_properties import plan_corrected_headers
from .._compat.overlay import plan_overlay
from .._config.portable import includes_op_header, uses_only_op_header, uses_op_header
from .._config.settings import Settings
from .._config.spec import Spec
from .._model import BuildRequest, HostCompiler, Target, TensorFlow
from .._shared._manifest import release
from .._util.cache import header_cache
from .._util.errors import BuildError
from . import sanitizer
from .cuda import choose_cuda, shares_other_structs
from .inputs import find_link_inputs, find_pybind11_headers
from .msvc import check_msvc_version
from .protoc import with_generated_sources
from .review_flags import review_flags


def discover_targets(
    request: BuildRequest,
    settings: Settings,
    tensorflows: Sequence[TensorFlow],
    host: HostCompiler,
    cache: Path,
) -> list[Target]:
    """Return a target for each TensorFlow, or with stable_abi one for the oldest."""
    discover = functools.partial(_discover, request, settings, host, cache)
    if not request.spec.stable_abi:
        if request.spec.output and len(tensorflows) > 1:
            raise BuildError(
                f"{request.spec.name} has one output, and {settings.pythons_from} names several "
                "TensorFlows, which need a library each.",
                "Build a wheel for each, or leave output out and import the extension by its name.",
            )
        return list(map(discover, tensorflows))
    ordered = sorted(tensorflows, key=lambda tensorflow: release(tensorflow.version))
    portable = uses_op_header(request.spec, settings.root)
    # A portable library names none of TensorFlow's DLLs, so it does not mind when they change.
    groups = itertools.groupby(ordered, lambda found: portable or found.first_incompatible_version)
    return [dataclasses.replace(discover(old), later=tuple(later)) for _, (old, *later) in groups]


def with_settings(spec: Spec, settings: Settings) -> Spec:
    """Apply the settings that replace or add to an extension's options."""
    if settings.cuda and (spec.wants_cuda or spec.has_cuda_sources or spec.cuda_libraries):
        spec = dataclasses.replace(spec, cuda=settings.cuda)
    if settings.sanitize:
        flags = (*spec.extra_compile_args, *sanitizer.COMPILE_FLAGS)
        spec = dataclasses.replace(spec, extra_compile_args=flags)
    return spec


def _discover(
    request: BuildRequest,
    settings: Settings,
    host: HostCompiler,
    cache: Path,
    tensorflow: TensorFlow,
) -> Target:
    spec = review_flags(with_settings(request.spec, settings), settings, tensorflow)
    if tensorflow.has_libcxx and host.family != "clang" and not spec.stable_abi:
        raise BuildError(
            f"TensorFlow {tensorflow.version} is built with LLVM's C++ library, which "
            f"{host.label} cannot use.",
            "Install clang and libc++ (on Debian and Ubuntu: apt install clang libc++-dev), and "
            "set CXX=clang++.",
        )
    if not spec.stable_abi:
        check_msvc_version(host, tensorflow)
    windows = tensorflow.system == "win32"
    if windows and set(spec.runtime_library_dirs) - {"$ORIGIN"}:
        raise BuildError(
            f"{spec.name}: Windows has no run path, so runtime_library_dirs cannot work.",
            "Leave it out there, and put the DLLs beside the library.",
        )
    spec, generated = with_generated_sources(spec, settings, tensorflow, cache)
    cuda, why_no_cuda = choose_cuda(spec, settings, tensorflow, host, cache)
    headers = header_cache(cache, settings.launcher)
    if cuda and shares_other_structs(spec, cuda, tensorflow):
        cuda = dataclasses.replace(cuda, overlay=plan_corrected_headers(tensorflow, cuda, headers))
    cuda_sources = (source.path for source in spec.sources if source.language == "cuda")
    target = Target(
        spec=spec,
        tensorflow=tensorflow,
        host=host,
        cuda=cuda,
        why_no_cuda=why_no_cuda,
        generated=generated,
        link_inputs=tuple(find_link_inputs(spec, settings, tensorflow.system)),
        system_include_dirs=find_pybind11_headers(spec, tensorflow) if spec.pybind11 else (),
        system_library_dirs=(Path(sys.base_prefix, "libs"),) if spec.pybind11 and windows else (),
        real_paths={path: (settings.root / path).resolve() for path in cuda_sources},
        includes_op_header=includes_op_header(request.spec, settings.root),
        uses_op_header=uses_only_op_header(request.spec, settings.root),
        finds_cuda_by_run_path=not (request.has_loader or settings.publish),
    )
    if not target.sources:
        raise BuildError(
            f"{spec.name} has only CUDA sources, so there is nothing to build without CUDA.",
            "Build it with CUDA, or mark it optional=True."
            + (f" CUDA was left out because {why_no_cuda}" if why_no_cuda else ""),
        )
    if spec.compat:
        return dataclasses.replace(target, compat_overlay=plan_overlay(target, headers))
    return target
