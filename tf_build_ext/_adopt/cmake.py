"""Read CMake projects, from the properties that CMake itself gives their targets."""

import collections
import os
import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._config.flags import split_leniently
from .._util.errors import BuildError
from .._util.files import read_or_empty
from .._util.process import find_program
from .copy import Copy
from .model import Command, Reading, compile_command

_Target = dict[str, list[str]]  # by property
_FLAG_VARIABLES = {
    "C": ("CMAKE_C_FLAGS", "CMAKE_C_FLAGS_RELEASE"),
    "CXX": ("CMAKE_CXX_FLAGS", "CMAKE_CXX_FLAGS_RELEASE"),
    "CUDA": ("CMAKE_CUDA_FLAGS", "CMAKE_CUDA_FLAGS_RELEASE", "ADOPT_NVCC_FLAGS"),
}
_PROVIDED_PACKAGE = re.compile(
    r"(?i)cuda|tensorflow|python|openmp|threads|protobuf|eigen|gtest|git"
)
# These stand for what the build provides, or for no library.
_PROVIDED_TARGET = re.compile(
    r"(?i)(Threads|OpenMP|Eigen3?|Python\d?|pybind11|absl|TensorFlow|GTest)::.*|.*::(boost|headers)"
)
_FLOW = re.compile(r"(?i)end\w+|else|foreach|while|function|macro")
_MAX_SKIPPED = 20


def read_cmake(copy: Copy, files: Sequence[str]) -> Reading:
    reading, seen = Reading(), set[str]()
    for name in (name for name in files if posixpath.basename(name) == "CMakeLists.txt"):
        folder = posixpath.dirname(name) or "."
        if folder in seen or not re.search(rb"(?i)add_\w+\s*\(", copy.read(name)):
            continue
        try:
            cmake = find_program("cmake", os.environ.get("PATH", ""))
        except BuildError as error:
            reading.notes.append(f"{name} was not read: {error.cause} {error.remedy}")
            break
        targets = _configure(cmake, copy, name, reading)
        seen.update(copy.relative(target["FOLDER"][0]) for target in targets.values())
        for target_name in targets:
            reading.commands += _commands(target_name, targets, copy, name)
    return reading


def _run(cmake: str, copy: Copy, name: str, reading: Reading) -> list[str]:
    """Return the lines that read.cmake writes. A command at which CMake stops is skipped."""
    folder, result_file = posixpath.dirname(name), copy.absent / "cmake.txt"
    edited: dict[str, bytes] = {}
    for _ in range(_MAX_SKIPPED):
        copy.reset()
        for file, text in edited.items():
            (copy.root / file).write_bytes(text)
        path = copy.root / name
        path.rename(path.with_suffix(".original"))
        shutil.copy(Path(__file__).with_name("read.cmake"), path)
        build = path.with_name("build")
        if build.is_symlink():  # CMake could not write where that leads.
            build.unlink()
        # CMake fails once it has written the properties, because no language is enabled.
        command = [cmake, "-S", ".", "-B", str(build), f"-DADOPT_RESULT={result_file}", "-Wno-dev"]
        result, commands = copy.run(command, folder or ".", name)
        written = os.fsdecode(read_or_empty(result_file)).splitlines()
        if written[-1:] == ["end"]:
            break
        reading.unfinished.add(name)
        # The last error is the one that stopped it. Its call stack follows it.
        error = result.output.rpartition("CMake Error")[2].replace(f"{copy.root / folder}/", "")
        file, line, called = _failed_command(error, folder)
        if not called or not copy.is_copied(file):
            reading.notes.append(copy.failure(name, result))
            break
        reading.notes.append(
            f"{file}:{line} is skipped, because CMake stops there: {_cause(error)}"
        )
        edited[file] = _skipping(edited.get(file, copy.read(file)), line, called)
    reading.commands += commands
    return written


def _failed_command(error: str, folder: str) -> tuple[str, int, str]:
    """Return the file, line and name of the repository's innermost command that can be skipped."""
    for file, line, called in re.findall(r"(?m)^(?: at | +)(\S+):(\d+) \((\w+)\)", error):
        is_ours = file == "CMakeLists.txt" or file.startswith("/")  # read.cmake, or CMake's modules
        if not (is_ours or _FLOW.fullmatch(called)):
            path = posixpath.join(folder, file.replace(".original", ".txt"))
            return posixpath.normpath(path), int(line), called
    return "", 0, ""


def _cause(error: str) -> str:
    """Return the first sentence of CMake's message."""
    message = error.partition(":\n")[2].partition("Call Stack")[0]
    return " ".join(message.split()).partition(". ")[0].rstrip(".")


def _skipping(text: bytes, line: int, called: str) -> bytes:
    """Give a command's arguments to one that does nothing. A condition becomes false."""
    skip = f"{called}(FALSE)\nadopt_skip" if called.lower().endswith("if") else "adopt_skip"
    lines = text.split(b"\n")
    lines[line - 1] = lines[line - 1].replace(called.encode(), skip.encode(), 1)
    return b"\n".join(lines)


def _configure(cmake: str, copy: Copy, name: str, reading: Reading) -> dict[str, _Target]:
    targets: dict[str, _Target] = {}
    installs = []
    for key, *values in (line.split(";") for line in _run(cmake, copy, name, reading)):
        if key == "install":
            installs.append(values)
        elif key == "package":
            if not _PROVIDED_PACKAGE.match(values[0]):
                reading.notes.append(
                    f"{name} looks for the package {values[0]}, whose flags are left out"
                )
        elif key == "library":
            reading.packages.add(_flag(values[0])[2:])
        elif key == "target":
            target: _Target = collections.defaultdict(list, FOLDER=values[1:])
            targets[values[0]] = target
        elif key != "end":
            target[key] += values or ([""] if key == "PREFIX" else [])
    for _, *words in installs:
        for installed in targets.keys() & words if "DESTINATION" in words[:-1] else ():
            targets[installed]["INSTALLED"] = [words[words.index("DESTINATION") + 1]]
    for target in targets.values():
        reading.packages.update(_flag(x)[2:] for x in target["LINK_LIBRARIES"] if "::" in x)
    return targets


def _commands(name: str, targets: dict[str, _Target], copy: Copy, origin: str) -> Iterator[Command]:
    """Describe a target as the commands that would build it."""
    target = targets[name]
    if not target["TYPE"][0].endswith("_LIBRARY") or target["TYPE"] == ["INTERFACE_LIBRARY"]:
        return
    cwd, objects = copy.relative(target["FOLDER"][0]), []
    linked = list(_linked(name, targets, {name}))
    visible = list(_linked(name, targets, {name}, to_compile=True))
    used = [targets[other] for other in visible if other in targets]

    def gather(key: str, source: str, language: str) -> list[str]:
        inherited = (value for other in used for value in other[f"INTERFACE_{key}"])
        lists = [target[key], list(inherited)]
        # A source's own folders are searched first, and its other flags come last.
        lists.insert(0 if key == "INCLUDE_DIRECTORIES" else 2, target[f"{key} {source}"])
        return _evaluate([value for values in lists for value in values], language)

    for source in _evaluate(target["SOURCES"], "CXX"):
        if source in targets:
            objects.append(f"{copy.root}/{source}.all.o")
            continue
        if source.endswith(".o"):
            objects.append(posixpath.join(target["BINARY_DIR"][0], source))
            continue
        is_cuda = source in target["CUDA_SOURCES"] or source.endswith((".cu", ".cu.cc"))
        language = "CUDA" if is_cuda else "C" if source.endswith(".c") else "CXX"
        keys = _FLAG_VARIABLES[language]
        texts = [
            *(text for key in keys for text in target[key]),
            *gather("COMPILE_FLAGS", source, language),
            *gather("COMPILE_OPTIONS", source, language),
        ]
        flags = [word for text in texts for word in split_leniently(text.removeprefix("SHELL:"))]
        macros = gather("COMPILE_DEFINITIONS", source, language)
        flags += (f"-D{macro.removeprefix('-D')}" for macro in macros)
        flags += (f"-I{folder}" for folder in gather("INCLUDE_DIRECTORIES", source, language))
        if is_cuda and any(map(_is_true, target["CUDA_SEPARABLE_COMPILATION"])):
            flags.append("-dc")
        if any(other.startswith("OpenMP::") for other in visible):
            flags.append("-fopenmp")
        objects.append(f"{copy.root}/{name}.{len(objects)}.o")
        yield copy.command(compile_command(source, is_cuda, flags, objects[-1]), cwd, origin)
    yield copy.command(["ar", "rcs", f"{copy.root}/{name}.a", *objects], cwd, origin)
    # This stands for $<TARGET_OBJECTS>, all of which are linked, unlike an archive's members.
    yield copy.command(["ld", "-r", *objects, "-o", f"{copy.root}/{name}.all.o"], cwd, origin)
    if target["TYPE"][0].startswith(("SHARED", "MODULE")):
        inputs = [
            f"{copy.root}/{other}.a" if other in targets else _flag(other)
            for other in linked
            if other not in targets or targets[other]["SOURCES"]
        ]
        output = _output(name, target)
        yield copy.command(
            ["c++", "-shared", *objects, *filter(None, inputs), "-o", output], cwd, origin
        )
        for folder in filter(lambda folder: folder.startswith(str(copy.root)), target["INSTALLED"]):
            yield copy.command(["cp", output, f"{folder}/"], cwd, origin)


def _linked(
    name: str, targets: dict[str, _Target], seen: set[str], to_compile: bool = False
) -> Iterator[str]:
    """With `to_compile`, leave out the private dependencies of others, which pass on no flags."""
    own, passed_on = targets[name]["LINK_LIBRARIES"], targets[name]["INTERFACE_LINK_LIBRARIES"]
    names = [*own, *passed_on]
    if to_compile:
        names = own if seen == {name} else [n for n in passed_on if "$<LINK_ONLY:" not in n]
    for other in _evaluate(names, "CXX"):
        if other not in seen:
            seen.add(other)
            yield other
            yield from _linked(other, targets, seen, to_compile) if other in targets else ()


def _flag(library: str) -> str:
    """Return the linker's flag for a library that is no target of the project's."""
    if library.startswith("-"):
        return library
    if _PROVIDED_TARGET.fullmatch(library):
        return ""
    package, _, name = library.rpartition("::")
    # An imported target is mostly named after its library. CMake's modules write some in capitals.
    usual = {"Boost": f"boost_{name}", "ZLIB": "z", "GLEW": "GLEW", "OpenCL": "OpenCL"}
    name = usual.get(package, name.lower() if package == name else name)
    name = re.sub(r"^(?:.*/)?lib(.+)\.(?:so[.\d]*|a|dylib)$", r"\1", name)
    return "" if re.search("[:/]", name) else f"-l{name}"


def _output(name: str, target: _Target) -> str:
    default = Path(target["BINARY_DIR"][0])
    folder = next(iter([*target["LIBRARY_OUTPUT_DIRECTORY"], *target["LIBRARY_OUTPUT_PATH"]]), "")
    parts = [
        target["PREFIX"] or ["lib"],
        target["OUTPUT_NAME"] or [name],
        target["SUFFIX"] or [".so"],
    ]
    return str(default / re.sub(r"\$<.*>", "", folder) / "".join(part[0] for part in parts))


def _is_true(text: str) -> bool:
    return not re.fullmatch(r"(?i)|0|off|no?|false|.*notfound", text)


def _evaluate(values: Sequence[str], language: str) -> list[str]:
    """Evaluate generator expressions as for a release build with g++. An unknown one is empty."""

    def value_of(expression: re.Match[str]) -> str:
        name, _, text = expression[1].partition(":")
        words = text.upper().split(",")
        conditions = {
            "BOOL": _is_true(text),
            "NOT": text == "0",
            "AND": "0" not in words,
            "OR": "1" in words,
            "CONFIG": "RELEASE" in words,
            "PLATFORM_ID": "LINUX" in words,
            "CXX_COMPILER_ID": "GNU" in words,
            "COMPILE_LANGUAGE": language in words,
            "COMPILE_LANG_AND_ID": language in words,
        }
        if name in conditions:
            return str(int(conditions[name]))
        return text if name in ("1", "BUILD_INTERFACE", "LINK_ONLY", "TARGET_OBJECTS") else ""

    # An expression may hold a list, which has been split with the rest.
    text, count = ";".join(values), 1
    while count:
        text, count = re.subn(r"\$<([^<>]*)>", value_of, text)
    return [word for word in text.split(";") if word and not word.startswith("::@")]
