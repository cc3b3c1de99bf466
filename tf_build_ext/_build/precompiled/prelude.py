"""Find the part of a source that can be precompiled without changing what the source means.

A prelude is the source's first #defines and library #includes, in their order, up to its first line
of code. It follows the project's own headers, as long as they too have only directives. After the
prelude the compiler reads the whole source as usual, so each line in it must be harmless to repeat.
"""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..._config.includes import directives, read_code
from ..._util.files import locate

OP_HEADER_LINE = "#include <tf_build_ext/op.h>"
_STANDARD = re.compile(
    r"[a-z_]+|(assert|errno|float|inttypes|limits|math|omp|std[a-z]+|string|time|unistd)\.h"
)
_GUARD = re.compile(r"\w*(_(H|HH|HPP|CUH)_*|INCLUDED\w*)")
_NOT_BUILT_IN = ("__CUDACC__", "__CUDA_ARCH__", "__HIPCC__", "_WIN32", "_MSC_VER")
_TERM = re.compile(r"(!?) *(?:defined *\( *(\w+) *\)|defined +(\w+)|(\w+))")


class _NeedsPreprocessor(Exception):
    """Going further would need a real preprocessor."""


@dataclass(frozen=True)
class Prelude:
    lines: tuple[str, ...]
    # These macros were assumed to be undefined. A library's header may define one, so each compile
    # checks them.
    undefined: tuple[str, ...]


def find_prelude(
    source: Path, macros: Mapping[str, str], own_dirs: Sequence[Path], system_dirs: Sequence[Path]
) -> Prelude | None:
    """Return None unless the source starts with TensorFlow's C++ headers or the op header."""
    walk = _Walk(dict(macros), own_dirs, system_dirs)
    with contextlib.suppress(_NeedsPreprocessor, RecursionError):
        walk.read(source)
    lines = walk.lines
    while lines and not lines[-1].startswith("#include"):
        lines.pop()
    if not any(line.startswith(("#include <tensorflow/core/", OP_HEADER_LINE)) for line in lines):
        return None
    return Prelude(tuple(lines), tuple(sorted(walk.undefined)))


@dataclass
class _Walk:
    macros: dict[str, str]
    own_dirs: Sequence[Path]
    system_dirs: Sequence[Path]
    lines: list[str] = field(default_factory=list)
    undefined: set[str] = field(default_factory=set)
    # macros that are defined, with a value that is not known
    unknown: set[str] = field(default_factory=set)
    once: set[Path] = field(default_factory=set)

    def read(self, path: Path) -> None:
        pending = directives(read_code(path))[::-1]
        branches: list[str] = []  # for each open #if: "taking", "seeking" or "done"
        while pending:
            name, rest = line = pending.pop()
            active = all(state == "taking" for state in branches)
            if active and name == "ifndef" and self._default(rest, pending):
                continue
            if name in ("if", "ifdef", "ifndef"):
                branches.append(self._branch(name, rest) if active else "done")
            elif name in ("elif", "else", "endif") and branches:
                state = branches.pop()
                if name != "endif":
                    condition = rest if name == "elif" else "1"
                    branches.append(self._branch("if", condition) if state == "seeking" else "done")
            elif active or name.startswith("el"):
                self._apply(line, path)

    def _branch(self, name: str, condition: str) -> str:
        return "taking" if _evaluate(name, condition, self._value_of) else "seeking"

    def _value_of(self, macro: str) -> str | None:
        if macro in self.unknown:
            raise _NeedsPreprocessor
        if macro not in self.macros:
            if macro.startswith("_") and not (macro in _NOT_BUILT_IN or _GUARD.fullmatch(macro)):
                raise _NeedsPreprocessor
            self.undefined.add(macro)
        return self.macros.get(macro)

    def _default(self, macro: str, pending: list[tuple[str, str]]) -> bool:
        """Take `#ifndef X`, `#define X`, `#endif` as one line."""
        if len(pending) < 2 or (pending[-1][0], pending[-2][0]) != ("define", "endif"):
            return False
        if re.split(r"\W", pending[-1][1])[0] != macro or macro in self.undefined:
            return False
        self.lines.append(f"#ifndef {macro}\n#define {pending[-1][1]}\n#endif")
        self.unknown.add(macro)
        del pending[-2:]
        return True

    def _apply(self, line: tuple[str, str], path: Path) -> None:
        name, rest = line
        if line == ("pragma", "once"):
            self.once.add(path.resolve())
        elif name == "define":
            self._define(rest)
        elif name == "include":
            self._include(rest, path)
        else:
            raise _NeedsPreprocessor

    def _define(self, rest: str) -> None:
        macro = re.split(r"\W", rest)[0]
        if macro in self.macros or macro in self.unknown:
            raise _NeedsPreprocessor
        if macro not in self.undefined:
            self.lines.append(f"#define {rest}")
        # When the source is read again, the #if that tested this macro would take another branch.
        elif not _GUARD.fullmatch(macro):
            raise _NeedsPreprocessor
        self.macros[macro] = rest[len(macro) :].strip()

    def _include(self, rest: str, includer: Path) -> None:
        if not re.fullmatch(r'"[\w./+-]+"|<[\w./+-]+>', rest):
            raise _NeedsPreprocessor
        name, beside = rest[1:-1], [includer.parent] if rest[0] == '"' else []
        if own := locate(name, [*beside, *self.own_dirs]):
            if Path(own).resolve() not in self.once:
                self.read(Path(own))
            return
        library = locate(name, self.system_dirs)
        if not (_is_guarded(Path(library)) if library else _STANDARD.fullmatch(name)):
            raise _NeedsPreprocessor
        self.lines.append(f"#include <{name}>")


def _is_guarded(path: Path) -> bool:
    """Tell whether including a header a second time does nothing."""
    lines = directives(read_code(path))
    if ("pragma", "once") in lines[:2]:
        return True
    if len(lines) < 3 or lines[0][0] != "ifndef" or lines[-1][0] != "endif":
        return False
    depth = 0
    for name, _ in lines[:-1]:
        depth += name.startswith("if") - (name == "endif")
        if depth == 0 or (depth == 1 and name.startswith("el")):
            return False
    return lines[1][0] == "define" and lines[1][1].split()[:1] == [lines[0][1]]


def _evaluate(name: str, condition: str, value_of: Callable[[str], str | None]) -> bool:
    """Evaluate an #if of macros and numbers, joined by || and &&. Undefined macros are None."""
    if name in ("ifdef", "ifndef"):
        condition = f"{'!' * (name == 'ifndef')}defined {condition}"

    def holds(term: str) -> bool:
        found = _TERM.fullmatch(term.strip())
        if found is None:
            raise _NeedsPreprocessor
        negated, word = bool(found[1]), found[4]
        if word is None:
            return (value_of(found[2] or found[3]) is not None) != negated
        value = word if word[0].isdigit() else value_of(word)
        if word in ("true", "false") or not (value is None or value.isdecimal()):
            raise _NeedsPreprocessor
        return bool(int(value or 0)) != negated

    # There is no short circuit, so any term that cannot be evaluated raises _NeedsPreprocessor.
    terms = [[holds(term) for term in either.split("&&")] for either in condition.split("||")]
    return any(map(all, terms))
