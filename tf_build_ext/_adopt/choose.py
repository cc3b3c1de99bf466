"""Decide which libraries are ops, what each still lacks, and where it has to go."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .._config.spec import LIBRARY_NAME
from .complete import Index
from .infer import INFERRED, infer
from .links import prebuilt_keys, resolve_links
from .load_calls import LoadCall
from .model import Library, Reading
from .options import extension_table
from .ordinary import ordinary_table
from .repository import Repository
from .symbols import REGISTERS


@dataclass
class Adopted:
    library: Library
    table: dict[str, Any]
    dropped: list[str]
    files: set[str]  # its sources and headers
    loaded_at: list[str]  # the calls that find it
    ops: set[str]

    @property
    def output(self) -> str:
        return str(self.table["output"])


class Choice:
    def __init__(
        self,
        libraries: Iterable[Library],
        reading: Reading,
        calls: Sequence[LoadCall],
        repository: Repository,
    ) -> None:
        self.notes: list[str] = []  # on what was left out
        self.ordinary: dict[str, tuple[dict[str, Any], Library]] = {}  # Python's own, by output
        self._reading, self._calls, self._index = reading, calls, Index(repository)
        self._helpers: list[Library] = []  # with no op
        with_ops = list(filter(self._has_ops, libraries))  # This fills `_helpers`, for `_adopt`.
        chosen: list[Adopted] = []
        for candidate in sorted(self._with_inferred(list(map(self._adopt, with_ops))), key=_rank):
            if not any(_is_same(candidate, other) for other in chosen):
                chosen.append(candidate)
        self.extensions = sorted(chosen, key=lambda adopted: adopted.output)
        self.notes += (note for call in calls if (note := _note_on(call, chosen)))

    def _with_inferred(self, read: list[Adopted]) -> list[Adopted]:
        """Add a library for each call that the build files' libraries do not serve."""
        known = [adopted.library for adopted in sorted(read, key=_rank)]
        unserved = [call for call in self._calls if call.is_unknown or not _is_served(call, read)]
        inferred = infer(unserved, known, any(x.loaded_at for x in read), self._index)
        # One of those may be a build file's library at a new place, and nothing needs the old one.
        moved = [(library.origin, library.compiles) for library in inferred]
        kept = [
            x for x in read if x.loaded_at or (x.library.origin, x.library.compiles) not in moved
        ]
        return [*kept, *map(self._adopt, inferred)]

    def _has_ops(self, library: Library) -> bool:
        """If it has none, it becomes an ordinary extension or a note."""
        repository = self._index.repository
        missing = sorted(source for source in library.sources if not repository.has(source))
        library.compiles = [c for c in library.compiles if c.source not in missing]
        library.notes += (f"{source} does not exist, and is left out" for source in missing)
        library.is_partial |= bool(missing) or library.origin in self._reading.unfinished
        files = (x for source in library.sources for x in repository.read(source, []).values())
        if any(REGISTERS.search(file.code) for file in files):
            return True
        self._helpers.append(library)
        if table := not missing and ordinary_table(library, repository):
            self.ordinary[library.outputs[-1]] = table, library
        elif missing or not library.sources.isdisjoint(repository.files):
            why = f"{missing[0]} does not exist" if missing else "it registers no TensorFlow op"
            self.notes.append(f"{library.outputs[0]} in {library.origin} is skipped, because {why}")
        return False

    def _adopt(self, library: Library) -> Adopted:
        repository = self._index.repository
        for helper in self._helpers:
            if self._index.relies_on(library, helper):
                library.compiles += helper.compiles
                library.link_flags += helper.link_flags
        prebuilt = resolve_links(library, self._index, self._reading.packages)
        table, dropped, files = extension_table(library, repository)
        output = _output(library, self._calls)
        loaded_at = [c.place for c in self._calls if c.is_served_by(output) and not c.is_unknown]
        table = {"output": output, **table, **prebuilt_keys(prebuilt, output)}
        return Adopted(library, table, dropped, files, loaded_at, self._index.ops_of(library))


def _note_on(call: LoadCall, extensions: Sequence[Adopted]) -> str | None:
    if call.is_unknown:
        return f"{call.place} loads a library by a path that only a run can tell"
    if _is_served(call, extensions):
        return None
    name = posixpath.basename(call.pattern)
    namesakes = [x.output for x in extensions if posixpath.basename(x.output) == name]
    if len(namesakes) == 1:
        return f"{call.place} loads {call.pattern}. tf_build_ext.v1 gives it {namesakes[0]}"
    return f"{call.place} loads {call.pattern}, which no library serves"


def _is_served(call: LoadCall, extensions: Sequence[Adopted]) -> bool:
    return any(call.is_served_by(adopted.output) for adopted in extensions)


def _output(library: Library, calls: Sequence[LoadCall]) -> str:
    """Of the places where the old build put it, prefer one where a wrapper looks."""
    paths = [re.sub(r"\.dylib$", ".so", path) for path in reversed(library.outputs)]
    inside = [
        path for path in paths if not path.startswith(("/", "../")) and LIBRARY_NAME.search(path)
    ]
    specific = [call for call in calls if not call.is_unknown]
    if served := [path for path in inside if any(call.is_served_by(path) for call in specific)]:
        return served[0]
    folder = posixpath.commonpath([posixpath.dirname(source) for source in library.sources])
    name = posixpath.basename(paths[0]).partition(".")[0]
    return inside[0] if inside else posixpath.join(folder, f"{name}.so")


def _rank(adopted: Adopted) -> tuple[bool, bool, bool, int]:
    """Among several ways to build one library, take a whole one for Linux with the most in it."""
    library = adopted.library
    options = {flag.option for flag in library.link_flags}
    is_for_macos = not options.isdisjoint(("-undefined", "-dynamiclib", "-bundle"))
    return not adopted.loaded_at, library.is_partial, is_for_macos, -len(library.compiles)


def _is_same(candidate: Adopted, chosen: Adopted) -> bool:
    """Two build files may describe one library, each with a place of its own for it."""
    if candidate.output == chosen.output:
        return True
    if candidate.loaded_at:
        return False
    is_within = candidate.library.sources <= chosen.library.sources
    if candidate.library.origin == INFERRED:
        return is_within
    if candidate.library.origin == chosen.library.origin:  # It has both for a reason.
        return False
    has_same_ops = bool(chosen.loaded_at and candidate.ops and candidate.ops <= chosen.ops)
    return is_within or (has_same_ops and not candidate.library.sources > chosen.library.sources)
