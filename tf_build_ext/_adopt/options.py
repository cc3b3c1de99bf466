"""Turn a library's compiles and link into the keys of an extension's table."""

import collections
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._config.flags import links_tensorflow
from .._config.spec import language_of
from .._toolchain.toolkits import LIBRARIES
from .flags import Flags
from .links import PROVIDED_LIBRARY
from .model import Compile, Library
from .repository import Repository

# The calls that show that sources need one of CUDA's libraries, whatever the old link line had.
_CALLS = {
    "cublas": r"cublas[A-Z]\w*",
    "cuda": r"cu(Ctx|Device|Module|Mem|Launch|Init|Stream|Event|GetError)\w*",
    "cudnn": r"cudnn[A-Z]\w*",
    "cufft": r"cufft[A-Z]\w*",
    "curand": r"curand(Create|Generate|Set|Destroy)\w*",
    "cusolver": r"cusolver[A-Z]\w*",
    "cusparse": r"cusparse[A-Z]\w*",
    "nvrtc": r"nvrtc[A-Z]\w*",
}
_TOOLKIT_HEADER = re.compile(r"thrust/|cub/|cuda(_runtime\w*)?\.h")


def extension_table(
    library: Library, repository: Repository
) -> tuple[dict[str, Any], list[str], set[str]]:
    """Return the keys other than `output`, the dropped flags and the files. Notes are added."""
    flags = {compiled: Flags(compiled, repository.root) for compiled in library.compiles}
    files = {c: repository.read(c.source, own.include_dirs) for c, own in flags.items()}
    code = "\n".join({file.code for own in files.values() for file in own.values()})
    has_device = any(compiled.is_cuda for compiled in library.compiles)
    on_host = [compiled for compiled in library.compiles if not compiled.is_cuda]

    linked = [
        flag.value
        for flag in library.link_flags
        if flag.option == "-l" and not links_tensorflow(flag.text)
    ]
    cuda_libraries = [
        name
        for name, call in _CALLS.items()
        if (has_device or name in linked) and re.search(rf"\b{call}\s*\(", code)
    ]
    cuda_libraries += (name for name in linked if name in LIBRARIES and name not in _CALLS)
    others = [
        name for name in linked if name not in LIBRARIES and not PROVIDED_LIBRARY.fullmatch(name)
    ]
    dropped = _unique(*(own.dropped for own in flags.values()))
    dropped += _unique(f"-l{name}" for name in linked if name not in (*cuda_libraries, *others))
    library.notes += (
        f"{flag} was not understood, and is left out"
        for flag in _unique(*(own.unknown for own in flags.values()))
    )
    # Host code may need the toolkit's headers, such as Thrust's, even with no kernel of its own.
    includes = (include for c in on_host for file in files[c].values() for include in file.includes)
    needs_toolkit = not on_host or any(
        _TOOLKIT_HEADER.match(include.name) and not include.is_conditional for include in includes
    )
    stays_on_cpu = needs_toolkit and not has_device and "-DGOOGLE_CUDA" not in " ".join(dropped)

    # What all sources have goes to the extension, and so does what all of one compiler's have.
    include_dirs = _common_start([own.include_dirs for own in flags.values()])
    macros = [m for m in _in_all([*own.macros.values()] for own in flags.values()) if m[1] == "D"]
    args = {
        compiled: [
            *own.options,
            *(flag for flag in own.macros.values() if flag not in macros),
            *(own.for_host(f"-I{folder}") for folder in own.include_dirs[len(include_dirs) :]),
        ]
        for compiled, own in flags.items()
    }
    for_cxx = _take_shared([args[compiled] for compiled in on_host])
    for_nvcc = _take_shared([own for compiled, own in args.items() if compiled.is_cuda])
    marked = {c: own for c, own in args.items() if c.is_cuda and language_of(c.source) != "cuda"}

    table = {
        "sources": _entries({c: own for c, own in args.items() if c not in marked}),
        "cuda-sources": _entries(marked),
        "compat": True,
        "cuda": "required" if needs_toolkit else None,
        "include-dirs": include_dirs,
        "define-macros": [flag[2:] for flag in macros],
        "undef-macros": ["GOOGLE_CUDA"] if stays_on_cpu else [],
        "extra-compile-args": for_cxx,
        "extra-nvcc-args": for_nvcc,
        "rdc": any(own.is_relocatable for own in flags.values() if has_device),
        "cuda-libraries": _unique(cuda_libraries),
        "libraries": _unique(others),
    }
    table = {key: value for key, value in table.items() if value or key == "sources"}
    return table, dropped, {name for own in files.values() for name in own}


def _in_all(lists: Iterable[Sequence[str]]) -> list[str]:
    first, *others = [*lists] or [[]]
    return [word for word in first if all(word in other for other in others)]


def _common_start(lists: Sequence[Sequence[str]]) -> list[str]:
    columns = zip(*lists, strict=False)
    return [words[0] for words in itertools.takewhile(lambda words: len({*words}) == 1, columns)]


def _take_shared(lists: Sequence[list[str]]) -> list[str]:
    """Move out what all the lists have. Only macros may change places, as the others override."""
    macros = [word for word in _in_all(lists) if word.startswith(("-D", "-U"))]
    ordered = [[word for word in own if not word.startswith(("-D", "-U"))] for own in lists]
    shared = [*_common_start(ordered), *macros]
    for own in lists:
        own[:] = [word for word in own if word not in shared]
    return shared


def _entries(args: Mapping[Compile, Sequence[str]]) -> list[Any]:
    """A source that was compiled in several ways needs a table for each."""
    unique = dict.fromkeys((compiled.source, tuple(own)) for compiled, own in args.items())
    counts = collections.Counter(path for path, _ in unique)
    return [
        {"path": path, "args": list(own)} if own or counts[path] > 1 else path
        for path, own in unique
    ]


def _unique(*lists: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(itertools.chain(*lists)))
