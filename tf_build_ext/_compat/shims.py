"""Read the C++ that restores removed names.

A file in replacements/ stands in for the header of its path, where that is gone. A file in
additions/ extends the header of its path, in sections that each start with one of these comments:

    // member CLASS::NAME: what to write now    goes into the class, unless that has the name
    // name NAME: what to write now             goes at the end, unless the header has the name
    // macro NAME: what to write now            goes at the end, under #ifndef
    // constructor CLASS: what to write now     goes into the class
    // always                                   goes at the end

`{A B}` in a name repeats the section for each word, with the word in the place of `NAME`. An
indented comment continues the line above.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_HEADING = re.compile(
    r"^// (?:always|(member|name|macro|constructor) ([\w:]*)(?:\{(.*)\})?: (.*))\n", re.MULTILINE
)


@dataclass(frozen=True)
class Addition:
    kind: str
    name: str  # qualified
    now: str
    code: str

    @property
    def word(self) -> str:
        return self.name.rpartition("::")[2]

    @property
    def owner(self) -> str | None:
        """The class that the code goes into."""
        return self.name.partition("::")[0] if self.kind in ("member", "constructor") else None


@functools.cache
def additions() -> dict[str, list[Addition]]:
    return {header: list(_sections(text)) for header, text in _read("additions").items()}


@functools.cache
def replacements() -> dict[str, str]:
    return _read("replacements")


def _read(name: str) -> dict[str, str]:
    folder = Path(__file__).with_name(name)
    paths = sorted(folder.rglob("*.h"))
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in paths}


def _sections(text: str) -> Iterator[Addition]:
    _, *parts = _HEADING.split(text.replace("\n//   ", " "))
    for start in range(0, len(parts), 5):
        kind, prefix, words, now, code = (each or "" for each in parts[start : start + 5])
        for word in words.split() or [""]:
            filled = (each.replace("NAME", word) if word else each for each in (now, code))
            yield Addition(kind or "always", prefix + word, *filled)
