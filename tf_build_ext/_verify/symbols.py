"""Sort out what a linked library needs from other libraries."""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TypedDict

from .._process import capture
from .._toolchain import TensorFlow
from .binaries import exported, read_binary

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
    "nvrtc": "nvrtc",
    "nvjpeg": "nvjpeg",
    "cuda": "cudart",
    "__cuda": "cudart",
    "cu": "cuda",
}
# TensorFlow's namespaces and absl's, as GCC and MSVC mangle them.
_CXX_API = re.compile(r"_Z.*(10tensorflow|3tsl|4absl)|\?.*@(tensorflow|tsl|absl)@@")


class Imports(TypedDict):
    needed: list[str]  # sonames
    run_paths: list[str]
    uses_cc: bool
    uses_python: bool
    cxx_api: list[str]  # C++ symbols that TensorFlow is to supply
    cuda_stubs: dict[str, str]  # symbols that would bind to TensorFlow's stubs, and their library


def read_imports(library: Path, tensorflow: TensorFlow, linked: Collection[Path]) -> Imports:
    """Sort a library's undefined symbols. `linked` are the other shared libraries of its link."""
    binary = read_binary(library)
    assert binary is not None
    unbound = set(binary.unbound)
    from_framework: set[str] = set()
    from_cc: set[str] = set()
    if binary.kind == "ELF":  # other linkers have read TensorFlow's libraries themselves
        for other in linked:
            unbound -= exported(other, unbound)
        from_framework = exported(tensorflow.framework, unbound)
        from_cc = exported(tensorflow.cc, unbound - from_framework) if tensorflow.cc else set()
    owners = {name: cuda_library_of(name) for name in sorted(from_framework | from_cc)}
    return Imports(
        needed=binary.needed,
        run_paths=binary.run_paths,
        uses_cc=bool(from_cc),
        uses_python=any(re.match("_?Py[A-Z_]", name) for name in unbound),
        cxx_api=sorted(
            name
            for name in unbound
            if _CXX_API.match(name) or (name in owners and name.startswith("_Z"))
        ),
        cuda_stubs={name: owner for name, owner in owners.items() if owner},
    )


def cuda_library_of(symbol: str) -> str | None:
    for prefix, library in _CUDA_PREFIXES.items():
        if re.match(f"{prefix}[A-Z]", symbol):
            return library
    return None


def demangle(symbol: str, environ: Mapping[str, str]) -> str:
    if not symbol.startswith(("_Z", "?")):
        return symbol
    if sys.platform == "win32":
        text = ctypes.create_string_buffer(4096)
        ctypes.windll.dbghelp.UnDecorateSymbolName(symbol.encode(), text, len(text), 0)
        return text.value.decode() or symbol
    for program in ("c++filt", "llvm-cxxfilt"):
        result = capture([program, "-n", symbol], environ)
        if result.ok:
            return result.output.strip()
    return symbol
