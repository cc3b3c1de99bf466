"""Import a project's extensions together, as installed, before any of them is put in place.

The load check has loaded each library alone. This also runs the generated Python, and resolves
$ORIGIN as the dynamic loader will.
"""

import contextlib
import functools
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from .._diagnose.loading import explain_import
from .._model import BuildRequest, BuiltExtensions, BuiltLibrary, TensorFlow
from .._package.install import install_package, main_library
from .._shared._file_state import state_of
from .._toolchain.probes import Probe
from .._util.files import cached_json, digest
from . import load_check

# TensorFlow is started only if the compiles take this long. A shorter build rarely needs it.
_WARM_UP_AFTER_SECONDS = 2


class ImportCheck:
    """Imports in a subprocess, which starts early because TensorFlow is slow to import."""

    def __init__(self, folder: Path, cache: Path) -> None:
        self._folder, self._cache = folder, cache
        self._timer: threading.Timer | None = None
        self._started: dict[str, Probe] = {}  # by TensorFlow's fingerprint

    def close(self) -> None:
        self.stop_timer()
        for probe in self._started.values():
            probe.kill()

    def warm_up(self, tensorflow: TensorFlow, at_once: bool) -> None:
        def start() -> None:
            self._started[tensorflow.fingerprint] = self._start(tensorflow)

        self._timer = threading.Timer(0 if at_once else _WARM_UP_AFTER_SECONDS, start)
        self._timer.start()

    def stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()

    def _start(self, tensorflow: TensorFlow) -> Probe:
        interpreter, cwd = tensorflow.interpreter, load_check.empty_folder(self._folder)
        return Probe(interpreter.executable, interpreter.environ, "import_check", cwd=cwd)

    def check(self, extensions: BuiltExtensions) -> None:
        libraries = [library for built in extensions.values() for library in built]
        targets = [library.target for library in libraries]
        tensorflows = {
            tensorflow.fingerprint: tensorflow
            for target in targets
            for tensorflow in (target.tensorflow, *target.later)
        }
        # A library with no siblings or dependencies has been fully tested by the load check, apart
        # from its Python functions. Those change only with the ops' definitions.
        is_self_contained = len(extensions) == 1 and not any(
            library.dependencies or library.uses_python for library in libraries
        )
        inputs: list[object] = [request.has_loader for request in extensions]
        inputs += [library.registrations["definitions_digest"] for library in libraries]
        if not is_self_contained:
            inputs += [(request.spec.name, request.install_dir) for request in extensions]
            inputs += [(state_of(library.path), library.dependencies) for library in libraries]
        for fingerprint, tensorflow in tensorflows.items():
            key = digest(fingerprint, inputs)
            cached_json(
                self._cache / "checks" / key / "imported.json"
                if is_self_contained
                else self._folder
                / f"imported-{digest(fingerprint, [r.spec.name for r in extensions])}.json",
                key,
                functools.partial(self._import, extensions, tensorflow),
            )

    def _import(self, extensions: BuiltExtensions, tensorflow: TensorFlow) -> None:
        probe = self._started.pop(tensorflow.fingerprint, None) or self._start(tensorflow)
        with contextlib.ExitStack() as stack:
            stack.callback(probe.kill)
            stage = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self._folder)))
            listed = [_install(request, built, stage) for request, built in extensions.items()]
            for request, built in extensions.items():
                if any(library.dependencies for library in built):
                    _link_neighbours(request.install_dir, stage, built[0].run_paths)
            # CUDA's libraries are preloaded from the toolkit, where the loader may not search.
            cuda_files = [
                str(path)
                for built in extensions.values()
                for library in built
                for path in library.target.cuda_files
                if path.suffix != ".a"
            ]
            question = {"extensions": listed, "cuda_files": cuda_files}
            answer = probe.ask_tensorflow(question, load_check.TIME_LIMIT, until="done")
        if "done" not in answer.values:
            main = {request.spec.name: built[0] for request, built in extensions.items()}
            raise explain_import(answer, main, tensorflow, stage)


def _staged(path: Path, stage: Path) -> Path:
    return stage / path.relative_to(path.anchor)


def _install(
    request: BuildRequest, libraries: Sequence[BuiltLibrary], stage: Path
) -> dict[str, object]:
    path = _staged(request.install_dir, stage) / request.spec.basename
    install_package(path, libraries, request.spec.name)
    path = path if request.has_loader else main_library(path)
    return {
        "name": request.spec.name,
        "path": str(path),
        "has_loader": request.has_loader,
        "install_dir": str(request.install_dir),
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
