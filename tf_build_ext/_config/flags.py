"""The one parser of compiler and linker flags."""

import itertools
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

# These are all the options that take a value, which is the next word unless it is in the same one.
# There it follows a long option after "=", and a short one directly, as in -Idir.
_LONG = re.compile(
    r"(-X[a-z]+|--?(?:std|arch|code|gencode|generate-code|gpu-architecture|gpu-code|ccbin|cudart"
    r"|compiler-(?:bindir|options)|ptxas-options|optf|options-file|odir|output-directory"
    r"|rdc|relocatable-device-code|ftz|fmad|prec-div|prec-sqrt|maxrregcount|default-stream"
    r"|include-path|include-directory|system-include|library-path|rpath|install_name|undefined"
    r"|param|Map|aux-info))(?:=(.*))?"
)
_SHORT = re.compile(
    r"(-(?:[DILRUox]|l(?!ineinfo)|M[FJQT]|W[alp],|i(?:system|quote|dirafter|nclude|macros))"
    r"|/(?:D|I|FI|external:I|LIBPATH:))=?(.+)?"
)
_FOR_ANOTHER_TOOL = re.compile(r"-X.*|.*-options")  # Their value is itself a flag.
# A macro's value is not read, and the other options name a file that the tool writes.
_NAMES_NO_INPUT = re.compile(
    r"-(D|o|M[FJ]|-?Map|a[a-z]*=|aux-info|-dependency-file|-why-extract|-out-implib)|/OUT:"
    r"|-f(dump|opt-info|optimization-record|time-trace|profile-(generate|note|instr-generate))"
)
_DRAFTS = {"0x": "11", "1y": "14", "1z": "17", "2a": "20", "2b": "23", "2c": "26"}
_STANDARD = re.compile(r"(?<![\w-])(--?std[= ]|[/-]std:)(c|gnu)\+\+(\d[\dxyzabc])\b")
# setuptools' table has no key for Cython, so this flag asks for its language_level 2.
CYTHON_2 = "-DCYTHON_LANGUAGE_LEVEL=2"


class Flag(NamedTuple):
    option: str  # or the whole word, if it takes no value
    value: str
    words: tuple[str, ...]  # as they were given

    @property
    def text(self) -> str:
        """The flag in one word, such as -Idir or -arch=sm_80."""
        return ("=" if _LONG.fullmatch(self.option) else "").join(self.words)


def parse(words: Iterable[str]) -> Iterator[Flag]:
    """Pair each option with its value. An operand comes out as an option with none."""
    pending = list(words)[::-1]
    while pending:
        word = pending.pop()
        found = _LONG.fullmatch(word) or _SHORT.fullmatch(word)
        if found is None:
            yield Flag(word, "", (word,))
        elif found[2] is not None or not pending:
            yield Flag(found[1], found[2] or "", (word,))
        elif pending[-1].startswith("-") and not _FOR_ANOTHER_TOOL.fullmatch(word):
            yield Flag(found[1], "", (word,))  # as a script's `-I $UNSET -O2`, or the linker's -x
        else:
            yield Flag(found[1], pending[-1], (word, pending.pop()))


def split_words(text: str) -> list[str]:
    """Split text as a shell would. On Windows a backslash is part of a path."""
    return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)


def flatten(flags: Iterable[str], root: Path, _seen: frozenset[str] = frozenset()) -> list[str]:
    """Return the words that the tools behind a compiler driver receive.

    -Wl, -Xlinker, -Xcompiler and the like are unwrapped. A response file stays in the list as
    `@file`, followed by its words.
    """
    words = []
    for word in _unwrap(flags):
        words.append(word)
        if word.startswith("@") and word not in _seen and os.path.isfile(root / word[1:]):
            text = os.fsdecode((root / word[1:]).read_bytes())
            words += flatten(split_leniently(text), root, _seen | {word})
    return words


def for_driver(flags: Iterable[str]) -> list[str]:
    """Leave out the flags that go past the compiler driver, as `-Xpreprocessor -fopenmp` does."""
    wrappers = ("-Xpreprocessor", "-Xclang", "-Xassembler", "-Wp,")
    return [word for flag in parse(flags) if flag.option not in wrappers for word in flag.words]


def _unwrap(flags: Iterable[str]) -> Iterator[str]:
    for option, value, words in parse(flags):
        if option in ("-Wl,", "-Wp,", "-Wa,"):
            yield from value.split(",")
        elif option in ("-Xlinker", "-Xpreprocessor", "-Xassembler", "-Xclang"):
            yield value
        elif option in ("-Xcompiler", "--compiler-options"):
            # nvcc splits at commas, removes one level of escapes, and gives the rest to a shell.
            for part in re.findall(r"(?:\\.|[^,])+", value):
                yield from _unwrap(split_leniently(re.sub(r"\\(.)", r"\1", part)))
        elif option in ("-optf", "--options-file"):  # nvcc's spellings of @file
            yield from (f"@{name}" for name in value.split(","))
        else:
            yield from words


def split_leniently(text: str) -> list[str]:
    try:
        return split_words(text)
    except ValueError:  # compilers accept a quote that is never closed
        return text.split()


def option_values(words: Iterable[str], *options: str) -> list[str]:
    return [flag.value for flag in parse(words) if flag.option in options]


def split_macro(text: str) -> tuple[str, str | None]:
    """Split NAME or NAME=value into an item of define_macros."""
    name, equals, value = text.partition("=")
    return name, value if equals else None


def macros(words: Iterable[str]) -> dict[str, str]:
    """Return the macros that -D and -U leave defined."""
    found = {}
    for flag in parse(words):
        name, value = split_macro(flag.value)
        if flag.option in ("-D", "/D"):
            found[name.partition("(")[0]] = "1" if value is None else value
        elif flag.option == "-U":
            found.pop(name, None)
    return found


def include_dirs(words: Iterable[str]) -> list[str]:
    return option_values(words, "-I", "/I", "-iquote", "--include-path", "--include-directory")


def system_include_dirs(words: Iterable[str]) -> list[str]:
    return option_values(words, "-isystem", "-idirafter", "--system-include", "/external:I")


def library_dirs(words: Iterable[str]) -> list[str]:
    return option_values(words, "-L", "--library-path", "/LIBPATH:")


def named_files(words: Sequence[str], root: Path) -> list[Path]:
    """Return the existing files that flattened flags name, as --version-script=FILE does."""
    inputs = (flag.words[-1] for flag in parse(words) if not _NAMES_NO_INPUT.match(flag.text))
    names = (
        name
        for word in inputs
        for name in (word, word.lstrip("@").removeprefix("-T"), re.sub("^.*?[=:]", "", word))
    )
    return [root / name for name in dict.fromkeys(names) if os.path.isfile(root / name)]


def raise_standard(standard: str, flags: Sequence[str]) -> list[str]:
    """Return the flags, with each older standard replaced by this one, such as c++17."""

    def raised(found: re.Match[str]) -> str:
        too_old = _year(found[3]) < _year(standard[-2:])
        return f"{found[1]}{found[2]}++{standard[-2:]}" if too_old else found[0]

    # nvcc also takes `-std c++11`, in two words.
    return [
        _STANDARD.sub(raised, f"-std {flag}")[5:]
        if previous in ("-std", "--std")
        else _STANDARD.sub(raised, flag)
        for previous, flag in itertools.pairwise(["", *flags])
    ]


def _year(digits: str) -> int:
    return (int(_DRAFTS.get(digits, digits)) + 2) % 100  # This makes C++98 the earliest.


def links_tensorflow(word: str) -> bool:
    """Tell whether a linker's argument names one of TensorFlow's libraries."""
    name = r"tensorflow_(framework|cc)"
    return bool(
        re.fullmatch(rf"-l{name}(\.\d)?|(-l:|[^-].*/)?lib{name}[.\d]*\.(so|dylib)[.\d]*", word)
    )
