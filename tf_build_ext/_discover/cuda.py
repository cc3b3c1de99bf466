"""Decide whether an extension is built with CUDA, and with which toolkit."""

from __future__ import annotations

import shutil
from pathlib import Path

from .. import _log
from .._declare.settings import Settings
from .._declare.spec import Spec
from .._digest import digest
from .._errors import BuildError
from .._files import signature
from .._toolchain import Cuda, HostCompiler, TensorFlow, dotted
from .architectures import choose_architectures
from .toolkits import Unfit, describe_toolkit, find_archive, find_library, has_only_ptxas, places

_INSTALL = (
    "Install a CUDA {major} toolkit, from NVIDIA or conda-forge, and set CUDA_HOME if it is "
    'somewhere else. CUDA 13 also comes as wheels: pip install "cuda-toolkit[nvcc,cudart,cccl]".'
)


def choose_cuda(
    spec: Spec, settings: Settings, tensorflow: TensorFlow, host: HostCompiler
) -> Cuda | None:
    """Return what to build the extension's CUDA parts with, or None for a CPU build."""
    if not spec.wants_cuda:
        return None
    if spec.cuda == "auto" and settings.need_cuda is False:
        _log.info(f"{spec.name}: building for the CPU only, because TF_NEED_CUDA=0")
        return None
    demand = ""
    if spec.cuda == "required":
        demand = 'cuda="required"'
    elif settings.need_cuda:
        demand = "TF_NEED_CUDA=1"

    if tensorflow.system == "win32":
        cause = "TensorFlow has had no GPU support on Windows since 2.10."
        remedy = "For GPU kernels, build and run in WSL 2."
    elif tensorflow.cuda_version is None:
        cause = f"this TensorFlow {tensorflow.version} is not a CUDA build."
        remedy = "For GPU kernels, build against the distribution `tensorflow` on Linux x86-64."
    elif tensorflow.has_libcxx:
        cause = (
            f"TensorFlow {tensorflow.version} is built with libc++, which nvcc does not support."
        )
        remedy = "For GPU kernels, build against TensorFlow 2.22 or earlier."
    else:
        cuda, looked, remedies = _search(spec, settings, tensorflow, host)
        if cuda is not None:
            _announce(spec, cuda, tensorflow.cuda_version)
            return cuda
        cause = "no fitting CUDA toolkit was found. Looked in:\n  " + "\n  ".join(looked)
        remedy = remedies[0] if remedies else _INSTALL.format(major=tensorflow.cuda_version[0])
        if not remedies and has_only_ptxas(tensorflow.interpreter):
            remedy = f"nvidia-cuda-nvcc-cu12 is installed, but has no nvcc, only ptxas. {remedy}"
        if settings.publish and not demand:
            demand = "a published build"
            remedy += " To publish without GPU kernels, set TF_NEED_CUDA=0."
    if demand:
        raise BuildError(f"{spec.name} needs CUDA ({demand}), but {cause}", remedy)
    _log.notice(f"{spec.name}: building for the CPU only, because {cause}\n{remedy}")
    return None


def _search(
    spec: Spec, settings: Settings, tensorflow: TensorFlow, host: HostCompiler
) -> tuple[Cuda | None, list[str], list[str]]:
    """Return the first toolkit of TensorFlow's major version, or else the first that fits.

    With it come the places that had none, and what would make a toolkit there fit.
    """
    assert tensorflow.cuda_version is not None
    host_compiler = _nvcc_host_compiler(settings, host)
    archives = ["libcudadevrt.a"] * spec.rdc + ["libcudart_static.a"]
    names = [name for name in spec.cuda_libraries if name not in ("cudart", "cudart_static")]
    looked, remedies, fitting, seen = [], [], [], set()
    for place, programs in places(settings, tensorflow.interpreter):
        if not programs:
            looked.append(f"{place}: no nvcc")
        for nvcc in programs:
            if nvcc.resolve() in seen:
                continue
            seen.add(nvcc.resolve())
            try:
                toolkit = describe_toolkit(nvcc, host_compiler, settings)
                libraries = tuple(find_library(n, toolkit, tensorflow.interpreter) for n in names)
                runtime = tuple(find_archive(name, toolkit) for name in archives)
            except Unfit as reason:
                looked.append(f"{place}: {nvcc} {reason}")
                remedies += [reason.remedy] * bool(reason.remedy)
                continue
            fitting.append((toolkit, libraries, runtime))
        if any(found[0].version[0] == tensorflow.cuda_version[0] for found in fitting):
            break
    if not fitting:
        return None, looked, remedies
    major = tensorflow.cuda_version[0]
    toolkit, libraries, runtime = min(fitting, key=lambda found: found[0].version[0] != major)
    architectures = choose_architectures(spec, settings, tensorflow, toolkit)
    fingerprint = digest(toolkit.fingerprint, signature(host_compiler))
    return Cuda(toolkit, host_compiler, architectures, libraries, runtime, fingerprint), [], []


def _nvcc_host_compiler(settings: Settings, host: HostCompiler) -> Path:
    """nvcc takes one program, so a launcher or flags in CXX are left out."""
    if settings.cuda_host_cxx is None:
        words = (word for word in reversed(host.cxx) if not word.startswith("-"))
        programs = (shutil.which(word, path=settings.path) for word in words)
        return Path(next(filter(None, programs))).absolute()
    program = shutil.which(settings.cuda_host_cxx, path=settings.path)
    if program is None:
        raise BuildError(
            f"CUDAHOSTCXX names the compiler {settings.cuda_host_cxx}, which was not found.",
            "Install it, or unset CUDAHOSTCXX to give nvcc the C++ compiler.",
        )
    return Path(program).absolute()


def _announce(spec: Spec, cuda: Cuda, tensorflow_cuda: tuple[int, int]) -> None:
    toolkit = cuda.toolkit
    names = ", ".join(name for each in cuda.architectures for name in each.names)
    _log.info(
        f"{spec.name}: using CUDA {dotted(toolkit.version)} from {toolkit.root}"
        + (f" for {names}" if names else "")
    )
    major = toolkit.version[0]
    if major != tensorflow_cuda[0]:
        libraries = "".join(f", {library.path.name}" for library in cuda.libraries)
        _log.notice(
            f"{spec.name}: the toolkit is CUDA {major}, and TensorFlow was built with CUDA "
            f"{dotted(tensorflow_cuda)}. To run on a GPU, the op needs a driver for CUDA "
            f"{max(major, tensorflow_cuda[0])}{libraries} and a GPU of at least "
            f"sm_{toolkit.capabilities[0]}. A CUDA {tensorflow_cuda[0]} toolkit needs only what "
            "TensorFlow does."
        )
