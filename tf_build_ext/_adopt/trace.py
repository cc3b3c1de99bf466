"""Follow each linked library back through objects, archives and copies to its sources."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from .._config.flags import Flag, parse
from .._config.spec import LIBRARY_NAME, SUFFIXES, language_of
from .model import Command, Compile, Library

_COMPILER = re.compile(r"(.*-)?(nvcc|[gc]\+\+|g?cc|clang(\+\+)?|ld|mpi\w+|icpc)(-?[\d.]+)?")
_SHARED = {"-shared", "-dynamiclib", "-bundle"}
_COMPILE_ONLY = {"-c", "-dc", "-dw"}
# The long options of nvcc and gcc, with their short forms. nvcc's may have a list of values.
_LONG_SWITCHES = {
    "--compile": "-c",
    "--device-c": "-dc",
    "--device-w": "-dw",
    "--device-link": "-dlink",
    "--lib": "-lib",
    "--ptx": "-ptx",
    "--shared": "-shared",
}
_LONG_OPTIONS = {
    "--output-file": "-o",
    "--output": "-o",
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--include-path": "-I",
    "--system-include": "-isystem",
    "--pre-include": "-include",
    "--library": "-l",
    "--library-path": "-L",
    "--optimize": "-O",
    "--x": "-x",
}


class Tracer:
    def __init__(self, files: Collection[str], earlier: "Tracer | None" = None) -> None:
        self._files = files
        known = earlier._compiled.items() if earlier else ()
        # This has what each object, archive or library holds.
        self._compiled: dict[str, list[Compile]] = {
            path: held for path, held in known if path.endswith(".o")
        }
        self._members: dict[str, dict[str, list[Compile]]] = {}  # of each archive
        self._copied_from: dict[str, str] = {}
        self.libraries: list[Library] = []

    def add(self, command: Command) -> None:
        program, *words = command.words
        name = posixpath.basename(program)
        paths = [_path(command.cwd, word) for word in words if not word.startswith("-")]
        if _COMPILER.fullmatch(name):
            self._compile_or_link(command, is_nvcc="nvcc" in name)
        elif re.fullmatch(r"(.*-)?ar", name):
            for archive in [path for path in paths if path.endswith(".a")][:1]:
                members = self._members.setdefault(archive, {})
                members |= {path: self._compiled.get(path, []) for path in paths if path != archive}
                self._compiled[archive] = [c for member in members.values() for c in member]
        elif name in ("cp", "mv", "ln", "install") and len(paths) > 1:
            self._copy(paths[:-1], paths[-1], command if name == "ln" else None)

    def _copy(self, sources: Sequence[str], destination: str, link: Command | None) -> None:
        is_file = language_of(destination) or re.search(r"\.(so[.\d]*|dylib|o|a)$", destination)
        for source in sources:
            copy = destination if is_file else _path(destination, posixpath.basename(source))
            if link and source not in self._files and source not in self._compiled:
                # A symbolic link's text starts at its own folder.
                source = _path(posixpath.dirname(copy), posixpath.relpath(source, link.cwd))
            self._copied_from[copy] = source
            if source in self._compiled:
                self._compiled[copy] = self._compiled[source]
            for library in self.libraries:
                if source in library.outputs and not copy.startswith(("/", "..")):
                    library.outputs.append(copy)

    def _compile_or_link(self, command: Command, is_nvcc: bool) -> None:
        cwd, (flags, operands) = command.cwd, _split(command.words[1:])
        values = {flag.option: flag.value for flag in flags}
        is_cuda = values.get("-x") in ("cu", "cuda")
        compiles, notes, libraries = list[Compile](), list[str](), list[str]()
        for path in (_path(cwd, word) for word in operands):
            if language_of(path) or path.endswith(".pyx"):
                for_gpu = is_cuda or path.endswith((".cu", ".cu.cc") if is_nvcc else ".cu")
                compiles.append(Compile(self._original(path), for_gpu, flags, cwd))
            elif path in self._compiled and (path.endswith(".a") or LIBRARY_NAME.search(path)):
                libraries.append(path)
            elif path in self._compiled:
                compiles += self._compiled[path]
            elif path.endswith((".o", ".a")) and not path.startswith("/"):
                # The object may be committed, and the line that compiles it commented out.
                beside = [
                    name
                    for suffix in ("", *SUFFIXES)
                    if (name := path[:-2] + suffix) in self._files and language_of(name)
                ]
                if len(beside) == 1:
                    for_gpu = language_of(beside[0]) == "cuda"
                    compiles.append(Compile(beside[0], for_gpu, flags, cwd))
                if not beside and path.endswith(".a"):  # It is looked for like any library.
                    flags += tuple(parse([f"-l:{posixpath.basename(path)}"]))
                    continue
                outcome = f"{beside[0]} is taken for it" if len(beside) == 1 else "it is left out"
                notes.append(f"nothing builds {path}, so {outcome}")
        for path in libraries:
            _add_library(compiles, self._compiled[path])
        if values.keys() & {"-E", "-M", "-MM", "-ptx", "-cubin"}:
            return
        if not values.get("-o"):
            for compiled in compiles if values.keys() & _COMPILE_ONLY else ():
                stem = posixpath.splitext(posixpath.basename(compiled.source))[0]
                self._compiled[_path(cwd, f"{stem}.o")] = [compiled]
            return
        output = _path(cwd, values["-o"])
        is_library = values.keys() & _SHARED or LIBRARY_NAME.search(output)
        if is_library and not values.keys() & {*_COMPILE_ONLY, "-dlink", "-lib"}:
            kept = [flag for flag in flags if not self._add_own_library(flag, compiles)]
            compiles = list(dict.fromkeys(compiles))
            library = Library(command.origin, [output], compiles, kept, notes)
            library.is_partial = bool(notes)
            self.libraries.append(library)
        self._compiled[output] = compiles

    def _add_own_library(self, flag: Flag, compiles: list[Compile]) -> bool:
        """A library of the repository's own goes into the op's, which then needs no run path."""
        names = (f"lib{flag.value}.so", f"lib{flag.value}.a", flag.value[1:])
        for path in reversed(self._compiled) if flag.option == "-l" else ():
            if posixpath.basename(path) in names:
                _add_library(compiles, self._compiled[path])
                return True
        return False

    def _original(self, source: str) -> str:
        """Return the repository's file that a generated or copied source is made from."""
        if found := re.fullmatch(r"(.*?)([^/]*)\.pb\.cc", source):
            named = [
                name for name in self._files if posixpath.basename(name) == f"{found[2]}.proto"
            ]
            return min(named, key=lambda name: not name.startswith(found[1]), default=source)
        if source.startswith("/"):  # It is where the author had the repository.
            return max(
                (name for name in self._files if source.endswith(f"/{name}")),
                key=len,
                default=source,
            )
        return source if source in self._files else self._copied_from.get(source, source)


def trace(commands: Iterable[Command], files: Collection[str]) -> list[Library]:
    """A script may link the objects that another has compiled, so those are traced first."""
    listed = list(commands)
    first = Tracer(files)
    for command in listed:
        first.add(command)
    second = Tracer(files, first)
    for command in listed:
        second.add(command)
    return second.libraries


def _add_library(compiles: list[Compile], held: Sequence[Compile]) -> None:
    """A linker takes nothing from a library that it has already, however that was compiled."""
    known = {(compiled.source, compiled.is_cuda) for compiled in compiles}
    compiles += (compiled for compiled in held if (compiled.source, compiled.is_cuda) not in known)


def _short_forms(words: Sequence[str]) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        option, _, value = word.partition("=")
        if short := _LONG_OPTIONS.get(option):
            value = value or next(rest, "")
            yield from (short + item for item in ([value] if short == "-o" else value.split(",")))
        else:
            yield _LONG_SWITCHES.get(word, word)


def _split(words: Sequence[str]) -> tuple[tuple[Flag, ...], list[str]]:
    """Return a compiler's flags and its operands."""
    flags, operands = list[Flag](), list[str]()
    for flag in parse(_short_forms(words)):
        # A variable that the script expects from its caller leaves a folder's flag with no value.
        if flag.option in ("-I", "-L", "-isystem") and re.search(
            r"^$|\.(cc|cpp|cu|o)$", flag.value
        ):
            operands += flag.words[1:]
        elif flag.option.startswith(("-", "@")):
            flags.append(flag)
        else:
            operands += flag.words
    return tuple(flags), operands


def _path(cwd: str, word: str) -> str:
    return posixpath.normpath(posixpath.join(cwd, word))
