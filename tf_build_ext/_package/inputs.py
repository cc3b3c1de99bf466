"""Write inputs.json, from which the import of a build in place learns whether it is stale."""

import collections
import functools
import glob
import json
import os
import time
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._config.precedence import config_of
from .._config.settings import IMPLICIT, Settings
from .._config.spec import SUFFIXES
from .._model import BuiltLibrary, Target
from .._shared._changes import relative
from .._shared._file_state import FileState, state_of
from .._toolchain.installers import is_temporary
from .._util.files import MARKER, digest

# A rebuild gets these as the build had them, unless the importing process sets them.
_CHANGE_THE_LIBRARY = (
    *("CC", "CXX", "CUDAHOSTCXX", "PROTOC"),
    *("CPPFLAGS", "CFLAGS", "CXXFLAGS", "CUDAFLAGS", "LDFLAGS"),
    *("CUDACXX", "CUDA_HOME", "CUDA_PATH", "TF_NEED_CUDA", "TF_CUDA_COMPUTE_CAPABILITIES"),
    *("MACOSX_DEPLOYMENT_TARGET", *IMPLICIT),
)
_CHANGE_ITS_SPEED = (
    *("TF_BUILD_EXT_CACHE_DIR", "TF_BUILD_EXT_LAUNCHER", "TF_BUILD_EXT_PRECOMPILE", "MAX_JOBS"),
)
_SYSTEM_FOLDERS = tuple(map(Path, ("/usr", "/usr/lib", "/usr/lib64", "/lib", "/lib64")))
_LONGEST_SWITCH = len("release")


@dataclass(frozen=True)
class Invocation:
    """How a project was built, so that an import can do the same."""

    script: str
    options: Sequence[str]  # those of build_ext
    files: Sequence[FileState]  # pyproject.toml, setup.py and what that reads
    globs: Mapping[str, Sequence[str]]  # the sources that the declaration has seen
    environ: Mapping[str, str]  # before setup.py ran
    named_variables: Collection[str]  # those that setup.py may read
    variables: Mapping[str, str] | None = None  # in a rebuild, those of the build that it repeats


def render_inputs(
    libraries: Sequence[BuiltLibrary],
    folder: Path,
    invocation: Invocation,
    settings: Settings,
    caches: Iterable[Path],
    sanitizer: str | None,
) -> bytes:
    """`folder` gets the record. `sanitizer` has to precede `python` for a build with --sanitize."""
    root, target = str(settings.root), libraries[0].target
    read = (state for lib in libraries for state in _own_inputs(lib, caches, settings.root))
    # An installer deletes its build environment, and another machine may lack the system's files.
    system = _prefixes([*target.host.include_dirs, *_SYSTEM_FOLDERS], settings.root)
    files: dict[str, object] = {}
    system_files: dict[str, object] = {}
    absent = collections.defaultdict(set)
    for state in (*read, *invocation.files):
        name = relative(state.path, root)
        if not state.kind:
            absent[os.path.dirname(name)].add(os.path.basename(name))
        elif state.is_file:
            is_system = name.startswith(system) or is_temporary(Path(name))
            (system_files if is_system else files).setdefault(name, state[1:])
    globs = {
        relative(pattern, glob.escape(root)): found for pattern, found in invocation.globs.items()
    }
    # Where an absolute path would lead in a copy of the project, only running setup.py can tell.
    declared = repr(target.spec)
    is_tied = repr(root)[1:-1] in declared or any(map(os.path.isabs, (*files, *globs)))
    record = {
        "marker": MARKER,
        "built_ns": time.time_ns(),
        "result": digest([(_checksum(lib.path), lib.dependencies) for lib in libraries]),
        "is_output": bool(target.spec.output),
        "root": os.path.relpath(root, folder.resolve()),
        "tied_to": os.path.realpath(root) if is_tied else None,
        "script": invocation.script,
        "options": invocation.options,
        "config": {k: text for k, text in config_of(settings.environ).items() if k != "keep-going"},
        "rebuild": settings.rebuild,
        "debug": settings.debug,
        "cuda": settings.cuda,
        **_variables(invocation, declared),
        "sanitizer": sanitizer,
        "tensorflow_has_cuda": any(lib.target.tensorflow.cuda_version for lib in libraries),
        "is_complete": all(library.inputs is not None for library in libraries),
        "files": files,
        "system_files": system_files,
        "absent": {parent: sorted(names) for parent, names in absent.items()},
        "suffixes": list(SUFFIXES),
        "globs": globs,
    }
    return json.dumps(record).encode()


def _checksum(path: Path) -> int:
    return state_of(path).with_checksum().checksum


def _variables(invocation: Invocation, declared: str) -> dict[str, object]:
    """setup.py may read a password, so a long value is kept only if the commands show it anyway."""
    environ = {name: text for name, text in invocation.environ.items() if text}
    private = {
        name: zlib.crc32(os.fsencode(text))
        for name in {*invocation.named_variables} - {*_CHANGE_THE_LIBRARY, *_CHANGE_ITS_SPEED}
        if len(text := environ.get(name, "")) > _LONGEST_SWITCH and text not in declared
    }
    names = sorted({*_CHANGE_THE_LIBRARY, *invocation.named_variables} - private.keys())
    given = {name: environ[name] for name in (*names, *_CHANGE_ITS_SPEED) if name in environ}
    return {
        "variables": given if invocation.variables is None else invocation.variables,
        "watched_variables": {name: given.get(name) for name in names},
        "private_variables": private,
    }


def _own_inputs(library: BuiltLibrary, caches: Iterable[Path], root: Path) -> list[FileState]:
    """Leave out TensorFlow's, CUDA's and the cache's files, which would make each import slow."""
    target = library.target
    in_cache = _prefixes(caches, root)
    ignored = (*in_cache, *_prefixes(_toolchain_folders(target), root))
    kept = []
    for state in library.inputs or ():
        path = state.path
        if path.startswith(in_cache):  # nvcc reaches some project files through links there
            path = os.path.realpath(path) if state.kind else _with_real_folder(path)
        if not path.startswith(ignored):
            kept.append(state._replace(path=path))
    return kept


def _toolchain_folders(target: Target) -> list[Path]:
    cuda = (
        [*target.cuda.toolkit.include_dirs, *target.cuda.toolkit.library_dirs]
        if target.cuda
        else []
    )
    return [*target.tensorflow.include_dirs, target.tensorflow.framework.parent, *cuda]


def _prefixes(folders: Iterable[Path], root: Path) -> tuple[str, ...]:
    spellings = {path for folder in folders for path in (folder, folder.resolve())}
    outside = [path for path in spellings if not root.is_relative_to(path)]
    return tuple(
        prefix for path in outside for prefix in (f"{path}{os.sep}", f"{path.as_posix()}/")
    )


_real_folder = functools.lru_cache(maxsize=256)(os.path.realpath)


def _with_real_folder(path: str) -> str:
    return os.path.join(_real_folder(os.path.dirname(path)), os.path.basename(path))
