"""Decide whether an extension is built with CUDA, and with which toolkit."""

import dataclasses
import functools
import shutil
from collections.abc import Iterator
from pathlib import Path

from .._compat.device_properties import CONVERTIBLE, refusal
from .._config.settings import Settings
from .._config.spec import Spec
from .._model import Cuda, CudaLibrary, HostCompiler, TensorFlow, Toolkit, dotted
from .._shared._file_state import state_of
from .._shared._gpus import driver_for, find_gpus
from .._shared._nvidia_packages import CUDA_13_WHEELS, PTXAS_WHEEL, toolkit_remedy
from .._util import log
from .._util.errors import BuildError
from .._util.files import digest
from .architectures import choose_architectures
from .cuda_wheels import runs_cuda_13
from .driver_stub import driver_stub
from .host import named_program
from .interpreter import install_command_for
from .toolkits import (
    UnusableToolkit,
    describe_toolkit,
    find_archive,
    find_library,
    has_only_ptxas,
    places,
)
from .trial_compile import compile_error


class CudaUnavailable(BuildError):
    """CUDA code cannot be built here. With cuda="auto" the build goes on without it."""

    def __init__(self, cause: str, remedy: str, tensorflow_has_cuda: bool = False) -> None:
        super().__init__(cause, remedy)
        self.tensorflow_has_cuda = tensorflow_has_cuda


def choose_cuda(
    spec: Spec, settings: Settings, tensorflow: TensorFlow, host: HostCompiler, cache: Path
) -> tuple[Cuda | None, str]:
    """Return the CUDA to build with. For a CPU build that the user did not ask for, say why."""
    if not spec.wants_cuda:
        return None, ""
    if spec.cuda == "auto" and settings.need_cuda is False:
        log.info(f"{spec.name}: building for the CPU only, because TF_NEED_CUDA=0")
        return None, ""
    try:
        return find_cuda(spec, settings, tensorflow, host, cache), ""
    except CudaUnavailable as error:
        remedy = error.remedy
        if spec.cuda == "required":
            demand = 'cuda="required"'
        elif settings.need_cuda:
            demand = "TF_NEED_CUDA=1"
        elif settings.publish and error.tensorflow_has_cuda:
            demand = "a published build"
            remedy += " To publish without GPU kernels, set TF_NEED_CUDA=0."
        else:
            log.notice(f"{spec.name}: building for the CPU only, because {error}")
            return None, str(error)
        raise BuildError(f"{spec.name} needs CUDA ({demand}), but {error.cause}", remedy) from None


def find_cuda(
    spec: Spec, settings: Settings, tensorflow: TensorFlow, host: HostCompiler, cache: Path
) -> Cuda:
    if tensorflow.system == "win32":
        raise CudaUnavailable(
            "TensorFlow has had no GPU support on Windows since 2.10.",
            "For GPU kernels, build and run in WSL 2.",
        )
    if tensorflow.cuda_version is None:
        raise CudaUnavailable(
            f"this TensorFlow {tensorflow.version} is not a CUDA build.",
            "For GPU kernels, build against the distribution `tensorflow` on Linux x86-64.",
        )
    if tensorflow.has_libcxx and not spec.stable_abi:
        raise CudaUnavailable(
            f"TensorFlow {tensorflow.version} is built with libc++, which nvcc does not support.",
            "For GPU kernels, build against TensorFlow 2.22 or earlier, or write the op on "
            "<tf_build_ext/op.h> with stable_abi=True.",
        )
    search = _Search(spec, settings, tensorflow, host, cache, tensorflow.cuda_version[0])
    cuda = search.best()
    if cuda is None:
        looked = "".join(f"\n  {place}: {problem or 'no nvcc'}" for place, problem in search.looked)
        cause = f"no fitting CUDA toolkit was found. Looked in:{looked}"
        raise CudaUnavailable(cause, search.remedy(), tensorflow_has_cuda=True)
    passed_over = "".join(f"\n  {place}: {problem}" for place, problem in search.looked if problem)
    _announce(spec, cuda, tensorflow.cuda_version, passed_over)
    return cuda


def shares_other_structs(spec: Spec, cuda: Cuda, tensorflow: TensorFlow) -> bool:
    """Tell whether the op reads CUDA's structs from a TensorFlow that has another major version."""
    assert tensorflow.cuda_version is not None
    return not spec.stable_abi and cuda.toolkit.version[0] != tensorflow.cuda_version[0]


@dataclasses.dataclass
class _Search:
    """Looks for the best toolkit, and keeps what was wrong with the others."""

    spec: Spec
    settings: Settings
    tensorflow: TensorFlow
    host: HostCompiler
    cache: Path
    major: int  # of TensorFlow's CUDA
    remedies: list[str] = dataclasses.field(default_factory=list)
    looked: list[tuple[str, str | None]] = dataclasses.field(default_factory=list)

    def best(self) -> Cuda | None:
        """Prefer a toolkit that compiles here, and then one of TensorFlow's major version.

        If none compiles, the build goes on with one, so that it fails with nvcc's own output.
        """
        spec, settings, ranked = self.spec, self.settings, []
        for place, cuda in self._complete_toolkits():
            major = cuda.toolkit.version[0]
            differs = shares_other_structs(spec, cuda, self.tensorflow)
            unsafe = differs and (self.major, major) not in CONVERTIBLE
            error = not unsafe and compile_error(cuda, spec, self.host, settings, self.cache)
            if error:
                self.looked.append((place, f"{cuda.toolkit.nvcc} does not compile here: {error}"))
            ranked.append(((unsafe, bool(error), major != self.major), cuda))
            if major == self.major and not error:
                break
        if not ranked:
            return None
        (unsafe, _, _), cuda = min(ranked, key=lambda entry: entry[0])
        if unsafe:
            raise refusal(
                self.tensorflow, cuda.toolkit, "it has no conversion between these versions"
            )
        chosen = choose_architectures(spec, settings, self.tensorflow, cuda.toolkit)
        return dataclasses.replace(cuda, architectures=chosen)

    def remedy(self) -> str:
        if self.remedies:
            return self.remedies[0]
        command = functools.partial(install_command_for, self.tensorflow.interpreter)
        remedy = toolkit_remedy(self.major, command)
        if self.major != 13 and not runs_cuda_13(find_gpus(self.settings.environ)):
            remedy += (
                " NVIDIA's wheels have nvcc only for CUDA 13, which needs "
                f"{driver_for((13, 0))} and a GPU of at least sm_75."
            )
        elif (self.major, 13) in CONVERTIBLE:
            remedy += f" CUDA 13 also works, and comes as wheels ({command(CUDA_13_WHEELS)})."
        if has_only_ptxas(self.tensorflow.interpreter):
            return f"{PTXAS_WHEEL} is installed, but has no nvcc, only ptxas. {remedy}"
        return remedy

    def _library(self, name: str, toolkit: Toolkit) -> CudaLibrary:
        try:
            return find_library(name, toolkit, self.tensorflow.interpreter)
        except UnusableToolkit:
            if name != "cuda":
                raise
        return CudaLibrary(driver_stub(toolkit, self.host, self.settings, self.cache), None)

    def _complete_toolkits(self) -> Iterator[tuple[str, Cuda]]:
        """Yield each toolkit that has the extension's libraries, and where it was found."""
        spec, settings, interpreter = self.spec, self.settings, self.tensorflow.interpreter
        host_compiler = _nvcc_host_compiler(settings, self.host)
        archives = ["libcudadevrt.a", "libcudart_static.a"] if spec.rdc else ["libcudart_static.a"]
        names = [name for name in spec.cuda_libraries if name not in ("cudart", "cudart_static")]
        seen = set()
        for place, programs in places(settings, interpreter):
            if not programs:
                self.looked.append((place, None))
            for nvcc in programs:
                if nvcc.resolve() in seen:
                    continue
                seen.add(nvcc.resolve())
                try:
                    toolkit = describe_toolkit(nvcc, host_compiler, settings)
                    libraries = tuple(self._library(name, toolkit) for name in names)
                    runtime = tuple(find_archive(name, toolkit) for name in archives)
                except UnusableToolkit as reason:
                    self.looked.append((place, f"{nvcc} {reason.cause}"))
                    if reason.remedy:
                        self.remedies.append(reason.remedy)
                    continue
                fingerprint = digest(toolkit.fingerprint, state_of(host_compiler).signature)
                yield place, Cuda(toolkit, host_compiler, (), libraries, runtime, fingerprint)


def _nvcc_host_compiler(settings: Settings, host: HostCompiler) -> Path:
    """nvcc takes one program, so a launcher or flags in CXX are left out."""
    if settings.cuda_host_cxx is None:
        words = (word for word in reversed(host.cxx) if not word.startswith("-"))
        programs = (shutil.which(word, path=settings.path) for word in words)
        return Path(next(filter(None, programs))).absolute()
    return Path(named_program("CUDAHOSTCXX", settings.cuda_host_cxx, settings))


def _announce(spec: Spec, cuda: Cuda, tensorflow_cuda: tuple[int, int], passed_over: str) -> None:
    toolkit = cuda.toolkit
    names = ", ".join(cuda.code_names)
    log.info(
        f"{spec.name}: using CUDA {dotted(toolkit.version)} from {toolkit.root}"
        + (f" for {names}" if names else "")
    )
    major = toolkit.version[0]
    if major != tensorflow_cuda[0]:
        libraries = "".join(f", {library.path.name}" for library in cuda.libraries)
        log.notice(
            f"{spec.name}: the toolkit is CUDA {major}, and TensorFlow was built with CUDA "
            f"{dotted(tensorflow_cuda)}. To run on a GPU, the op needs a driver for CUDA "
            f"{major}{libraries} and a GPU of at least sm_{toolkit.capabilities[0]}. That means "
            f"{driver_for((major, 0))}. A CUDA {tensorflow_cuda[0]} toolkit needs only what "
            "TensorFlow does." + (f" These were passed over:{passed_over}" if passed_over else "")
        )
