"""Load linked libraries in a subprocess, as they will be installed, and list what they register."""

import dataclasses
import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from .._diagnose.loading import explain_load
from .._model import (
    BuildRequest,
    BuiltExtensions,
    BuiltLibrary,
    LibraryPlan,
    Registrations,
    Target,
    TensorFlow,
)
from .._package.run_paths import own_libraries
from .._package.stub import render_stub
from .._shared._file_state import FileState, state_of
from .._shared._nvidia_packages import library_of
from .._toolchain.installers import is_temporary
from .._toolchain.probes import Mode, Probe, ProbeResult
from .._util import log
from .._util.errors import BuildError
from .._util.files import cached_json, digest
from .._util.process import path_list
from .imports import imports_of, refuse_unsafe_imports
from .op_header import describe_ops

TIME_LIMIT = 300
_SEARCH_PATH = {"linux": "LD_LIBRARY_PATH", "darwin": "DYLD_LIBRARY_PATH", "win32": "PATH"}
_ORIGIN = re.compile(r"\$ORIGIN|\$\{ORIGIN\}|@loader_path")
_UNPACKED_SDIST = re.compile(r"[\\/](pip-(req-build|install|wheel)|build-via-sdist)-")


def load_in(probe: Probe, tensorflow: TensorFlow, *libraries: dict[str, Any]) -> ProbeResult:
    """probes/load.py lists the keys of a library."""
    request = {
        "libraries": libraries,
        "c_api": list(map(str, tensorflow.libraries)),
        "tensorflow_ops": tensorflow.op_names,
    }
    answer = probe.ask_tensorflow(request, TIME_LIMIT)
    if answer.values.get("lacks_generator"):
        again = probe.restarted("full").ask({**request, "load_op_library": True}, TIME_LIMIT)
        return answer if "done" in again.values else again
    return answer


class LoadCheck:
    """Loads each library alone, and then a project's libraries in one process."""

    def __init__(self, folder: Path, cache: Path, root: Path) -> None:
        self._folder, self._cache, self._root = folder, cache, root
        self._waiting: dict[Probe, tuple[str, Mode]] = {}  # with its TensorFlow's fingerprint

    def close(self) -> None:
        for probe in self._waiting:
            probe.kill()

    def warm_up(self, targets: Sequence[Target]) -> None:
        """Start the process that will load these libraries, so that it is ready after the link."""
        tensorflow = targets[0].tensorflow
        mode = _mode(targets, tensorflow)
        self._waiting[self._start(tensorflow, mode)] = tensorflow.fingerprint, mode

    def check(self, path: Path, plan: LibraryPlan, request: BuildRequest) -> BuiltLibrary:
        target = plan.target
        imports = imports_of(path, target)
        refuse_unsafe_imports(imports, target)
        linked_cuda = {library_of(file.name) for file in target.cuda_files}
        sonames = tuple(name for name in imports["needed"] if library_of(name) in linked_cuda)
        needed = [name for name in own_libraries(imports["needed"]) if name not in sonames]
        run_paths = ["$ORIGIN"] if target.tensorflow.system == "win32" else imports["run_paths"]
        folders = _resolved(run_paths, request.install_dir)
        inherited = _inherited_search_path(target.tensorflow)
        states = _dependency_states(needed, [*inherited, *folders])
        unchecked = cast(Registrations, {})
        library = BuiltLibrary(plan, path, sonames, unchecked, run_paths, needed, states)
        found = [self._cached({request: library}, each) for each in target.tensorflows]
        for name in needed:
            _check_found_after_build(
                target.spec.name, name, dict(zip(run_paths, folders, strict=True)), inherited
            )
        return dataclasses.replace(library, registrations=found[0])

    def check_together(self, extensions: BuiltExtensions) -> None:
        """A wrapper may load only one of two bare libraries, so those are left out."""
        by_tensorflow: dict[TensorFlow, dict[BuildRequest, BuiltLibrary]] = {}
        for request, libraries in extensions.items():
            for library in libraries if request.has_loader else ():
                for tensorflow in library.target.tensorflows:
                    by_tensorflow.setdefault(tensorflow, {}).setdefault(request, library)
        for tensorflow, together in by_tensorflow.items():
            if len(together) > 1:
                self._cached(together, tensorflow)

    def _cached(self, libraries: dict[BuildRequest, BuiltLibrary], tensorflow: TensorFlow) -> Any:
        key = digest(tensorflow.fingerprint, [_identity(*item) for item in libraries.items()])
        path = self._cache / "checks" / key / "loaded.json"
        return cached_json(path, key, lambda: self._load(libraries, tensorflow))

    def _start(self, tensorflow: TensorFlow, mode: Mode) -> Probe:
        empty = self._folder / "empty"  # There no relative path works by luck.
        empty.mkdir(exist_ok=True)
        interpreter = tensorflow.interpreter
        return Probe(interpreter.executable, interpreter.environ, "load", mode, empty)

    def _load(self, libraries: dict[BuildRequest, BuiltLibrary], tensorflow: TensorFlow) -> Any:
        """Return the registrations of a library that is loaded alone."""
        mode = _mode([library.target for library in libraries.values()], tensorflow)
        ready = (p for p, key in self._waiting.items() if key == (tensorflow.fingerprint, mode))
        probe = next(ready, None) or self._start(tensorflow, mode)
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            stage = Path(folder)
            self._waiting[probe] = "", mode  # It is taken, and `close` still has to stop it.
            staged = [_stage(*item, tensorflow, stage) for item in libraries.items()]
            for request, library in libraries.items():
                if library.dependencies:
                    _link_neighbours(request.install_dir, stage, library.run_paths)
            answer = load_in(probe, tensorflow, *staged)
        found, spec = answer.values, next(iter(libraries)).spec
        if "ops" in found:
            # A mistake on the header has a better message here than in the generated Python.
            portable = describe_ops(spec.name, found["description"], found["definitions"])
            found["portable_ops"] = portable
            found["stub"] = render_stub(found["definitions"], portable, spec.pybind11)
        if "done" not in found:
            raise explain_load(answer, list(libraries.values()), tensorflow, stage, self._root)
        return {key: found.get(key) for key in Registrations.__annotations__}


def _mode(targets: Sequence[Target], tensorflow: TensorFlow) -> Mode:
    """A library on the op header alone describes itself, so TensorFlow need not be imported."""
    describes_itself = (target.uses_op_header and not target.spec.pybind11 for target in targets)
    return "none" if tensorflow.op_names and all(describes_itself) else "light"


def _identity(request: BuildRequest, library: BuiltLibrary) -> object:
    """A library that needs no other is known by its content, so checkouts share its result."""
    name = request.spec.pybind11 and request.spec.name
    if library.needed or library.cuda_sonames:
        place = state_of(library.path), request.install_dir, library.dependencies
        return name, request.has_loader, place
    return name, request.has_loader, hashlib.sha256(library.path.read_bytes()).hexdigest()


def _resolved(run_paths: Sequence[str], origin: Path) -> list[str]:
    return [_ORIGIN.sub(lambda _: str(origin), path) for path in run_paths]


def _staged(path: Path, stage: Path) -> Path:
    return stage / path.relative_to(path.anchor)


def _stage(
    request: BuildRequest, library: BuiltLibrary, tensorflow: TensorFlow, stage: Path
) -> dict[str, Any]:
    """Copy a library to its place under `stage`, and return it as the probe takes it."""
    target, folder = library.target, _staged(request.install_dir, stage)
    folder.mkdir(parents=True, exist_ok=True)
    return {
        "name": target.spec.name,
        "path": str(shutil.copy(library.path, folder)),
        "python": "package" if request.has_loader else "bare",
        "is_pybind11": target.spec.pybind11,
        "dependencies": library.needed,
        "search_path": [*_inherited_search_path(tensorflow), *_resolved(library.run_paths, folder)],
        "cuda_libraries": library.cuda_sonames,
        "cuda_library_dirs": list(map(str, target.cuda_library_dirs)),
        # The toolkit's stub libraries replace the driver, so that the check needs no GPU.
        "driver_stubs": [str(path) for path in target.cuda_files if path.parent.name == "stubs"],
    }


def _link_neighbours(install_dir: Path, stage: Path, run_paths: Sequence[str]) -> None:
    """Make the files around a library's real place appear around its staged one."""
    if sys.platform == "win32":  # Making a symbolic link there takes a privilege.
        for library in install_dir.glob("*.dll"):
            if not _staged(library, stage).exists():
                shutil.copy(library, _staged(library, stage))
        return
    # The extra level is for the run paths of the library's dependencies.
    levels = 1 + max((path.count("..") for path in run_paths), default=0)
    for folder in (install_dir, *install_dir.parents[:levels]):
        _link_entries(folder, stage)


def _link_entries(folder: Path, stage: Path) -> None:
    for path in folder.glob("*"):
        staged = _staged(path, stage)
        if not os.path.lexists(staged):
            staged.symlink_to(path)
        elif staged.is_dir() and not staged.is_symlink():  # another extension is staged in it
            _link_entries(path, stage)


def _dependency_states(dependencies: Sequence[str], folders: Sequence[str]) -> list[FileState]:
    """Return what changes when a dependency is replaced, or one that it may need in turn."""
    direct = [Path(folder, name) for name in dependencies for folder in folders]
    found = list(filter(Path.is_file, direct))
    beside = {
        path for folder in {path.parent for path in found} for path in folder.glob("lib*.so*")
    }
    return list(map(state_of, sorted({*found, *beside})))


def _inherited_search_path(tensorflow: TensorFlow) -> list[str]:
    return path_list(tensorflow.interpreter.environ, _SEARCH_PATH[tensorflow.system])


def _is_deleted_after_build(path: str) -> bool:
    if _UNPACKED_SDIST.search(path):
        return True
    # A folder of the user's may have a name like that of an installer's build environment.
    return is_temporary(Path(path)) and (
        path.startswith(tempfile.gettempdir()) or "builds-v" in path
    )


def _check_found_after_build(
    name: str, dependency: str, run_paths: dict[str, str], search_path: Sequence[str]
) -> None:
    """Report a dependency that is found only through a folder or variable that will be gone.

    `run_paths` maps each run path to its folder, and `search_path` is LD_LIBRARY_PATH.
    """
    by_run_path = [path for path, folder in run_paths.items() if Path(folder, dependency).is_file()]
    by_variable = [folder for folder in search_path if Path(folder, dependency).is_file()]
    places = [dependency] if os.path.isabs(dependency) else [*by_run_path, *by_variable]
    # A run path such as $ORIGIN/../pyarrow leads to the same package once both are installed.
    neighbours = tuple(path.rpartition("..")[2] for path in run_paths if "/../" in path)
    if places and all(_is_deleted_after_build(p) and not p.endswith(neighbours) for p in places):
        raise BuildError(
            f"{name} finds {dependency} only in {places[0]}, which the installer deletes after "
            "the build.",
            'Ship it in the package, with runtime_library_dirs=["$ORIGIN"], or link it statically.',
        )
    if by_variable and not by_run_path and sys.platform != "win32":
        log.notice(
            f"warning: {name} finds {dependency} through {_SEARCH_PATH[sys.platform]}, so its "
            f"import needs that too. Add {by_variable[0]} to runtime_library_dirs to do without it."
        )
