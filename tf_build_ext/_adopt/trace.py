"""Follow each linked library back through objects, archives and copies to its sources."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence

from .._config.flags import join_values, option_values
from .._config.spec import LIBRARY_NAME, SUFFIXES, language_of
from .model import Command, Compile, Library

_COMPILER = re.compile(r"(.*-)?(nvcc|[gc]\+\+|g?cc|clang(\+\+)?|ld|mpi\w+|icpc)(-?[\d.]+)?")
_SHARED = {"-shared", "--shared", "-dynamiclib", "-bundle"}
# The word after one of these is its value, and no input.
_WITH_VALUE = (
    *("-I", "-isystem", "-iquote", "-D", "-U", "-L", "-l", "-o", "-x", "-include", "-MF", "-MT"),
    *(
        "-MQ",
        "-ccbin",
        "-arch",
        "-code",
        "-gencode",
        "--generate-code",
        "-std",
        "--std",
        "-undefined",
    ),
    *("-odir", "--output-directory", "-maxrregcount", "--maxrregcount", "--default-stream"),
    *("-Xcompiler", "--compiler-options", "-Xlinker", "-Xptxas", "-Xcudafe", "--compiler-bindir"),
    *("--gpu-architecture", "--gpu-code", "-cudart", "--cudart", "-rpath", "-install_name"),
)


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
        joined = join_values(flags, *_WITH_VALUE)
        output = next(
            iter(option_values([w for w in joined if not w.startswith("-odir")], "-o")), None
        )
        is_cuda = {"-xcu", "-x=cu", "--x=cu", "-xcuda"}.intersection(joined)
        compiles, notes, libraries = list[Compile](), list[str](), list[str]()
        for path in (_path(cwd, word) for word in operands):
            if language_of(path) or path.endswith(".proto"):
                for_gpu = (
                    bool(is_cuda) or path.endswith(".cu") or (is_nvcc and path.endswith(".cu.cc"))
                )
                compiles.append(Compile(self._original(path), for_gpu, tuple(flags), cwd))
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
                    compiles.append(
                        Compile(beside[0], language_of(beside[0]) == "cuda", tuple(flags), cwd)
                    )
                outcome = f"{beside[0]} is taken for it" if len(beside) == 1 else "it is left out"
                notes.append(f"nothing builds {path}, so {outcome}")
        for path in libraries:
            _add_library(compiles, self._compiled[path])
        if {"-E", "-M", "-MM", "-ptx", "--ptx", "-cubin"}.intersection(flags):
            return
        if {"-c", "--compile", "-dc", "--device-c"}.intersection(flags) and not output:
            for compiled in compiles:
                stem = posixpath.splitext(posixpath.basename(compiled.source))[0]
                self._compiled[_path(cwd, f"{stem}.o")] = [compiled]
        elif output:
            self._link(command, _path(cwd, output), flags, compiles, notes)

    def _link(
        self,
        command: Command,
        output: str,
        flags: list[str],
        compiles: list[Compile],
        notes: list[str],
    ) -> None:
        is_object = {"-c", "--compile", "-dc", "-dlink", "--device-link", "-lib"}.intersection(
            flags
        )
        if is_object or not (_SHARED.intersection(flags) or LIBRARY_NAME.search(output)):
            self._compiled[output] = compiles
            return
        # A library of the repository's own goes into the op's, which then needs no run path.
        kept = []
        for flag in join_values(flags, *_WITH_VALUE):
            names = (
                {f"lib{flag[2:]}.so", f"lib{flag[2:]}.a", flag[3:]} if flag.startswith("-l") else ()
            )
            own = [
                held for path, held in self._compiled.items() if posixpath.basename(path) in names
            ]
            _add_library(compiles, own[-1] if own else [])
            kept += [] if own else [flag]
        self._compiled[output] = list(dict.fromkeys(compiles))
        self.libraries.append(
            Library(
                command.origin,
                [output],
                self._compiled[output],
                kept,
                notes,
                is_partial=bool(notes),
            )
        )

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


def _split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return a compiler's flags, with their values, and its operands."""
    flags, operands, rest = list[str](), list[str](), list(words)
    while rest:
        word = rest.pop(0)
        # A variable that the script expects from its caller leaves a folder's flag with no value.
        if word in ("-I", "-L", "-isystem") and re.search(
            r"^-|\.(cc|cpp|cu|o)$", "".join(rest[:1]) or "-"
        ):
            continue
        if word in _WITH_VALUE:
            flags += [word, rest.pop(0) if rest else ""]
        else:
            (flags if word.startswith(("-", "@")) else operands).append(word)
    return flags, operands


def _path(cwd: str, word: str) -> str:
    return posixpath.normpath(posixpath.join(cwd, word))
