"""Find the likely cause of an undefined symbol."""

import ctypes
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from .._config.spec import language_of
from .._model import Target
from .._util.errors import BuildError
from .._util.process import capture

_GPU = re.compile(r"G(pu|PU)Device|Stream_st|CUstream")
_RUNTIME_FLAGS = {
    "GOMP_|omp_|__kmpc_": "-fopenmp",
    "__gcov_|llvm_gcda_": "--coverage",
    "__ubsan_": "-fsanitize=undefined",
    "__atomic_": "-latomic",
    "_gfortran_": "-lgfortran",
}
# Each prefix of CUDA's function names, and the library that has those functions.
_CUDA_PREFIXES = {
    **{name: name for name in ("cublasLt", "cublas", "cufft", "cusolver", "cusparse", "curand")},
    **{name: name for name in ("cudnn", "cupti", "nccl", "nvrtc", "nvjpeg")},
    "cuda": "cudart",
    "__cuda": "cudart",
    "cu": "cuda",
}


class UndefinedSymbol(BuildError):
    """A library imports a symbol that nothing in its link defines."""


@dataclass(frozen=True)
class _Symbol:
    text: str  # demangled
    names: list[str]  # its namespaces, class and function, without template arguments
    target: Target
    root: Path


def explain_undefined(failed: str, symbol: str, target: Target, root: Path) -> BuildError:
    """`symbol` may be mangled or not."""
    text = demangle(symbol, target.tensorflow.interpreter.environ)
    found = _Symbol(text, _qualified_name(text), target, root)
    guesses = (
        _cuda_library,
        _runtime_library,
        _other_abi,
        _other_absl,
        _gpu_code,
        _unlisted,
        _not_exported,
    )
    remedy = next(
        filter(None, (guess(found) for guess in guesses)),
        "No source of the extension defines it. Add the source or the library that does. If it is "
        'in a C file, declare it extern "C".',
    )
    return UndefinedSymbol(f"{failed}: undefined symbol {text}", remedy)


def _qualified_name(text: str) -> list[str]:
    text = re.sub(r"\[abi:\w+\]|::operator.*", "", text)
    while (shorter := re.sub(r"<[^<>]*>", "", text)) != text:
        text = shorter
    return re.findall(r"\w+", text.partition("(")[0].rstrip().rpartition(" ")[2]) or [text]


def _cuda_library(symbol: _Symbol) -> str | None:
    library = cuda_library_of(symbol.text)
    if library is None or len(symbol.names) > 1 or "(" in symbol.text:
        return None
    if symbol.target.cuda is None:
        return "It is CUDA's, and this build has none. Put its use under `#if GOOGLE_CUDA`."
    wanted = list(dict.fromkeys([*symbol.target.spec.cuda_libraries, library]))
    return f"It is in a CUDA library. Link that: cuda_libraries={wanted}."


def _runtime_library(symbol: _Symbol) -> str | None:
    """A prebuilt input or a direct call may need what no compile flag has asked for."""
    for prefix, flag in _RUNTIME_FLAGS.items():
        if re.match(prefix, symbol.text):
            return f"It is in one of the compiler's libraries. Add {flag} to extra_link_args."
    return None


def _other_abi(symbol: _Symbol) -> str | None:
    abi = symbol.target.tensorflow.cxx11_abi
    for path, namesake in _namesakes(symbol):
        # The file either defines it for the other ABI, or asks for it with the other ABI.
        has_string = re.search(r"std::(__cxx11::)?(basic_)?string\b|abi:cxx11", namesake)
        returns_one = namesake != symbol.text and namesake == symbol.text.replace("[abi:cxx11]", "")
        if (has_string or returns_one) and ("cxx11" in namesake) != bool(abi):
            return (
                f"{path.name} was compiled with the other string ABI. Compile it again with "
                f"-D_GLIBCXX_USE_CXX11_ABI={abi}, as TensorFlow was."
            )
    return None


def _other_absl(symbol: _Symbol) -> str | None:
    own = symbol.target.tensorflow.absl
    for name, text in [
        *((path.name, namesake) for path, namesake in _namesakes(symbol)),
        ("", symbol.text),
    ]:
        for other in set(re.findall(r"absl::(lts_\w+)", text)) - {own} if own else ():
            return (
                f"{name or 'Some code'} was compiled with absl {other}, and this TensorFlow has "
                f"{own}. Compile it again with the headers of this TensorFlow."
            )
    return None


def _namesakes(symbol: _Symbol) -> Iterator[tuple[Path, str]]:
    """Yield each prebuilt input that has a symbol of the same name, with that symbol demangled."""
    name = symbol.names[-1]
    pattern = re.compile(rb"_Z\w*?%d%s\w*" % (len(name), re.escape(name.encode())))
    for path in filter(None, (link_input.path for link_input in symbol.target.link_inputs)):
        for mangled in sorted(set(pattern.findall(path.read_bytes())))[:20]:
            namesake = demangle(mangled.decode(), symbol.target.tensorflow.interpreter.environ)
            if _qualified_name(namesake) == symbol.names:
                yield path, namesake


def _gpu_code(symbol: _Symbol) -> str | None:
    target = symbol.target
    dropped = [s.path for s in target.spec.sources if s not in target.sources and not s.is_dual]
    if target.cuda is None and (
        _GPU.search(symbol.text)
        or any(_mentions(symbol.root / source, symbol) for source in dropped)
    ):
        return (
            "It is GPU code, and this build has no CUDA. Put its use, such as the GPU kernel's "
            "registration, under `#if GOOGLE_CUDA`, or build with CUDA."
        )
    templates = [
        source.path
        for source in target.sources
        if source.language == "cuda" and _mentions(symbol.root / source.path, symbol)
    ]
    if templates and re.search(rf"\b{re.escape(symbol.names[-1])}<|>::", symbol.text):
        return (
            f"It is a template that {templates[0]} does not instantiate for these arguments. Add "
            "an explicit instantiation there, as in `template struct Functor<GPUDevice, float>;`."
        )
    return None


def _unlisted(symbol: _Symbol) -> str | None:
    listed = {(symbol.root / source.path).resolve() for source in symbol.target.spec.sources}
    for folder in sorted({path.parent for path in listed}):
        for path in sorted({*folder.glob("*"), *folder.glob("*/*")} - listed):
            if language_of(path.name) and _mentions(path, symbol):
                shown = os.path.relpath(path, symbol.root.resolve())
                return f"{shown} may define it, and is not listed. Add it to the sources."
    return None


def _not_exported(symbol: _Symbol) -> str | None:
    if not re.match(r"(tensorflow|tsl|absl|xla|stream_executor)$|TFE?_", symbol.names[0]):
        return None
    part = ""
    if symbol.target.tensorflow.system == "win32":
        part = (
            "On Windows it exports only a part of the C++ API, and from 2.20 not even "
            "allocate_output, so a kernel there needs the C API or TensorFlow 2.19. "
        )
    return (
        f"TensorFlow does not export it, though its headers may declare it. {part}Do without it, "
        "or add a source that defines it."
    )


def _mentions(path: Path, symbol: _Symbol) -> bool:
    word = re.compile(rb"\b%s\b" % re.escape(symbol.names[-1].encode()))
    return path.is_file() and word.search(path.read_bytes()) is not None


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
