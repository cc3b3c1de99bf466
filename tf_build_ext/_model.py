"""The data that the layers pass to each other: toolchains, targets, plans and built libraries."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from ._config.architectures import Architecture
from ._config.portable import OLDEST_TENSORFLOW
from ._config.spec import Source, Spec
from ._shared._file_state import FileState
from ._util.step import Step

PACKAGE = Path(__file__).parent
HEADERS = PACKAGE / "_shims"  # those that the plugin adds to a compile
PUBLIC_HEADERS = PACKAGE / "include"


@dataclass(frozen=True)
class Interpreter:
    """A Python, with the environment in which it sees its own packages."""

    executable: str
    environ: Mapping[str, str] = field(repr=False, compare=False)
    tag: str  # such as cpython-311
    prefix: str
    search_path: tuple[str, ...]
    tensorflow_dir: Path | None
    system: str = "linux"  # as in sys.platform
    machine: str = "x86_64"


@dataclass(frozen=True)
class TensorFlow:
    interpreter: Interpreter
    version: str
    cxx11_abi: int
    include_dirs: tuple[Path, ...]
    macros: tuple[tuple[str, str | None], ...]
    standard: str  # such as c++17
    framework: Path  # libtensorflow_framework, or on Windows the import library
    cc: Path | None  # libtensorflow_cc
    cuda_version: tuple[int, int] | None  # None if it is not a CUDA build
    capabilities: tuple[int, ...]
    fingerprint: str
    has_libcxx: bool = False  # it is built with LLVM's C++ library on Linux, and exports that
    absl: str | None = None  # absl's inline namespace, such as lts_20230802
    # These are empty unless they are known, and it runs ops on <tf_build_ext/op.h>.
    op_names: Sequence[str] = field(default=(), repr=False, compare=False)

    @property
    def libraries(self) -> tuple[Path, ...]:
        return (self.framework, self.cc) if self.cc else (self.framework,)

    @property
    def system(self) -> str:
        return self.interpreter.system

    @property
    def first_incompatible_version(self) -> str | None:
        """The first later version in which a library on the C API does not load, if any.

        On Windows an import names its DLL, and the C API went to another one.
        """
        return "2.20" if self.framework.name == "_pywrap_tensorflow_internal.lib" else None


@dataclass(frozen=True)
class Msvc:
    link: str
    include_dirs: tuple[Path, ...]
    library_dirs: tuple[Path, ...]
    header_prefix: str  # what /showIncludes prints before each header
    path: str = ""  # the PATH that its programs need
    is_clang: bool = False


@dataclass(frozen=True)
class HostCompiler:
    cxx: tuple[str, ...]
    cc: tuple[str, ...]
    family: str  # gcc, clang or msvc
    version: tuple[int, ...]
    fingerprint: str
    include_dirs: tuple[Path, ...] = ()  # its built-in search path
    msvc: Msvc | None = None

    @property
    def label(self) -> str:
        return f"{self.family} {dotted(self.version)}"


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path  # as found: it may be a wrapper script
    root: Path  # the folder that holds the real bin/nvcc
    version: tuple[int, ...]
    include_dirs: tuple[Path, ...]
    library_dirs: tuple[Path, ...]
    capabilities: tuple[int, ...]
    fingerprint: str

    @property
    def header_dirs(self) -> tuple[Path, ...]:
        """Where its headers are. `include_dirs` leaves out /usr/include, which needs no flag."""
        return self.include_dirs or (Path("/usr/include"),)


@dataclass(frozen=True)
class CudaLibrary:
    path: Path
    include_dir: Path | None  # set when its headers are not the toolkit's


@dataclass(frozen=True)
class Overlay:
    """Generated headers that hide or add to TensorFlow's. The Session writes them."""

    first: tuple[Path, ...] = ()  # include folders that come before TensorFlow's
    last: tuple[Path, ...] = ()  # include folders that come after
    files: Mapping[Path, bytes] = field(default_factory=dict, repr=False, compare=False)
    macros: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Cuda:
    """A toolkit, and what one extension takes from it."""

    toolkit: Toolkit
    host_compiler: Path
    architectures: tuple[Architecture, ...]
    libraries: tuple[CudaLibrary, ...]
    runtime: tuple[Path, ...]  # static archives
    fingerprint: str  # of nvcc and its host compiler
    overlay: Overlay = Overlay()  # needed if the toolkit's major version is not TensorFlow's

    @property
    def header_dirs(self) -> tuple[Path, ...]:
        """Where the headers of the toolkit and of the libraries are."""
        of_libraries = (library.include_dir for library in self.libraries if library.include_dir)
        return (*self.toolkit.header_dirs, *of_libraries)

    @property
    def code_names(self) -> list[str]:
        """The machine code and PTX that nvcc generates, such as sm_80 and compute_90."""
        return [name for architecture in self.architectures for name in architecture.names]


@dataclass(frozen=True)
class LinkInput:
    """An item of extra_objects, libraries or extra_link_args."""

    argument: str
    path: Path | None = None  # None: a flag, or a library that the linker has to find
    whole: bool = False  # whether to link it as a whole archive, because it may register ops


@dataclass(frozen=True)
class MissingApi:
    """The later versions that lack functions which a library with stable_abi imports."""

    symbols: tuple[str, ...]
    skipped: tuple[str, ...]  # minor versions after which the functions came back
    before: str | None  # the version from which one is gone for good


@dataclass(frozen=True)
class Target:
    """One library to build, and all that it is built with."""

    spec: Spec
    tensorflow: TensorFlow
    host: HostCompiler
    cuda: Cuda | None = None
    link_inputs: tuple[LinkInput, ...] = ()
    system_include_dirs: tuple[Path, ...] = ()
    system_library_dirs: tuple[Path, ...] = ()
    real_paths: Mapping[str, Path] = field(default_factory=dict)  # of CUDA sources, links resolved
    compat_overlay: Overlay = Overlay()
    generated: Overlay = Overlay()  # what protoc has made of the .proto sources
    finds_cuda_by_run_path: bool = False  # set if no loader will find CUDA's libraries for it
    later: tuple[TensorFlow, ...] = ()  # later versions that a stable_abi library is checked in
    why_no_cuda: str = ""  # the cause and remedy, if cuda="auto" had to leave CUDA out
    includes_op_header: bool = False  # a source includes <tf_build_ext/op.h>
    uses_op_header: bool = False  # it uses that header alone, and nothing of TensorFlow's
    # These two are known only once the library is linked.
    imports_from: tuple[Path, ...] | None = None  # TensorFlow's libraries that it has to link
    missing_api: MissingApi | None = None
    is_for_script: bool = False  # the user's own script builds it, so no symbol pass follows
    header_root: Path = PACKAGE  # or a folder with copies of HEADERS and PUBLIC_HEADERS

    def relocated(self, path: Path) -> Path:
        """Return the path by which commands name one of the plugin's headers, or any other."""
        return (
            self.header_root / path.relative_to(PACKAGE) if path.is_relative_to(PACKAGE) else path
        )

    @property
    def tensorflows(self) -> tuple[TensorFlow, ...]:
        return (self.tensorflow, *self.later)

    @property
    def tensorflow_libraries(self) -> tuple[Path, ...]:
        """Those to link. The first link goes by a guess, and a script has only that one."""
        if self.imports_from is not None:
            return self.imports_from
        is_portable = self.uses_op_header and self.spec.stable_abi
        # Only an ELF link may leave symbols undefined.
        if self.tensorflow.system != "linux" or (self.is_for_script and not is_portable):
            return self.tensorflow.libraries
        return () if self.uses_op_header else (self.tensorflow.framework,)

    @property
    def built_for(self) -> dict[str, object]:
        """What the loader compares with the running TensorFlow."""
        found = {"version": self.tensorflow.version, "cxx11_abi": self.tensorflow.cxx11_abi}
        if not self.spec.stable_abi:
            return {**found, "absl": self.tensorflow.absl}
        if self.uses_op_header:
            return {**found, "stable_abi": True, "from": OLDEST_TENSORFLOW, "before": None}
        stable = {**found, "stable_abi": True, "before": self.tensorflow.first_incompatible_version}
        if missing := self.missing_api:
            stable["before"] = missing.before or stable["before"]
            stable |= {"except": list(missing.skipped), "missing": list(missing.symbols)}
        return stable

    @property
    def cuda_files(self) -> list[Path]:
        """The files of the libraries in cuda_libraries."""
        return [library.path for library in self.cuda.libraries] if self.cuda else []

    @property
    def cuda_library_dirs(self) -> list[Path]:
        """The folders of the shared CUDA libraries that it links."""
        folders = (path.parent for path in self.cuda_files if path.suffix != ".a")
        return [folder for folder in dict.fromkeys(folders) if folder.name != "stubs"]

    @cached_property
    def overlay(self) -> Overlay:
        cuda, compat = self.cuda.overlay if self.cuda else Overlay(), self.compat_overlay
        files = {**cuda.files, **compat.files, **self.generated.files}
        return Overlay(
            self.generated.first + cuda.first + compat.first, compat.last, files, cuda.macros
        )

    @property
    def uses_libcxx(self) -> bool:
        """Whether to compile with libc++. An op on the C API keeps its compiler's default."""
        return self.tensorflow.has_libcxx and not self.spec.stable_abi

    @property
    def may_use_op_header(self) -> bool:
        """A Makefile's sources are not known."""
        return self.includes_op_header or (self.is_for_script and not self.spec.compat)

    @property
    def sources(self) -> tuple[Source, ...]:
        return self.spec.sources if self.cuda else self.spec.host_sources


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


@dataclass(frozen=True, kw_only=True)
class CompileStep(Step):
    source: Source
    flags: tuple[str, ...]  # the command without its program, input and output
    header_prefix: str | None = None  # MSVC prints each header after this, and writes no depfile
    is_shared: bool = False  # its command makes the same object in any project


@dataclass(frozen=True, kw_only=True)
class LinkStep(Step):
    real_libraries: tuple[Path, ...] = ()  # TensorFlow's, which an ELF link replaces with stubs


@dataclass(frozen=True)
class LibraryPlan:
    target: Target
    objects: tuple[Step, ...]  # the steps that come before the link
    link: Step
    for_editors: tuple[Step, ...] = ()  # how the host compiler would take the dual sources

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self.objects, self.link)


@dataclass(frozen=True)
class BuildRequest:
    """An extension and its install location."""

    spec: Spec
    install_dir: Path  # what $ORIGIN will stand for
    needs_cpu_fallback: bool = False  # a wheel may reach a machine that cannot run its CUDA code
    has_loader: bool = True  # False for a bare library, which tf.load_op_library loads


class Registrations(TypedDict):
    """What the load check found in a library."""

    ops: list[str]
    kernels: list[dict[str, Any]]
    shared_ops: list[str]  # those of `ops` that a library which it links registers
    unknown_ops: list[str]  # ops that its kernels name, and that nothing defines
    flushes_denormals: bool  # loading it makes the process flush denormal floats to zero
    lists_kernels: bool  # TensorFlow 1.9 and earlier cannot list them
    portable_ops: dict[str, Any]  # as in the manifest
    stub: str  # the text of __init__.pyi


@dataclass(frozen=True)
class BuiltLibrary:
    """A library that has passed the load check."""

    plan: LibraryPlan
    path: Path
    cuda_sonames: tuple[str, ...]
    registrations: Registrations
    run_paths: Sequence[str]
    needed: Sequence[str]  # the names of its dependencies, apart from CUDA's and the usual ones
    dependencies: Sequence[FileState]  # the libraries that its run paths lead to
    inputs: Sequence[FileState] | None = None  # None if one changed while it was built

    @property
    def target(self) -> Target:
        return self.plan.target


BuiltExtensions = Mapping[BuildRequest, list[BuiltLibrary]]  # the preferred library comes first


def devices_by_op(registrations: Registrations) -> dict[str, list[str]]:
    devices = collections.defaultdict(set)
    for kernel in registrations["kernels"]:
        devices[kernel["op"]].add(kernel["device"])
    return {op: sorted(devices[op]) for op in registrations["ops"]}
