"""Decide which of the libraries that the readers found are ops, and where each has to go."""

import glob
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._config.spec import LIBRARY_NAME
from .includes import Repository
from .load_calls import LoadCall
from .model import Library
from .options import extension_table

_REGISTERS = re.compile(
    r"\b(REGISTER_OP|REGISTER_KERNEL_BUILDER|TFOP|TF_RegisterOpDefinition)\s*\("
)


@dataclass
class Adopted:
    library: Library
    table: dict[str, Any]
    dropped: list[str]
    loaded_at: list[str]  # the calls that find it

    @property
    def output(self) -> str:
        return str(self.table["output"])


def choose(
    libraries: Sequence[Library], calls: Sequence[LoadCall], root: Path, files: Sequence[str]
) -> tuple[list[Adopted], list[str]]:
    """Return the extensions, and notes on what was left out."""
    notes, candidates = list[str](), list[Adopted]()
    repository = Repository(root, files)
    for library in libraries:
        missing = sorted(source for source in library.sources if not (root / source).is_file())
        library.compiles = [
            compiled for compiled in library.compiles if compiled.source not in missing
        ]
        library.notes += (f"{source} does not exist, and is left out" for source in missing)
        library.is_partial |= bool(missing)
        table, dropped, code = extension_table(library, repository)
        if not _REGISTERS.search(code):
            why = f"{missing[0]} does not exist" if missing else "it registers no TensorFlow op"
            notes.append(f"{library.outputs[0]} in {library.origin} is skipped, because {why}")
            continue
        output = _output(library, calls)
        loaded_at = [
            call.place for call in calls if call.is_served_by(output) and call.pattern != "*"
        ]
        candidates.append(Adopted(library, {"output": output, **table}, dropped, loaded_at))

    chosen: list[Adopted] = []
    for candidate in sorted(candidates, key=_preference):
        if not any(_is_same(candidate, other) for other in chosen):
            chosen.append(candidate)
    for call in calls:
        if call.pattern == "*":
            notes.append(f"{call.place} loads a library by a path that only a run can tell")
        elif not any(call.is_served_by(adopted.output) for adopted in chosen):
            notes.append(f"{call.place} loads {call.pattern}, which no library serves")
    return sorted(chosen, key=lambda adopted: adopted.output), list(dict.fromkeys(notes))


def _output(library: Library, calls: Sequence[LoadCall]) -> str:
    """Prefer a place where the old build put it and a wrapper looks, and then where one looks."""
    paths = [re.sub(r"\.dylib$", ".so", path) for path in reversed(library.outputs)]
    inside = [
        path for path in paths if not path.startswith(("/", "../")) and LIBRARY_NAME.search(path)
    ]
    specific = [call for call in calls if call.pattern != "*"]
    if served := [path for path in inside if any(call.is_served_by(path) for call in specific)]:
        return served[0]
    name = posixpath.basename(paths[0])
    folder = posixpath.commonpath([posixpath.dirname(source) for source in library.sources])

    def distance(call: LoadCall) -> int:
        return -len(posixpath.commonprefix([folder, call.place]))

    for call in sorted(specific, key=distance):
        wanted_folder, wanted = posixpath.split(call.pattern)
        if glob.has_magic(wanted_folder) or wanted_folder.startswith(("/", "..")):
            continue
        if call.is_exact and _stem(wanted) == _stem(name) and LIBRARY_NAME.search(wanted):
            return call.pattern
        if (
            not call.is_exact
            and call.is_served_by(posixpath.join(wanted_folder, name))
            and not calls[1:]
        ):
            return posixpath.join(wanted_folder, name)
    return inside[0] if inside else posixpath.join(folder, f"{name.partition('.')[0]}.so")


def _stem(name: str) -> str:
    return name.partition(".")[0].removeprefix("lib").strip("_")


def _preference(adopted: Adopted) -> tuple[bool, bool, bool, int]:
    """Among several ways to build one library, take a whole one for Linux with the most in it."""
    library = adopted.library
    options = {flag.option for flag in library.link_flags}
    is_for_macos = not options.isdisjoint(("-undefined", "-dynamiclib", "-bundle"))
    return not adopted.loaded_at, library.is_partial, is_for_macos, -len(library.compiles)


def _is_same(candidate: Adopted, chosen: Adopted) -> bool:
    """Two build files may describe one library, each with a place of its own for it."""
    if candidate.output == chosen.output:
        return True
    is_twin = candidate.library.origin == chosen.library.origin
    return candidate.library.sources <= chosen.library.sources and not (
        candidate.loaded_at or is_twin
    )
