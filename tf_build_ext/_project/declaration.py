"""Watch what a project reads to declare its extensions: files, folders and variables.

The watch starts when this module is imported: before the project is read, or at setup.py's import
of TFExtension. The names in its string literals cover what it read earlier, or has a program read.
"""

import glob
import os
import re
import sys
import sysconfig
import time
from collections.abc import Iterable
from pathlib import Path
from types import FrameType
from typing import Any

from .._config import options
from .._config.spec import SUFFIXES
from .._shared._changes import matching_sources, relative
from .._shared._file_state import FileState, state_of
from .._util.files import is_generated, read_or_empty

ENVIRON = dict(os.environ)  # before setup.py changes it
_globs: dict[str, list[str]] = {}  # the sources that each pattern matched when it was first used
_STARTED_NS = time.time_ns()
_read: dict[str, FileState] = {}
_written: set[str] = set()

_STDLIB = os.path.join(sysconfig.get_path("stdlib"), "")
_TOOLS = ("importlib", "_frozen_importlib", "setuptools", "distutils", "tf_build_ext")
_NO_INPUT = re.compile(r"^/(proc|sys|dev)/|\.(md|rst)$")
# Installers and shells set these, so they differ between a build and an import.
_NO_SETTING = re.compile(r"PATH|PWD|VIRTUAL_ENV|(_|PYTHON|PIP_|UV|TF_BUILD_EXT_).*")
# The audit events that list a folder, and the pattern that each stands for.
_LISTINGS = {
    "os.listdir": "*",
    "os.scandir": "*",
    "os.walk": "**/*",
    "glob.glob/2": "{0}",
    "pathlib.Path.glob": "{1}",
    "pathlib.Path.rglob": "**/{1}",
}


def is_own(path: str | Path) -> bool:
    """A project's folder may hold an environment, or the plugin's own source."""
    parts = set(Path(relative(str(path), os.getcwd())).parts)
    is_installed = parts & {"site-packages", "dist-packages", "tf_build_ext", "sitecustomize.py"}
    return not (is_installed or str(path).startswith(_STDLIB))


def _is_called_by_project(frame: FrameType | None) -> bool:
    while frame and frame.f_globals is not vars(options):  # which expands the declared globs
        if frame.f_globals.get("__name__", "").partition(".")[0] in _TOOLS:
            return False
        if is_own(frame.f_globals.get("__file__") or _STDLIB):
            return True
        frame = frame.f_back
    return frame is not None


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" and event not in _LISTINGS:
        return
    caller = sys._getframe().f_back
    # A glob has had an event of its own, and lists each folder that it passes.
    if event == "os.scandir" and caller and caller.f_globals is vars(glob):
        return
    try:
        if not _is_called_by_project(caller):
            return
        path = os.path.abspath(os.fsdecode(arguments[2 if event == "glob.glob/2" else 0] or "."))
    except (TypeError, OSError):  # a file descriptor, or a current folder that was deleted
        return
    if event in _LISTINGS:
        _watch_glob(os.path.join(glob.escape(path), _LISTINGS[event].format(*arguments)))
    elif arguments[2] & (os.O_WRONLY | os.O_RDWR):
        _written.add(path)
    else:
        _read.setdefault(path, state_of(path))


def _watch_glob(pattern: str) -> None:
    if pattern not in _globs and is_own(pattern):
        _globs[pattern] = _sources_now(pattern)


def _sources_now(pattern: str) -> list[str]:
    return matching_sources(os.getcwd(), pattern, list(SUFFIXES))


def watch_folders_of(sources: Iterable[str]) -> None:
    for source in sources:
        _watch_glob(os.path.join(glob.escape(os.path.dirname(os.path.abspath(source))), "*"))


def globs(sources: Iterable[str]) -> dict[str, list[str]]:
    """Return each watched pattern, and those of its sources that the build knows of."""
    root, paths = os.getcwd(), list(map(os.path.abspath, sources))
    # The project's own commands may have added sources, or generated them.
    watch_folders_of(paths)
    built = {relative(path, root) for path in paths}
    return {
        relative(pattern, glob.escape(root)): sorted({*found, *built & {*_sources_now(pattern)}})
        for pattern, found in _globs.items()
    }


def inputs(script: Path, declared_ns: int) -> tuple[list[FileState], set[str]]:
    """Return the files and the variables. `declared_ns` is when setup() was called."""
    root = Path.cwd()
    imported = [vars(module).get("__file__", "") for module in list(sys.modules.values()) if module]
    main = vars(sys.modules["__main__"]).get("__file__")
    modules = [path for path in imported if str(path).endswith(".py") and path != main]
    modules = list(filter(is_own, modules))
    code = [os.fsdecode(read_or_empty(path)) for path in (script, *modules)]
    literals = {word for text in code for word in re.findall(r"""["']([\w./-]+)(?=["'])""", text)}
    # The project's own commands may have written some of those files.
    named = (state_of(root / word) for word in literals)
    files = {file.path: file for file in named if file.is_file}
    files = {path: file for path, file in files.items() if not file.was_edited_since(declared_ns)}
    files |= {path: file for path, file in _read.items() if path not in _written}
    files = {path: file for path, file in files.items() if _is_input(file)}
    # A file that was saved during the build may have been read before that, so it must not match.
    changed = {path for path, file in files.items() if state_of(path) != file}
    settings = [root / script, root / "pyproject.toml", root / "setup.cfg"]
    for paths, read_ns in ((modules, declared_ns), (settings, _STARTED_NS)):
        for file in map(state_of, map(os.path.abspath, paths)):
            files[file.path] = file
            if file.path not in _written and file.was_edited_since(read_ns):
                changed.add(file.path)
    reads_variables = any(re.search("environ|getenv", text) for text in code)
    names = (word for word in literals if word.isidentifier() and not _NO_SETTING.fullmatch(word))
    return (
        [f._replace(size=-1) if f.path in changed else f.with_checksum() for f in files.values()],
        set(names if reads_variables else ()),
    )


def _is_input(file: FileState) -> bool:
    is_temporary = file.kind and not os.path.exists(file.path)
    is_other = _NO_INPUT.search(file.path) or not is_own(file.path)
    return not (is_temporary or is_other or is_generated(Path(file.path)))


sys.addaudithook(_audit)
