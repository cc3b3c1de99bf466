"""Work out the libraries that a repository's Python loads, where no build file gives them."""

import glob
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .._config.flags import Flag, parse, split_leniently
from .._config.includes import read_text
from .._config.spec import LIBRARY_NAME
from .._shared._wrappers import function_name
from .complete import Index, Unit, stem
from .links import system_libraries
from .load_calls import LoadCall
from .model import Compile, Library
from .repository import Repository, closeness

INFERRED = "inferred from the sources"
_MAY_HAVE_COMMANDS = re.compile(r"(?i)(readme|install)[^/]*$|\.(md|rst|txt|py|sh)$")
# Flags that change results. One with a variable in it cannot be known.
_MATTERS = re.compile(
    r"-[DUf][\w=.+-]+|--?(use_fast_math|ftz=\w+|fmad=\w+|prec-\w+=\w+|dc|rdc=true)"
)


def infer(
    calls: Sequence[LoadCall], known: Sequence[Library], is_any_loaded: bool, index: Index
) -> list[Library]:
    """None of the `known` libraries serves these `calls`, though they may serve others."""
    units = [unit for unit in index.units if unit.ops]
    # If the Python finds none of them, the last step of the old build may have been missed.
    taken = {source for library in known for source in library.sources if is_any_loaded}
    free = [unit for unit in units if unit.path not in taken]
    wanted: dict[str, list[LoadCall]] = {}  # by output
    for call in calls or ([] if known else [LoadCall("", "*", False)]):
        if call.pattern == "*" and known:
            continue
        for output in _outputs(call, units, known, index):
            wanted.setdefault(output, []).append(call)

    def evidence(unit: Unit, output: str) -> tuple[bool, bool]:
        functions = {name for op in unit.ops for name in (op, function_name(op))}
        is_called = any(functions & call.functions for call in wanted[output])
        # A build file's library may have the name, where none of its sources has.
        built = (x.outputs[0] for x in known if unit.path in x.sources)
        return is_called, stem(output) in map(stem, (unit.path, *built))

    chosen = {output: list[Unit]() for output in wanted}
    for output, own in chosen.items():
        # Of several versions of an op, the nearest is meant.
        for unit in sorted(
            units,
            key=lambda x: (-closeness(x.path, output), not evidence(x, output)[1], len(x.path)),
        ):
            if any(evidence(unit, output)) and not any(unit.ops & other.ops for other in own):
                own.append(unit)
    _add_the_rest(chosen, free, wanted, index)
    libraries = [_library(output, own, known, index) for output, own in chosen.items() if own]
    for library in libraries:
        if not any(call.is_exact for call in wanted[library.outputs[0]]):
            library.notes.append(
                "its place is a guess, as no load_op_library has a known path to it"
            )
    return libraries


def _outputs(
    call: LoadCall, units: Sequence[Unit], known: Sequence[Library], index: Index
) -> Iterator[str]:
    """Yield where the call would find a library. A part that only a run can tell is guessed."""
    name = posixpath.basename(call.pattern)
    if not LIBRARY_NAME.search(name):
        name = re.sub(r"\.?\*$", lambda end: ".so" if "." in end[0] else "*.so", name)
    # Libraries whose names are unknown are named after those of the build files, or the sources.
    models = [library.outputs[0] for library in known]
    if not known:
        for folder in dict.fromkeys(posixpath.dirname(unit.path) for unit in units):
            paths = [unit.path for unit in units if posixpath.dirname(unit.path) == folder]
            models += paths[:1] if call.pattern == "*" else paths
    for model in models if glob.has_magic(name) else [unit.path for unit in units[:1]]:
        start, _, end = name.partition("*")
        own = posixpath.basename(model).partition(".")[0].removeprefix(start)
        own = own.removesuffix(end.partition(".")[0])
        folder = _folder(call, model, index.repository)
        path = posixpath.normpath(
            posixpath.join(folder, name.replace("*", own, 1).replace("*", ""))
        )
        if LIBRARY_NAME.search(path) and not path.startswith("../"):
            yield path


def _folder(call: LoadCall, source: str, repository: Repository) -> str:
    folder, wrapper = posixpath.dirname(call.pattern), call.place.rpartition(":")[0]
    home = posixpath.dirname(wrapper)
    if call.pattern == "*" or (call.starts_at_cwd and "chdir" in repository.python[wrapper]):
        return posixpath.dirname(source)
    if glob.has_magic(folder) or folder.startswith("/"):
        return home
    # A package is imported from the top of the repository, and a script may be run beside it.
    is_package = posixpath.join(home, "__init__.py") in repository.python
    is_at_top = not folder.startswith("..") and (repository.root / folder).is_dir()
    if not call.starts_at_cwd or (is_at_top and (folder or is_package)):
        return folder
    return posixpath.join(home, folder)


def _add_the_rest(
    chosen: dict[str, list[Unit]],
    free: Sequence[Unit],
    wanted: dict[str, list[LoadCall]],
    index: Index,
) -> None:
    """Give an op that no wrapper names to the nearest library that can be meant for it."""
    seeds = {output: [unit.path for unit in own] for output, own in chosen.items()}
    words = set(re.findall(r"\w+", "".join(index.repository.python.values())))
    for unit in free:
        if any(unit.ops & other.ops for own in chosen.values() for other in own):
            continue
        is_used = not words.isdisjoint(map(function_name, unit.ops))
        ranks = {}
        for output, paths in seeds.items():
            is_beside = posixpath.dirname(unit.path) in map(posixpath.dirname, paths)
            # A library whose wrapper calls only ops that no source has is somebody else's.
            is_open = not paths and not any(call.functions for call in wanted[output])
            if is_beside or is_open or (paths and is_used):
                near = max(closeness(unit.path, path) for path in (output, *paths))
                ranks[output] = (near, len(posixpath.commonprefix([stem(unit.path), stem(output)])))
        if ranks:
            chosen[max(ranks, key=ranks.__getitem__)].append(unit)


def _library(output: str, units: Sequence[Unit], known: Sequence[Library], index: Index) -> Library:
    paths = sorted(unit.path for unit in units)
    # A build file may have this library, and put it elsewhere by a step that was not understood.
    for library in sorted(known, key=lambda library: stem(library.outputs[0]) != stem(output)):
        if library.sources >= set(paths):
            return replace(
                library, outputs=[output], compiles=[*library.compiles], notes=[*library.notes]
            )
    library = Library(
        INFERRED, [output], [Compile(x, index.unit(x).is_cuda, (), ".") for x in paths], []
    )
    index.complete(library)
    commands = {c: list(_commands_with(c.source, index)) for c in library.compiles}
    library.compiles = [replace(c, flags=_flags(commands[c], c, index)) for c in library.compiles]
    flags = (flag for lines in commands.values() for line in lines for flag in line)
    library.link_flags = [
        flag for flag in flags if flag.option == "-l" and re.fullmatch(r"[\w+.-]+", flag.value)
    ]
    library.link_flags += parse(f"-l{name}" for name in system_libraries(library, index.repository))
    return library


def _commands_with(source: str, index: Index) -> Iterator[list[Flag]]:
    """Yield the compilers' command lines that name a source, as in a README."""
    repository, name = index.repository, re.escape(posixpath.basename(source))
    for file in sorted(
        filter(_MAY_HAVE_COMMANDS.search, repository.files), key=lambda x: -closeness(x, source)
    ):
        path = repository.root / file
        text = read_text(path) if path.is_file() and path.stat().st_size < 1 << 20 else ""
        for line in (
            re.sub(r"\\\r?\n", " ", text).splitlines() if posixpath.basename(source) in text else ()
        ):
            for command in re.findall(r"(?i)(?:nvcc|[gc]\+\+|gcc|clang|cxx)\W[^;&|`]*", line):
                if re.search(rf"(?<![\w.]){name}(?![\w.])", command):
                    yield list(parse(split_leniently(re.sub(r"""["'],?|\)\s*$""", " ", command))))


def _flags(commands: Sequence[Sequence[Flag]], compiled: Compile, index: Index) -> tuple[Flag, ...]:
    flags = [flag for line in commands[:1] for flag in line if _MATTERS.fullmatch(flag.text)]
    code = "".join(file.code for file in index.repository.read(compiled.source, []).values())
    return (*flags, *parse(["-fopenmp"] if re.search(r"\bomp_get_|pragma\s+omp", code) else []))
