"""Find the files that a finished step read, and the places where it looked for one.

A compiler lists the headers that it read. It does not say where it searched first, yet a file
that appears there would be read instead. So those places are worked out from its search path.
"""

import functools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .._config import flags
from .._config.includes import HEADER_NAME, INCLUDE, read_text
from .._model import LinkStep
from .._util.files import read_or_empty
from .._util.step import Dependencies, Step

# Precompiled headers in a depfile are ignored, because they never change the object.
_PRECOMPILED = re.compile(r"/headers/[0-9a-f]{16}/[^/]*$")
_HAS_INCLUDE = re.compile(r"__has_(?:include_next|include|embed)[ \t]*\(" + HEADER_NAME)
_INCBIN = re.compile(r'\.incbin[ \t]+\\?"([^"\\\r\n\0]+)')
_ANY_HEADER_NAME = re.compile(r'["<]([\w./+-]+)[">]')
_LIBRARY = re.compile(r"(lib.+)\.(?:a|so|dylib|tbd)")


class Scanner:
    """Scans the steps of one batch, which mostly read the same headers."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._is_folder = functools.cache(os.path.isdir)
        self._scan_header = functools.cache(self._scan_header_uncached)

    def scan(self, step: Step) -> Dependencies:
        words = flags.flatten(step.command, self._root)
        named = flags.named_files(words, self._root)
        found = Dependencies(set(map(str, [step.output, *step.inputs, *named])))
        text = os.fsdecode(read_or_empty(step.depfile)) if step.depfile else ""
        if isinstance(step, LinkStep):
            self._scan_link(step, words, text, found)
        elif step.depfile:
            found.read.add(str(step.depfile))  # if it is missing, the step will run again
            self._scan_compile(step, words, text, found)
        return found

    def _scan_compile(
        self, step: Step, words: Sequence[str], depfile: str, found: Dependencies
    ) -> None:
        system = self._folders([*flags.system_include_dirs(words), *step.search_path])
        folders = (*self._folders(flags.include_dirs(words)), *system)
        names = (name for name in parse_depfile(depfile) if not _PRECOMPILED.search(name))
        headers = {os.path.join(self._root, name) for name in names}
        headers.update(map(str, step.inputs[:1]))  # MSVC leaves the source out
        with_macro_includes = []
        for header in headers:
            read, searched, has_macro_include = self._scan_header(header, folders, system)
            found.read |= read
            found.searched |= searched
            if has_macro_include:
                with_macro_includes.append(os.path.dirname(header))
        for name in flags.option_values(words, "-include", "-imacros", "/FI"):
            found.searched.update(self._candidate_paths(name, [str(self._root), *folders]))
        if with_macro_includes:
            # A macro supplies a header's name, so any name in the project's own text may be it.
            texts = [read_text(header) for header in headers if not header.startswith(system)]
            for name in set(_ANY_HEADER_NAME.findall("\n".join([*texts, *words]))):
                self._add_lookup(name, [*with_macro_includes, *folders], found)

    def _scan_header_uncached(
        self, header: str, folders: tuple[str, ...], system: tuple[str, ...]
    ) -> tuple[set[str], set[str], bool]:
        # If a header was deleted during the build, the step will not be recorded.
        found, text = Dependencies({header}), read_text(header)
        beside = (os.path.dirname(header), *folders)
        for folder in folders:
            if header.startswith(folder):
                found.searched.update(self._candidate_paths(header.removeprefix(folder), folders))
        # Comments stay in: a path too many is harmless, and there are thousands of headers.
        tested, included = _HAS_INCLUDE.findall(text), INCLUDE.findall(text)
        for name in (name for _, name in tested if name):
            self._add_lookup(name, beside, found)
        if header.startswith(system):
            # A quoted name is first looked for beside the header. The include path is done above.
            for name in (name for quote, name in included if quote == '"'):
                found.searched.update(self._candidate_paths(name, beside[:1]))
            return found.read, found.searched, False
        for name in (name for _, name in included if name):
            found.searched.update(self._candidate_paths(name, beside))
        for name in _INCBIN.findall(text):
            self._add_lookup(name, [str(self._root), *folders], found)
        return found.read, found.searched, not all(name for _, name in (*tested, *included))

    def _scan_link(
        self, step: Step, words: Sequence[str], depfile: str, found: Dependencies
    ) -> None:
        found.read.update(parse_link_depfile(depfile, self._root))
        libraries = [path for path in found.read if _LIBRARY.fullmatch(os.path.basename(path))]
        given = self._folders([*flags.library_dirs(words), *step.search_path])
        for name in flags.option_values(words, "-l"):
            for file in [name[1:]] if name.startswith(":") else _library_files(f"lib{name}"):
                self._add_lookup(file, given, found)
        for name in (word for word in words if word.endswith(".lib")):
            self._add_lookup(name, [str(self._root), *given], found)
        folders = {*given, *map(os.path.dirname, libraries), "/usr/local/lib"}
        for library in libraries:
            for file in _library_files(os.path.basename(library).rpartition(".")[0]):
                found.searched.update(self._candidate_paths(file, folders))
        for archive in [path for path in found.read if path.endswith(".a")]:
            found.read.update(filter(os.path.isfile, _thin_archive_members(archive)))

    def _add_lookup(self, name: str, folders: Iterable[str], found: Dependencies) -> None:
        """Add each candidate path: as read if it exists, and otherwise as searched."""
        for path in self._candidate_paths(name, folders):
            (found.read if os.path.isfile(path) else found.searched).add(path)

    def _candidate_paths(self, name: str, folders: Iterable[str]) -> Iterator[str]:
        """Yield the name's path in each folder. It stops at the first missing folder."""
        if os.path.isabs(name):
            yield name
            return
        *parents, last = name.split("/")
        for path in folders:
            path = path.rstrip("/")
            for parent in parents:
                path = f"{path}/{parent}"
                if not self._is_folder(path):
                    break
            else:
                path = f"{path}/{last}"
            yield path

    def _folders(self, names: Iterable[str | Path]) -> tuple[str, ...]:
        """Return each folder with a final slash, also as resolved: g++ may report it either way."""
        paths = [self._root / name for name in names]
        spellings = (spelling for path in paths for spelling in (path, path.resolve()))
        return tuple(dict.fromkeys(f"{spelling.as_posix()}/" for spelling in spellings))


def _library_files(library: str) -> list[str]:
    return [library + suffix for suffix in (".so", ".a", ".dylib")]


def _thin_archive_members(archive: str) -> list[str]:
    """GNU ld reads these, and leaves them out of its dependency file."""
    with open(archive, "rb") as file:
        names = re.findall(rb"(.+)/\n", file.read()) if file.read(8) == b"!<thin>\n" else []
    return [os.path.join(os.path.dirname(archive), os.fsdecode(name)) for name in names]


def parse_depfile(text: str) -> list[str]:
    """Return the prerequisites of the first rule in a Makefile."""
    return _unescape(text.partition(": ")[2].replace("\\\n", " ").partition("\n")[0])


def parse_link_depfile(text: str, root: Path) -> list[str]:
    """Each linker writes a rule with no prerequisites for each file. Only some escape the name."""
    targets = re.findall(r"^(\S.*):$", text, re.MULTILINE)
    paths = (
        os.path.join(root, name) for target in targets for name in (target, *_unescape(target))
    )
    return list(filter(os.path.isfile, dict.fromkeys(paths)))


def _unescape(text: str) -> list[str]:
    text = text.replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$")
    return [word.replace("\0", " ") for word in re.findall(r"[^ \t\r\n]+", text)]


def render_depfile(paths: Iterable[str]) -> str:
    words = (path.replace("\\", "/").replace(" ", "\\ ").replace("$", "$$") for path in paths)
    return f"object: {' '.join(words)}\n"
