"""Find the host compiler."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from .._config.settings import Settings
from .._model import HostCompiler
from .._shared._file_state import state_of
from .._util.errors import BuildError
from .._util.files import digest
from .._util.process import checked
from .msvc import find_msvc

_REMEDY = (
    "Install Apple's compilers (xcode-select --install), or set CXX to a clang++."
    if sys.platform == "darwin"
    else "Install g++ (on Debian and Ubuntu: apt install g++), or set CXX to a g++ or clang++."
)
_VERSION_MACROS = {
    # clang defines GCC's macros too, so it comes first.
    "clang": ("__clang_major__", "__clang_minor__", "__clang_patchlevel__"),
    "gcc": ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"),
}


def find_host_compiler(settings: Settings, prefer_clang: bool = False) -> HostCompiler:
    if settings.launcher:
        named_program("TF_BUILD_EXT_LAUNCHER", settings.launcher[0], settings)
    return find_msvc(settings) if sys.platform == "win32" else _find_gnu(settings, prefer_clang)


def _find_gnu(settings: Settings, prefer_clang: bool) -> HostCompiler:
    cxx = _named_command("CXX", settings.cxx, settings) or _default(settings, prefer_clang)
    # By default the C++ driver compiles C too, so that both languages use the same toolchain.
    cc = _named_command("CC", settings.cc, settings) or cxx
    predefined = checked(
        [*cxx, "-v", "-dM", "-E", "-x", "c++", os.devnull],
        {**settings.environ, "LC_ALL": "C"},
        _REMEDY,
    )
    macros = dict(re.findall(r"^#define (\w+) (.*)$", predefined, re.MULTILINE))
    for family, names in _VERSION_MACROS.items():
        if names[0] in macros:
            programs = [shutil.which(word, path=settings.path) for word in (*cxx, *cc, "as", "ld")]
            return HostCompiler(
                cxx=cxx,
                cc=cc,
                family=family,
                version=tuple(int(macros[name]) for name in names),
                fingerprint=digest(
                    sorted(macros.items()),
                    [state_of(program).signature for program in programs if program],
                    settings.implicit,
                ),
                include_dirs=_search_path(predefined),
            )
    raise BuildError(f"{cxx[0]} is neither GCC nor Clang.", _REMEDY)


def _search_path(verbose_output: str) -> tuple[Path, ...]:
    """Return where the compiler looks for headers, including folders that do not exist yet."""
    listed = verbose_output.partition("search starts here:")[2].partition("End of search list")[0]
    folders = re.findall(r"^ (.+?)(?: \(framework directory\))?$", listed, re.MULTILINE)
    folders += re.findall(r'ignoring nonexistent directory "(.*)"', verbose_output)
    return tuple(map(Path, folders))


def _default(settings: Settings, prefer_clang: bool) -> tuple[str, ...]:
    # On macOS a real g++ would bring another C++ library than TensorFlow's.
    clang_first = prefer_clang or sys.platform == "darwin"
    for name in ("clang++", "c++", "g++") if clang_first else ("g++", "clang++", "c++"):
        if program := shutil.which(name, path=settings.path):
            return (program,)
    raise BuildError("No C++ compiler was found: PATH has no g++, clang++ or c++.", _REMEDY)


def _named_command(
    variable: str, words: Sequence[str] | None, settings: Settings
) -> tuple[str, ...]:
    return (named_program(variable, words[0], settings), *words[1:]) if words else ()


def named_program(variable: str, name: str, settings: Settings) -> str:
    if program := shutil.which(name, path=settings.path):
        return os.path.abspath(program)
    raise BuildError(
        f"{variable} names {name}, which was not found.", f"Install it, or unset {variable}."
    )
