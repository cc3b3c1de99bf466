"""Explain a compile that failed because a toolkit does not suit the compiler, glibc or Eigen."""

import glob
import os
import re
from collections.abc import Iterator

from .._compat.device_properties import GUARD_ERROR
from .._config.settings import Settings
from .._model import Cuda, dotted
from .._shared._nvidia_packages import CUDA_13_WHEELS, toolkit_remedy
from .._shared._remedies import pip_install_command
from .._util.errors import BuildError
from .._util.process import capture

# nvcc wraps long messages, so any space may be a line break.
_GLIBC_CONFLICT = re.compile(
    r"exception\s+specification\s+is\s+incompatible\s+with\s+that\s+of\s+previous\s+function\s+"
    r'"((?:sinpi|cospi|rsqrt)f?)"'
)


def explain_toolkit_conflict(
    failed: str, output: str, cuda: Cuda, settings: Settings
) -> BuildError | None:
    """Return None unless the toolkit's version conflicts with that of something else."""
    if unknown := re.search(r"Unsupported gpu architecture '(\w+)'", output):
        return BuildError(
            f"{failed}: nvcc {dotted(cuda.toolkit.version)} does not know {unknown[1]}.",
            f"It knows {', '.join(f'sm_{number}' for number in cuda.toolkit.capabilities)}.",
        )
    return (
        _explain_compiler(failed, output, cuda, settings)
        or _explain_glibc(failed, output, cuda)
        or _explain_eigen(failed, output, cuda)
    )


def _explain_glibc(failed: str, output: str, cuda: Cuda) -> BuildError | None:
    functions = sorted(set(_GLIBC_CONFLICT.findall(output)))
    if not functions:
        return None
    # glibc 2.41 added sinpi and cospi, which CUDA 13.0 allows for. 2.42 added rsqrt.
    first_glibc = "2.41" if cuda.toolkit.version < (13,) else "2.42"
    newer = CUDA_13_WHEELS.replace("==13.*", ">=13.2,<14")
    return BuildError(
        f"{failed}: this system's glibc is too new for nvcc {dotted(cuda.toolkit.version)}. Both "
        f"declare {', '.join(functions)}, with different exception specifications.",
        f"Use CUDA 13.2 or later ({pip_install_command('--upgrade', newer)}, with CUDA_HOME and "
        f"CUDACXX unset). To keep this toolkit, build with a glibc before {first_glibc}: in a "
        "container, or with conda-forge's compiler, which brings its own.",
    )


def _explain_eigen(failed: str, output: str, cuda: Cuda) -> BuildError | None:
    if GUARD_ERROR not in output:
        return None
    return BuildError(
        f"{failed}: it includes an Eigen that would misread TensorFlow's cudaDeviceProp with CUDA "
        f"{dotted(cuda.toolkit.version[:2])}, and give wrong results on a GPU. The build corrects "
        "only TensorFlow's own Eigen, included as <unsupported/Eigen/CXX11/Tensor>.",
        "Take other folders with Eigen out of include_dirs, or use TensorFlow's version of CUDA. "
        + toolkit_remedy(12),
    )


def _explain_compiler(
    failed: str, output: str, cuda: Cuda, settings: Settings
) -> BuildError | None:
    if found := re.search(r"gcc versions later than (\d+) are not supported", output):
        name, newest = "g++", int(found[1])
    elif found := re.search(r"clang version must be less than (\d+)", output):
        name, newest = "clang++", int(found[1]) - 1
    else:
        return None
    accepted = [
        (version, program)
        for version, program in _installed(name, settings)
        if version <= newest and not os.path.samefile(program, cuda.host_compiler)
    ]
    return BuildError(
        f"{failed}: {cuda.host_compiler} is too new for nvcc {dotted(cuda.toolkit.version)}, which "
        f"takes {name} {newest} or earlier.",
        f"This one fits: set CUDAHOSTCXX={max(accepted, key=lambda found: found[0])[1]}"
        if accepted
        else f"Install {name} {newest} or earlier and name it in CUDAHOSTCXX, or use a newer CUDA.",
    )


def _installed(name: str, settings: Settings) -> Iterator[tuple[int, str]]:
    """Yield the major version and the path of each such compiler."""
    folders = [*map(glob.escape, settings.path.split(os.pathsep)), "/opt/rh/*/root/usr/bin"]
    for folder in filter(None, folders):
        for program in (*glob.glob(f"{folder}/{name}"), *glob.glob(f"{folder}/{name}-[0-9]*")):
            answer = capture([program, "-dumpversion"], settings.environ)
            if answer.ok and (major := re.match(r"\d+", answer.output)):
                yield int(major[0]), program
