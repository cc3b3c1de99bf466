"""A validated description of one extension."""

import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from .architectures import ArchitectureChoice

Language = Literal["c", "c++", "cuda", "proto"]
CudaMode = Literal["auto", "required", "off"]

# .cu.cc comes before .cc, which it also ends with.
SUFFIXES: dict[str, Language] = {
    ".cu.cc": "cuda",
    ".cu": "cuda",
    ".cc": "c++",
    ".cpp": "c++",
    ".cxx": "c++",
    ".c++": "c++",
    ".c": "c",
    ".proto": "proto",
}
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")
LIBRARY_NAME = re.compile(r"(?i)[^/]\.(so(\.\d+)*|dylib|dll|pyd)$")


def language_of(path: str) -> Language | None:
    """The case of a suffix does not matter, except that .C is C++, as it is to g++."""
    name = path[:-1] + "cc" if path.endswith(".C") else path.lower()
    return next((language for suffix, language in SUFFIXES.items() if name.endswith(suffix)), None)


@dataclass(frozen=True)
class Source:
    path: str  # as declared: absolute, or relative to the project
    language: Language
    args: tuple[str, ...] = ()  # for its compiler, after the extension's

    @property
    def name(self) -> str:
        return PurePath(self.path).name


@dataclass(frozen=True)
class Spec:
    """The fields are named after the keywords of TFExtension."""

    name: str
    sources: tuple[Source, ...]
    include_dirs: tuple[str, ...] = ()
    define_macros: tuple[tuple[str, str | None], ...] = ()
    undef_macros: tuple[str, ...] = ()
    library_dirs: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    runtime_library_dirs: tuple[str, ...] = ()
    extra_objects: tuple[str, ...] = ()
    extra_compile_args: tuple[str, ...] = ()
    extra_link_args: tuple[str, ...] = ()
    export_symbols: tuple[str, ...] = ()
    depends: tuple[str, ...] = ()
    optional: bool = False
    extra_nvcc_args: tuple[str, ...] = ()
    cuda: CudaMode = "auto"
    cuda_sources: tuple[str, ...] = ()  # they are in `sources` too
    cuda_libraries: tuple[str, ...] = ()
    cuda_archs: ArchitectureChoice | None = None
    rdc: bool = False
    pybind11: bool = False
    compat: bool = False
    stable_abi: bool = False
    output: str | None = None

    @property
    def basename(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def depth(self) -> int:
        """How many folders below site-packages the library is installed."""
        return self.output.count("/") if self.output else self.name.count(".")

    @property
    def has_cuda_sources(self) -> bool:
        return any(source.language == "cuda" for source in self.sources)

    @property
    def wants_cuda(self) -> bool:
        """Whether the extension has anything to build for a GPU."""
        if self.cuda != "auto":
            return self.cuda == "required"
        return bool(self.cuda_libraries) or self.has_cuda_sources
