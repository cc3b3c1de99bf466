"""Read what a linked library needs from other libraries."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TypedDict

from elftools.elf.elffile import ELFFile

from .._process import capture
from .._toolchain import TensorFlow

# TensorFlow exports stubs with these prefixes, and the library that has the real functions.
_CUDA_PREFIXES = {
    "cublasLt": "cublasLt",
    "cublas": "cublas",
    "cufft": "cufft",
    "cusolver": "cusolver",
    "cusparse": "cusparse",
    "curand": "curand",
    "cudnn": "cudnn",
    "cupti": "cupti",
    "nccl": "nccl",
    "cuda": "cudart",
    "__cuda": "cudart",
    "cu": "cuda",
}


class Imports(TypedDict):
    needed: list[str]  # sonames
    run_paths: list[str]
    uses_cc: bool
    cuda_stubs: dict[str, str]  # symbols that would bind to TensorFlow's stubs, and their library


def read_imports(library: Path, tensorflow: TensorFlow, linked: Collection[Path]) -> Imports:
    """Sort a library's undefined symbols. `linked` are the other shared libraries of its link."""
    with library.open("rb") as file:
        elf = ELFFile(file)
        tags = list(elf.get_section_by_name(".dynamic").iter_tags())
        versions = elf.get_section_by_name(".gnu.version")
        # A symbol with a version was bound at link time, and stays with that library.
        unbound = {
            symbol.name
            for index, symbol in enumerate(elf.get_section_by_name(".dynsym").iter_symbols())
            if symbol["st_shndx"] == "SHN_UNDEF"
            and symbol["st_info"]["bind"] == "STB_GLOBAL"
            and not (versions and isinstance(versions.get_symbol(index)["ndx"], int))
        }
    for other in linked:
        unbound -= exported(other, unbound)
    from_framework = exported(tensorflow.framework, unbound)
    from_cc = exported(tensorflow.cc, unbound - from_framework) if tensorflow.cc else set()
    owners = {name: cuda_library_of(name) for name in sorted(from_framework | from_cc)}
    return Imports(
        needed=[tag.needed for tag in tags if hasattr(tag, "needed")],
        run_paths=[
            path
            for tag in tags
            for path in getattr(tag, "runpath", getattr(tag, "rpath", "")).split(":")
            if path
        ],
        uses_cc=bool(from_cc),
        cuda_stubs={name: owner for name, owner in owners.items() if owner},
    )


def exported(library: Path, names: Collection[str]) -> set[str]:
    """Return the names that a library defines, through its hash table: it may have a million."""
    if not names:
        return set()
    with library.open("rb") as file:
        if file.read(4) != b"\x7fELF":  # an archive or a linker script
            return set()
        elf = ELFFile(file)
        table = elf.get_section_by_name(".gnu.hash") or elf.get_section_by_name(".hash")
        symbols = (table.get_symbol(name) for name in names) if table else ()
        return {each.name for each in symbols if each and each["st_shndx"] != "SHN_UNDEF"}


def cuda_library_of(symbol: str) -> str | None:
    for prefix, library in _CUDA_PREFIXES.items():
        if re.match(f"{prefix}[A-Z]", symbol):
            return library
    return None


def demangle(symbol: str, environ: Mapping[str, str]) -> str:
    for program in ("c++filt", "llvm-cxxfilt"):
        result = capture([program, symbol], environ)
        if result.ok:
            return result.output.strip()
    return symbol
