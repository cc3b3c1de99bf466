"""Turn what the user wrote into a Spec, or say what is wrong with it."""

import glob
import keyword
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

from .._util.errors import BuildError, suggest
from .architectures import ArchitectureChoice, parse_architectures
from .spec import FIELDS, HEADER_SUFFIXES, LIBRARY_NAME, SUFFIXES, Source, Spec, Words, language_of

_MACRO_NAME = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?")
_Entry = tuple[str, tuple[str, ...]]  # a source's path, and its own arguments


def parse_spec(name: object, sources: object, options: Mapping[str, object]) -> Spec:
    """Validate a declaration. Its files need not exist yet, as when an sdist is made."""
    if not isinstance(name, str) or not all(
        part.isidentifier() and not keyword.iskeyword(part) for part in name.split(".")
    ):
        raise BuildError(
            f"{name!r} cannot be the name of an extension.",
            'Give the dotted name by which it is imported, such as "my_package._ops".',
        )
    try:
        fields = _fields(options)
        for_nvcc, dual = (fields.get(key, ()) for key in ("cuda_sources", "dual_sources"))
        for key, entries in (("cuda_sources", for_nvcc), ("dual_sources", dual)):
            fields[key] = tuple(dict.fromkeys(path for path, _ in entries))
        return Spec(name, _sources(sources, for_nvcc, dual), **fields)
    except BuildError as error:
        raise BuildError(f"{name}: {error.cause}", error.remedy) from None


def module_name(file: str) -> str:
    """Return a valid name for the extension whose library is this file."""
    name = re.sub(r"\W|^(?=\d)|^$", "_", file.partition(".")[0])
    return f"{name}_" if keyword.iskeyword(name) else name


def _fields(options: Mapping[str, object]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for option, value in _split_compile_args(options).items():
        if option in _REFUSED:
            harmless, reason = _REFUSED[option]
            if value and value != harmless:
                raise BuildError(f"{option}={value!r} is not supported.", reason)
        elif option not in PARSERS:
            raise BuildError(f"there is no option {option!r}.", suggest(option, PARSERS))
        elif value is not None:
            fields[option] = PARSERS[option](option, value)
    if fields.get("output") and fields.get("pybind11"):
        raise BuildError(
            "output cannot be used with pybind11, whose names appear in the generated module.",
            "Leave output out, and import the extension by its name.",
        )
    return fields


def _split_compile_args(options: Mapping[str, object]) -> Mapping[str, object]:
    """Split torch's {"cxx": [...], "nvcc": [...]} into extra_compile_args and extra_nvcc_args."""
    by_compiler = options.get("extra_compile_args")
    if not isinstance(by_compiler, Mapping):
        return options
    for key in by_compiler.keys() - {"cxx", "nvcc"}:
        raise BuildError(
            f"extra_compile_args has the key {key!r}.", suggest(str(key), ["cxx", "nvcc"])
        )
    nvcc = _words('extra_compile_args["nvcc"]', by_compiler.get("nvcc", ()))
    return {
        **options,
        "extra_compile_args": by_compiler.get("cxx", ()),
        "extra_nvcc_args": nvcc + _words("extra_nvcc_args", options.get("extra_nvcc_args") or ()),
    }


def _sources(
    value: object, for_nvcc: Sequence[_Entry], dual: Sequence[_Entry]
) -> tuple[Source, ...]:
    sources = []
    for path, _ in dual:
        if language_of(path) not in ("c++", "cuda"):
            raise BuildError(f"dual_sources has {path!r}.", "List only C++ and CUDA files there.")
    # A glob in another list may match a dual source too, whose ops would then be defined twice.
    taken = {os.path.normpath(path) for path, _ in dual}
    for path, args in _entries("sources", value):
        if os.path.normpath(path) in taken:
            continue
        language = language_of(path)
        if language is None:
            raise BuildError(
                f"no compiler takes the source {path!r}.",
                "Leave it out: headers are found through the sources that include them."
                if path.lower().endswith(HEADER_SUFFIXES)
                else f"A source ends in {', '.join(SUFFIXES)}. Objects go in extra_objects.",
            )
        sources.append(Source(path, language, args))
    if not (sources or for_nvcc or dual):
        raise BuildError("sources is empty.", "List at least one C++ or CUDA file.")
    sources += (Source(p, "cuda", args) for p, args in for_nvcc if os.path.normpath(p) not in taken)
    sources += (Source(path, "cuda", args, is_dual=True) for path, args in dual)
    return tuple(dict.fromkeys(sources))


def _entries(option: str, value: object) -> list[_Entry]:
    """A table gives a source its own arguments, also if a glob or a plain entry lists it too."""
    plain: list[str] = []
    tables: list[_Entry] = []
    for item in _items(option, value):
        if not isinstance(item, Mapping):
            plain += (path for pattern in _words(option, [item]) for path in _expand(pattern))
            continue
        if item.keys() != {"path", "args"}:
            raise BuildError(f"{option} has {item!r}.", "Give it the keys path and args, only.")
        paths, args = _expand(_word(option, item["path"])), _words("args", item["args"])
        plain += paths
        tables += ((path, args) for path in paths)
    spellings: dict[str, str] = {}
    for path in plain:
        spellings.setdefault(os.path.normpath(path), path)
    return [
        (path, args)
        for normal, path in spellings.items()
        for args in [args for other, args in tables if os.path.normpath(other) == normal] or [()]
    ]


def _expand(pattern: str) -> list[str]:
    """Return the sources that a glob matches. One that matches none is reported by the build."""
    if not glob.has_magic(pattern) or os.path.lexists(pattern):
        return [pattern]
    return sorted(filter(language_of, glob.glob(pattern, recursive=True))) or [pattern]


def _items(option: str, value: object) -> tuple[object, ...]:
    if isinstance(value, str | os.PathLike):
        raise BuildError(
            f"{option} must be a list, not one string.", f"Write {option}=[{os.fspath(value)!r}]."
        )
    if isinstance(value, bytes | Mapping) or not isinstance(value, Iterable):
        raise BuildError(f"{option} is {value!r}.", "Give a list.")
    # A set is sorted, because the commands must be the same in every build.
    return tuple(sorted(value, key=str) if isinstance(value, set | frozenset) else value)


def _word(option: str, value: object) -> str:
    word = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(word, str):
        raise BuildError(f"{option} has {value!r}, which is not a string.", "Give strings.")
    if re.search(r"[\0\r\n]", word):
        raise BuildError(f"{option} has {word!r}.", "Remove its line break or NUL.")
    return word


def _words(option: str, value: object) -> tuple[str, ...]:
    # Projects write "" for a flag that does not apply.
    return tuple(word for item in _items(option, value) if (word := _word(option, item)))


def _macros(option: str, value: object) -> tuple[tuple[str, str | None], ...]:
    macros = []
    for item in _items(option, value):
        if not (
            isinstance(item, tuple | list)
            and len(item) == 2
            and isinstance(item[0], str)
            and _MACRO_NAME.fullmatch(item[0])
        ):
            raise BuildError(
                f"{option} has {item!r}.",
                'Write each macro as ("NAME", "value") or ("NAME", None).',
            )
        name, text = item
        if isinstance(text, int | float):
            text = str(int(text) if isinstance(text, bool) else text)
        macros.append((name, None if text is None else _word(option, text)))
    return tuple(macros)


def _flag(option: str, value: object) -> bool:
    if value not in (True, False):
        raise BuildError(f"{option} is {value!r}.", "Give True or False.")
    return bool(value)


def _cuda_mode(option: str, value: object) -> object:
    if value not in ("auto", "required", "off"):
        raise BuildError(f"{option} is {value!r}.", 'Give "auto", "required" or "off".')
    return value


def _architectures(option: str, value: object) -> ArchitectureChoice:
    return parse_architectures(_words(option, value), option)


def _output(option: str, value: object) -> str:
    given = _word(option, value).replace("\\", "/")
    path = posixpath.normpath(given)
    if PureWindowsPath(path).anchor or path.partition("/")[0] == "..":
        raise BuildError(
            f"{option} is {given!r}, which is outside the project.",
            "Give a path that starts at the project's folder.",
        )
    if not LIBRARY_NAME.search(given):
        raise BuildError(
            f"{option} is {given!r}, which is not the name of a library.",
            'Give a path that ends in .so, .dylib or .dll, such as "ops/my_op.so".',
        )
    return path


# An option's type picks its parser, unless it is listed by name.
PARSERS: dict[str, Callable[[str, object], object]] = {
    **{name: _words for name, field in FIELDS.items() if field.type == Words},
    **{name: _flag for name, field in FIELDS.items() if field.type is bool},
    "define_macros": _macros,
    "cuda": _cuda_mode,
    "cuda_sources": _entries,
    "dual_sources": _entries,
    "cuda_archs": _architectures,
    "output": _output,
}

# These keywords of setuptools.Extension are not supported. Each has the one value that is harmless,
# and the remedy for any other.
_REFUSED: dict[str, tuple[object, str]] = {
    "swig_opts": (None, "Build SWIG modules with an ordinary Extension."),
    "language": ("c++", "Leave it out: each source's suffix picks its compiler."),
    "py_limited_api": (None, "Leave it out: ops use no Python API, and pybind11 needs all of it."),
}
OPTIONS = (*PARSERS, *_REFUSED)
