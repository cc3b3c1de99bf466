"""Find the host compiler."""

import os
import re
import shutil
import sys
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
    if settings.launcher and not shutil.which(settings.launcher[0], path=settings.path):
        raise BuildError(
            f"TF_BUILD_EXT_LAUNCHER names {settings.launcher[0]}, which was not found.",
            "Install it, or unset the variable.",
        )
    return find_msvc(settings) if sys.platform == "win32" else _find_gnu(settings, prefer_clang)


def _find_gnu(settings: Settings, prefer_clang: bool) -> HostCompiler:
    cxx = (
        _resolve("CXX", settings.cxx, settings)
        if settings.cxx
        else _default(settings, prefer_clang)
    )
    # By default the C++ driver compiles C too, so that both languages use the same toolchain.
    cc = _resolve("CC", settings.cc, settings) if settings.cc else cxx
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


def _resolve(variable: str, command: tuple[str, ...], settings: Settings) -> tuple[str, ...]:
    remedy = f"Install it, or unset {variable} to use the default compiler."
    return (os.path.abspath(named_compiler(variable, command[0], settings, remedy)), *command[1:])


def named_compiler(variable: str, name: str, settings: Settings, remedy: str) -> str:
    if program := shutil.which(name, path=settings.path):
        return program
    raise BuildError(f"{variable} names the compiler {name}, which was not found.", remedy)
