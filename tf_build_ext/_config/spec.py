"""A validated description of one extension."""

import re
from dataclasses import dataclass, fields, replace
from pathlib import PurePath
from typing import Annotated, Literal, NamedTuple, get_args

from .architectures import ArchitectureChoice

Language = Literal["c", "c++", "cuda", "proto"]
CudaMode = Literal["auto", "required", "off"]
Words = tuple[str, ...]
Macros = tuple[tuple[str, str | None], ...]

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
    is_dual: bool = False  # It is C++ to a build without CUDA.

    @property
    def name(self) -> str:
        return PurePath(self.path).name


@dataclass(frozen=True)
class Spec:
    """Each field is an argument of TFExtension, and a key in pyproject.toml and its schema.

    Its type picks its parser. After a change here, run `python3 tools/dev.py schema`.
    """

    name: Annotated[str, "The dotted name by which the extension is imported."]
    sources: Annotated[tuple[Source, ...], "C, C++, CUDA and .proto files, or globs."]
    include_dirs: Annotated[Words, "Folders to search for headers."] = ()
    define_macros: Annotated[Macros, "Macros to define, each with or without a value."] = ()
    undef_macros: Annotated[Words, "Macros to leave undefined."] = ()
    library_dirs: Annotated[Words, "Folders to search for libraries."] = ()
    libraries: Annotated[Words, "Libraries to link, by name."] = ()
    runtime_library_dirs: Annotated[Words, "The run path. $ORIGIN is the library's folder."] = ()
    extra_objects: Annotated[Words, "Objects and archives to link."] = ()
    extra_compile_args: Annotated[Words, "Further arguments for the host compiler."] = ()
    extra_link_args: Annotated[Words, "Further arguments for the link."] = ()
    export_symbols: Annotated[Words, "Symbols that the link has to keep."] = ()
    depends: Annotated[Words, "Files, other than headers, whose change recompiles it."] = ()
    optional: Annotated[bool, "A failed build is only a warning."] = False
    extra_nvcc_args: Annotated[Words, "Further arguments for nvcc."] = ()
    cuda: Annotated[CudaMode, "auto (use CUDA if it is there), required or off."] = "auto"
    # These two are in `sources` too.
    cuda_sources: Annotated[Words, "Further sources, for nvcc whatever their suffix."] = ()
    dual_sources: Annotated[Words, "Sources for nvcc, or without CUDA for the host compiler."] = ()
    cuda_libraries: Annotated[Words, "Toolkit libraries for a CUDA build, such as cufft."] = ()
    cuda_archs: Annotated[ArchitectureChoice | None, "Such as 8.0, sm_80, 9.0+PTX, native."] = None
    rdc: Annotated[bool, "Compile relocatable device code, and link it."] = False
    pybind11: Annotated[bool, "The library is a pybind11 module too."] = False
    compat: Annotated[bool, "Build sources for an older TensorFlow, unedited."] = False
    stable_abi: Annotated[bool, "One library for many TensorFlows, on op.h or the C API."] = False
    output: Annotated[str | None, "Put the library at this path, and generate no module."] = None

    @property
    def basename(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def depth(self) -> int:
        """How many folders below site-packages the library is installed."""
        return self.output.count("/") if self.output else self.name.count(".")

    @property
    def host_sources(self) -> tuple[Source, ...]:
        """What a build without CUDA compiles."""
        kept = (source for source in self.sources if source.language != "cuda" or source.is_dual)
        return tuple(replace(s, language="c++") if s.is_dual else s for s in kept)

    @property
    def has_cuda_sources(self) -> bool:
        return any(source.language == "cuda" for source in self.sources)

    @property
    def wants_cuda(self) -> bool:
        """Whether the extension has anything to build for a GPU."""
        if self.cuda != "auto":
            return self.cuda == "required"
        return bool(self.cuda_libraries) or self.has_cuda_sources


class Field(NamedTuple):
    type: object
    description: str


FIELDS = {field.name: Field(*get_args(field.type)) for field in fields(Spec)}
