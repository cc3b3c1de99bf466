"""Write inputs.json, from which the import of a build in place learns whether it is stale."""

import collections
import functools
import json
import os
import time
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .._build.session import Session
from .._config.settings import IMPLICIT
from .._config.spec import SUFFIXES
from .._model import BuiltLibrary
from .._shared._changes import relative
from .._shared._file_state import FileState, state_of
from .._toolchain.installers import is_temporary
from .._util.files import MARKER, digest
from . import declaration
from .project import Project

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

    script: str = "setup.py"
    options: Sequence[str] = ()  # those of build_ext
    variables: Mapping[str, str] | None = None  # in a rebuild, those of the build that it repeats
    declared_ns: int = field(default_factory=time.time_ns)  # when the extensions were known


def render_inputs(
    libraries: Sequence[BuiltLibrary],
    folder: Path,
    project: Project,
    invocation: Invocation,
    session: Session,
) -> bytes:
    """`folder` gets the record."""
    settings, target = session.settings, libraries[0].target
    root = str(settings.root)
    declaring, variables = declaration.inputs(Path(invocation.script), invocation.declared_ns)
    if target.spec.output:  # A checkout may bring back an earlier library.
        declaring.append(state_of(settings.root / target.spec.output).with_checksum())
    read = (state for lib in libraries for state in _own_inputs(lib, session.caches, settings.root))
    # An installer deletes its build environment, and another machine may lack the system's files.
    system = _prefixes([*target.host.include_dirs, *_SYSTEM_FOLDERS], settings.root)
    files: dict[str, object] = {}
    system_files: dict[str, object] = {}
    absent = collections.defaultdict(set)
    for state in (*read, *declaring):
        name = relative(state.path, root)
        if not state.kind:
            absent[os.path.dirname(name)].add(os.path.basename(name))
        elif state.is_file:
            is_system = name.startswith(system) or is_temporary(Path(name))
            (system_files if is_system else files).setdefault(name, state[1:])
    globs = declaration.globs(source.path for spec in project.specs for source in spec.sources)
    # Where an absolute path would lead in a copy of the project, only running setup.py can tell.
    declared = repr(target.spec)
    is_tied = repr(root)[1:-1] in declared or any(map(os.path.isabs, (*files, *globs)))
    results = [(state_of(lib.path).with_checksum().checksum, lib.dependencies) for lib in libraries]
    record = {
        "marker": MARKER,
        "built_ns": time.time_ns(),
        "result": digest(results),
        "label": target.spec.output or target.spec.name,
        "is_output": bool(target.spec.output),
        "root": os.path.relpath(root, folder.resolve()),
        "tied_to": os.path.realpath(root) if is_tied else None,
        "script": invocation.script,
        "options": invocation.options,
        "config": {k: text for k, text in settings.config.items() if k != "keep-going"},
        "rebuild": settings.rebuild,
        "debug": settings.debug,
        "cuda": settings.cuda,
        **_variables(variables, declared, invocation.variables),
        "sanitizer": session.sanitizer_prefix,
        "tensorflow_has_cuda": any(lib.target.tensorflow.cuda_version for lib in libraries),
        "is_complete": all(library.inputs is not None for library in libraries),
        "files": files,
        "system_files": system_files,
        "absent": {parent: sorted(names) for parent, names in absent.items()},
        "suffixes": list(SUFFIXES),
        "globs": globs,
    }
    return json.dumps(record).encode()


def _variables(named: set[str], declared: str, repeated: object) -> dict[str, object]:
    """setup.py may read a password, so a long value is kept only if the commands show it anyway."""
    environ = {name: text for name, text in declaration.ENVIRON.items() if text}
    private = {
        name: zlib.crc32(os.fsencode(text))
        for name in named - {*_CHANGE_THE_LIBRARY, *_CHANGE_ITS_SPEED}
        if len(text := environ.get(name, "")) > _LONGEST_SWITCH and text not in declared
    }
    names = sorted({*_CHANGE_THE_LIBRARY, *named} - private.keys())
    given = {name: environ[name] for name in (*names, *_CHANGE_ITS_SPEED) if name in environ}
    return {
        "variables": given if repeated is None else repeated,
        "watched_variables": {name: given.get(name) for name in names},
        "private_variables": private,
    }


def _own_inputs(library: BuiltLibrary, caches: Iterable[Path], root: Path) -> list[FileState]:
    """Leave out TensorFlow's, CUDA's and the cache's files, which would make each import slow."""
    target = library.target
    in_cache = _prefixes(caches, root)
    folders = [*target.tensorflow.include_dirs, target.tensorflow.framework.parent]
    if target.cuda:
        folders += [*target.cuda.toolkit.include_dirs, *target.cuda.toolkit.library_dirs]
    ignored = (*in_cache, *_prefixes(folders, root))
    kept = []
    for state in library.inputs or ():
        path = state.path
        if path.startswith(in_cache):  # nvcc reaches some project files through links there
            path = os.path.realpath(path) if state.kind else _with_real_folder(path)
        if not path.startswith(ignored):
            kept.append(state._replace(path=path))
    return kept


def _prefixes(folders: Iterable[Path], root: Path) -> tuple[str, ...]:
    spellings = {path for folder in folders for path in (folder, folder.resolve())}
    outside = [path for path in spellings if not root.is_relative_to(path)]
    return tuple(
        prefix for path in outside for prefix in (f"{path}{os.sep}", f"{path.as_posix()}/")
    )


_real_folder = functools.lru_cache(maxsize=256)(os.path.realpath)


def _with_real_folder(path: str) -> str:
    return os.path.join(_real_folder(os.path.dirname(path)), os.path.basename(path))
