"""The one reader of #include lines. It asks no compiler, since there may be none yet."""

import codecs
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .._util.files import locate, read_or_empty
from . import flags
from .spec import Spec

# Any bytes survive this, and a header's name comes out as the file system spells it.
ENCODING = (sys.getfilesystemencoding(), "surrogateescape")
HEADER_NAME = r'[ \t]*(?:(["<])([^">\r\n\0]+)[">])?'  # empty if a macro supplies it
INCLUDE = re.compile(r"#[ \t]*(?:include_next|include|import)\b" + HEADER_NAME)
_COMMENT_OR_LITERAL = re.compile(
    r"//[^\n]*|/\*.*?(?:\*/|\Z)"
    r"""|(R"([^\s(]*)\(.*?\)\2"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\b\d\w*(?:'\w+)+)""",
    re.DOTALL,
)
_LINE = re.compile(r"(?am)^[ \t\f\v]*(?:#[ \t]*(\w+)([^\0\n]*)$|\S)")
_NEVER = re.compile(r"if [( ]*(0|false)[) ]*(&&[^|?]*)?")
_GUARD = re.compile(r"ifndef \w*_(H|HPP|CUH)_*")


class Include(NamedTuple):
    name: str
    is_quoted: bool
    is_conditional: bool  # An include guard is no condition.


class SourceFile(NamedTuple):
    code: str  # without its comments
    includes: list[Include]


def read_text(path: str | Path) -> str:
    return read_or_empty(path).removeprefix(codecs.BOM_UTF8).decode(*ENCODING)


def read_code(path: str | Path) -> str:
    """Return a file's text with its continued lines joined, and without its comments."""
    text = re.sub(r"\\[ \t]*\n", "", re.sub(r"\r\n?", "\n", read_text(path)))
    # A raw string's lines must not pass for directives.
    return _COMMENT_OR_LITERAL.sub(lambda found: (found[1] or " ").replace("\n", "\0"), text)


def directives(code: str) -> list[tuple[str, str]]:
    """Return each directive's name and the rest of its line, and empty ones for other lines."""
    return [(name, rest.strip(" \t\f\v")) for name, rest in _LINE.findall(code)]


def read_source(path: Path) -> SourceFile:
    """An #include counts whatever #if it is under, unless that can never hold, as `#if 0`."""
    source, conditions = SourceFile(read_code(path), []), list[str]()
    for name, rest in directives(source.code):
        if name.startswith("if"):
            conditions.append(f"{name} {rest}")
        elif name.startswith("el"):
            conditions[-1:] = ["if 0" if conditions[-1:] == ["if 1"] else f"if {rest}"]
        elif name == "endif":
            del conditions[-1:]
        elif (found := INCLUDE.match(f"#{name} {rest}")) and found[2]:
            is_conditional = not all(map(_GUARD.fullmatch, conditions))
            if not any(map(_NEVER.fullmatch, conditions)):
                source.includes.append(Include(found[2], found[1] == '"', is_conditional))
    return source


def follow_includes(
    sources: Iterable[Path],
    folders: Sequence[Path],
    read: Callable[[Path], SourceFile] = read_source,
) -> Iterator[tuple[Path, SourceFile]]:
    """Yield each source, and each header that they include, other than TensorFlow's and ours.

    A file is yielded before its headers are looked for, so the caller may still add a folder.
    """
    paths, seen = list(sources), set[Path]()
    for path in paths:  # The list grows as headers are found.
        if path.resolve() not in seen:
            seen.add(path.resolve())
            yield path, (source := read(path))
            names = (include.name for include in source.includes)
            own = (name for name in names if not name.startswith(("tensorflow/", "tf_build_ext/")))
            paths += map(Path, filter(None, (locate(n, [path.parent, *folders]) for n in own)))


def header_folders(spec: Spec, root: Path) -> list[Path]:
    """Return an extension's include_dirs, and the folders that its flags add."""
    own = (arg for source in spec.sources for arg in source.args)
    words = flags.flatten([*spec.extra_compile_args, *spec.extra_nvcc_args, *own], root)
    names = (*spec.include_dirs, *flags.include_dirs(words), *flags.system_include_dirs(words))
    return [root / name for name in names]
