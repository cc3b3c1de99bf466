"""Choose between an extension's CUDA and CPU builds, by the driver, the GPUs and the libraries."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from .._shared._cuda_libraries import load_cuda_libraries
from .._shared._gpus import Gpu, driver_for, driver_supports, find_gpus
from .._shared._manifest import release

# The oldest GPU that each major version of CUDA supports.
OLDEST_GPU = {11: 35, 12: 50, 13: 75}
# The first nvcc that compiles for each recent GPU.
_FIRST_NVCC = {
    89: (11, 8),
    90: (11, 8),
    100: (12, 8),
    103: (12, 9),
    110: (13, 0),
    120: (12, 8),
    121: (12, 9),
}


def choose_library(name: str, manifest: Any, libraries: Sequence[Any], can_use_cuda: bool) -> Any:
    """Return the library to load, among those built for the running TensorFlow."""
    gpus = find_gpus(os.environ) if manifest["wants_cuda"] and can_use_cuda else []
    cuda_builds = [library for library in libraries if library["cuda"]]

    def preference(library: Any) -> tuple[int, int]:
        """Lower sorts first. A CPU build comes after those that a GPU can run, if there is one."""
        if not library["cuda"]:
            return (1 if can_use_cuda else -1), 0
        failing = sum(bool(_obstacle(library["cuda"], gpu)) for gpu in gpus)
        return (2 if gpus and failing == len(gpus) else 0), failing

    missing = []
    for library in sorted(libraries, key=preference):
        cuda = library["cuda"]
        try:
            if cuda:
                load_cuda_libraries(
                    cuda["libraries"], cuda["library_dirs"], release(str(cuda.get("version")))
                )
        except OSError as error:
            missing.append(str(error))
            continue
        warning = _warning(name, library, cuda_builds, gpus, missing) if gpus else None
        if warning:
            warnings.warn(warning, stacklevel=5)
        return library
    raise ImportError(f"{name} cannot be loaded: {missing[0]}", name=name)


def runs_on(architecture: str, gpu: int) -> bool:
    """Machine code runs on later GPUs of its major version, and PTX on all later GPUs."""
    kind, number, feature = re.findall(r"(sm|compute)_(\d+)([af]?)", architecture)[0]
    built = int(number)
    if feature == "a":
        return built == gpu
    return built <= gpu and (built // 10 == gpu // 10 or (kind == "compute" and not feature))


def _obstacle(cuda: Mapping[str, Any], gpu: Gpu) -> tuple[str, str] | None:
    """Return why a CUDA build cannot run on a GPU, and the remedy."""
    version, built = release(str(cuda.get("version"))), cuda["architectures"]
    major, label = version[0] if version else 0, f"CUDA {cuda.get('version')}"
    driver = f"this machine's driver {gpu.driver}".rstrip()
    if gpu.capability < OLDEST_GPU.get(major, 0):
        older = [number for number, oldest in OLDEST_GPU.items() if oldest <= gpu.capability]
        return (
            f"it was built with {label}, which supports sm_{OLDEST_GPU[major]} and later",
            f"Rebuild it on this machine with a CUDA {max(older, default=10)} toolkit.",
        )
    if version and not driver_supports(gpu, (major, 0)):
        # TensorFlow's own kernels need a driver for CUDA 12, so an older toolkit would not help.
        older_toolkit = f", or rebuild it with a CUDA {major - 1} toolkit" if major > 12 else ""
        return (
            f"it was built with {label}, and {driver} is too old for that",
            f"Install {driver_for((major, 0))}{older_toolkit}.",
        )
    usable = [architecture for architecture in built if runs_on(architecture, gpu.capability)]
    # A build with no architectures only calls CUDA's libraries, which bring their own code.
    if not built or any(architecture.startswith("sm_") for architecture in usable):
        return None
    if not usable:
        return f"it has only {', '.join(built)}", f"Rebuild it with {_code_for(gpu, version)}."
    if version and not driver_supports(gpu, version):
        return (
            f"it has only PTX for that GPU, from {label}, and {driver} is too old to compile that",
            f"Install {driver_for(version)}, or rebuild it with {_code_for(gpu, version)}.",
        )
    return None


def _code_for(gpu: Gpu, version: tuple[int, ...]) -> str:
    """Name what a build needs to have machine code for a GPU."""
    setting = f"TF_CUDA_COMPUTE_CAPABILITIES=sm_{gpu.capability}"
    if gpu.capability > max(_FIRST_NVCC):
        return f"a toolkit that supports that GPU and {setting}"
    first = _FIRST_NVCC.get(gpu.capability)
    return (
        f"CUDA {first[0]}.{first[1]} or later and {setting}"
        if first and version < first
        else setting
    )


def _warning(
    name: str, chosen: Any, cuda_builds: Sequence[Any], gpus: Sequence[Gpu], missing: Sequence[str]
) -> str | None:
    """Say why some GPU will not run the chosen library's kernels, and what to do."""
    if not chosen["cuda"] and (missing or not cuda_builds):
        why = "It was built without CUDA. Install the toolkit and rebuild it with TF_NEED_CUDA=1."
        why = f"Its CPU build was loaded, because {missing[0]}" if missing else why
        return f"{_headline(name, gpus)} {why}"
    cuda = chosen["cuda"] or cuda_builds[0]["cuda"]
    obstacles = {gpu: _obstacle(cuda, gpu) for gpu in gpus}
    failing = {gpu: obstacle for gpu, obstacle in obstacles.items() if obstacle}
    if not failing:
        return None
    cause, remedy = failing[min(failing, key=lambda gpu: gpu.capability)]
    # A rebuild has to cover every GPU, those that work now included.
    remedy = re.sub(r"(?<=CAPABILITIES=)sm_\d+", _names(gpus), remedy)
    working = ",".join(gpu.uuid for gpu in gpus if gpu not in failing)
    if not chosen["cuda"]:
        outcome = f"Its CPU build was loaded, because {cause}. {remedy}"
    elif working:
        outcome = (
            f"Its kernels will fail on that GPU, because {cause}. {remedy} To use only the other "
            f"GPUs, set CUDA_VISIBLE_DEVICES={working}"
        )
    else:
        outcome = (
            f"Its GPU kernels will fail, because {cause}. {remedy} There is no CPU build beside "
            'it, so until then call its ops under tf.device("CPU").'
        )
    return f"{_headline(name, list(failing))} {outcome}"


def _headline(name: str, gpus: Sequence[Gpu]) -> str:
    return f"{name} has no code for this machine's GPU ({_names(gpus)}) that can run here."


def _names(gpus: Sequence[Gpu]) -> str:
    return ",".join(f"sm_{number}" for number in sorted({gpu.capability for gpu in gpus}))
