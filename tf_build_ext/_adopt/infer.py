"""Work out the libraries that a repository's Python loads, where no build file gives them."""

import functools
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from .._config.flags import Flag, parse, split_leniently
from .._config.includes import read_text
from .._config.spec import LIBRARY_NAME
from .._shared._wrappers import function_name
from .complete import Index, Unit, stem
from .links import system_libraries
from .load_calls import LoadCall
from .model import Compile, Library
from .paths import UNKNOWN
from .repository import Repository, closeness

INFERRED = "inferred from the sources"
_GUESS = "its place is a guess, as no load_op_library has a known path to it"
_MAY_HAVE_COMMANDS = re.compile(r"(?i)(readme|install|makefile)[^/]*$|\.(md|rst|txt|py|sh)$")
_COMMAND = re.compile(r"(?i)(?:nvcc|[gc]\+\+|gcc|clang|cxx)[^\w\n][^;&|`\n]*")
_PYTHON_PUNCTUATION = re.compile(r"""["'],?|\)\s*$""")  # as in call(["g++", "-shared"])
# Flags that change results. One with a variable in it cannot be known.
_MATTERS = re.compile(
    r"-[DUf][\w=.+-]+|--?(use_fast_math|ftz=\w+|fmad=\w+|prec-\w+=\w+|dc|rdc=true)"
)


def infer(
    calls: Sequence[LoadCall], known: Sequence[Library], is_any_loaded: bool, index: Index
) -> list[Library]:
    """None of the `known` libraries serves these `calls`, though they may serve others."""
    units = [unit for unit in index.units if unit.ops]
    built = {source for library in known for source in library.sources}
    if not (known or calls):
        calls = [LoadCall("", UNKNOWN, starts_at_cwd=False)]
    wanted: dict[str, list[LoadCall]] = {}  # by output
    for call in calls:
        if call.is_unknown and known:  # It may mean one of those, unless it has other ops.
            others = [x for x in units if x.path not in built and _is_called(x, call.functions)]
            outputs = _outputs(call, others, [], index)
        else:
            outputs = _outputs(call, units, known, index)
        for output in outputs:
            wanted.setdefault(output, []).append(call)
    chosen = {output: _named_ops(output, wanted[output], known, index) for output in wanted}
    # If the Python finds none of them, the last step of the old build may have been missed.
    free = [unit for unit in units if not (is_any_loaded and unit.path in built)]
    _add_the_rest(chosen, free, wanted, index)
    libraries = [_library(output, own, known, index) for output, own in chosen.items() if own]
    for library in libraries:
        if not any(call.is_exact for call in wanted[library.outputs[0]]):
            library.notes.append(_GUESS)
    return libraries


def _named_ops(
    output: str, calls: Sequence[LoadCall], known: Sequence[Library], index: Index
) -> list[Unit]:
    """Return the sources whose ops the Python takes from a library, or that have its name."""
    functions = {name for call in calls for name in call.functions}

    def has_the_name(unit: Unit) -> bool:
        # A build file's library may have the name, where none of its sources has.
        built = (library.outputs[0] for library in known if unit.path in library.sources)
        return stem(output) in map(stem, (unit.path, *built))

    def distance(unit: Unit) -> tuple[int, bool, bool, int]:
        # A version that nothing builds or names is likely a leftover.
        is_built = any(unit.path in library.sources for library in known) or any(
            posixpath.basename(unit.path) in text for text in _texts(index.repository).values()
        )
        return -closeness(unit.path, output), not has_the_name(unit), not is_built, len(unit.path)

    units = (unit for unit in index.units if unit.ops)
    meant = [unit for unit in units if _is_called(unit, functions) or has_the_name(unit)]
    named: list[Unit] = []
    for unit in sorted(meant, key=distance):  # Of several versions of an op, the nearest is taken.
        if not any(unit.ops & other.ops for other in named):
            named.append(unit)
    return named


def _is_called(unit: Unit, functions: Collection[str]) -> bool:
    return any(op in functions or function_name(op) in functions for op in unit.ops)


def _outputs(
    call: LoadCall, units: Sequence[Unit], known: Sequence[Library], index: Index
) -> Iterator[str]:
    """Yield where the call would find a library. A part that only a run can tell is guessed."""
    name = posixpath.basename(call.pattern)
    if name.endswith(UNKNOWN):
        name = name.removesuffix(".*") + ".so"
    # An unknown name is that of a build file's library, or else of a source.
    if UNKNOWN not in name:
        models = [unit.path for unit in units[:1]]
    elif known:
        models = [library.outputs[0] for library in known]
    elif call.is_unknown:  # One library for each folder.
        models = list({posixpath.dirname(x.path): x.path for x in reversed(units)}.values())
    else:
        models = [unit.path for unit in units]
    for model in models:
        folder = _folder(call, model, index.repository)
        path = posixpath.normpath(posixpath.join(folder, _filled_in(name, model)))
        if LIBRARY_NAME.search(path) and not path.startswith("../"):
            yield path


def _filled_in(name: str, model: str) -> str:
    """Return libspin_op.so for lib*_op.so and spin_op.cc."""
    start, _, end = name.partition(UNKNOWN)
    middle = posixpath.basename(model).partition(".")[0]
    middle = middle.removeprefix(start).removesuffix(end.partition(".")[0])
    return name.replace(UNKNOWN, middle, 1).replace(UNKNOWN, "")


def _folder(call: LoadCall, source: str, repository: Repository) -> str:
    folder, wrapper = posixpath.dirname(call.pattern), call.place.rpartition(":")[0]
    home = posixpath.dirname(wrapper)
    if call.is_unknown or (call.starts_at_cwd and "chdir" in repository.python[wrapper]):
        return posixpath.dirname(source)
    if UNKNOWN in folder or folder.startswith("/"):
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
    linked: list[Flag] = []
    for number, compiled in enumerate(library.compiles):
        commands = list(_commands_with(compiled.source, index.repository))
        flags = _flags(compiled.source, commands[0] if commands else [], index.repository)
        library.compiles[number] = replace(compiled, flags=flags)
        linked += (flag for command in commands for flag in command if flag.option == "-l")
    library.link_flags = [flag for flag in linked if re.fullmatch(r"[\w+.-]+", flag.value)]
    library.link_flags += parse(f"-l{name}" for name in system_libraries(library, index.repository))
    return library


def _commands_with(source: str, repository: Repository) -> Iterator[list[Flag]]:
    """Yield the compilers' commands that name a source, as in a README, the nearest first."""
    name = posixpath.basename(source)
    files = [file for file, text in _texts(repository).items() if name in text]
    for file in sorted(files, key=lambda file: -closeness(file, source)):
        for command in _COMMAND.findall(_texts(repository)[file]):
            if re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", command):
                yield list(parse(split_leniently(_PYTHON_PUNCTUATION.sub(" ", command))))


@functools.lru_cache(maxsize=1)
def _texts(repository: Repository) -> dict[str, str]:
    """Return the files that may have commands, with their continued lines joined."""
    paths = {x: repository.root / x for x in filter(_MAY_HAVE_COMMANDS.search, repository.files)}
    return {
        name: re.sub(r"\\(\r\n?|\n)", " ", read_text(path))
        for name, path in paths.items()
        if path.is_file() and path.stat().st_size < 1 << 20
    }


def _flags(source: str, command: Sequence[Flag], repository: Repository) -> tuple[Flag, ...]:
    flags = [flag for flag in command if _MATTERS.fullmatch(flag.text)]
    code = "".join(file.code for file in repository.read(source, []).values())
    if re.search(r"\bomp_get_|pragma\s+omp", code):
        flags += parse(["-fopenmp"])
    return tuple(flags)
