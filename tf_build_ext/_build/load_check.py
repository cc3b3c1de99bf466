"""Load a linked library in TensorFlow's interpreter, and list the ops and kernels it registers."""

import dataclasses
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from .._diagnose.loading import explain_load
from .._model import BuiltLibrary, LibraryPlan, Registrations, Target, TensorFlow
from .._package.run_paths import own_libraries
from .._package.stub import render_stub
from .._shared._file_state import FileState, state_of
from .._shared._nvidia_packages import library_of
from .._toolchain.installers import is_temporary
from .._toolchain.probes import Probe, ProbeResult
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


def empty_folder(parent: Path) -> Path:
    """Return a current folder for a check, in which no relative path works by luck."""
    (parent / "empty").mkdir(parents=True, exist_ok=True)
    return parent / "empty"


def start_probe(
    tensorflow: TensorFlow, folders: Sequence[str] = (), cwd: Path | None = None
) -> Probe:
    """Start importing TensorFlow, in a process that finds libraries in these folders too."""
    return Probe(tensorflow.interpreter.executable, _environ(tensorflow, folders), "load", cwd=cwd)


def was_checked(plan: LibraryPlan) -> bool:
    """Tell whether an earlier build of this library has passed the check."""
    return any(plan.link.output.parent.glob("loaded-*.json"))


def load_in(probe: Probe, tensorflow: TensorFlow, library: Path, **more: object) -> ProbeResult:
    """`more` are further keys of the request that probes/load.py reads."""
    c_api = list(map(str, tensorflow.libraries))
    return probe.ask_tensorflow({"library": str(library), "c_api": c_api, **more}, TIME_LIMIT)


class LoadCheck:
    """Loads each library in a process of its own. A result is kept until the library changes."""

    def __init__(self, folder: Path, cache: Path, root: Path) -> None:
        self._cwd, self._cache, self._root = empty_folder(folder), cache, root
        self._waiting: Probe | None = None
        self._waiting_for_facts: dict[str, Probe] = {}  # by TensorFlow's fingerprint

    def close(self) -> None:
        for probe in filter(None, (self._waiting, *self._waiting_for_facts.values())):
            probe.kill()
        self._waiting, self._waiting_for_facts = None, {}

    def warm_up(self, tensorflow: TensorFlow) -> None:
        """Import TensorFlow for the next check while the compilers run."""
        self.close()
        self._waiting = start_probe(tensorflow, cwd=self._cwd)

    def warm_up_for_facts(self, tensorflow: TensorFlow) -> None:
        """Load TensorFlow's library for the check of a portable one while the compilers run."""
        self._waiting_for_facts[tensorflow.fingerprint] = self._start_facts(tensorflow)

    def check(self, library: Path, plan: LibraryPlan, install_dir: Path) -> BuiltLibrary:
        target = plan.target
        imports = imports_of(library, target)
        refuse_unsafe_imports(imports, target)
        linked_cuda = {library_of(path.name) for path in target.cuda_files}
        sonames = tuple(name for name in imports["needed"] if library_of(name) in linked_cuda)
        dependencies = [name for name in own_libraries(imports["needed"]) if name not in sonames]
        run_paths = ["$ORIGIN"] if target.tensorflow.system == "win32" else imports["run_paths"]
        folders = [_ORIGIN.sub(lambda _: str(install_dir), path) for path in run_paths]
        inherited = _inherited_search_path(target.tensorflow)
        states = _dependency_states(dependencies, [*inherited, *folders])

        def registrations_in(tensorflow: TensorFlow) -> Registrations:
            there = dataclasses.replace(target, tensorflow=tensorflow)

            def load() -> Registrations:
                return self._load(library, there, folders, dependencies, sonames)

            def load_cached_by_content() -> Registrations:
                # Another project, or checkout, may have built the same bytes.
                facts = (
                    target.uses_op_header
                    and not target.spec.pybind11
                    and self._facts(library, there)
                )
                content = facts or hashlib.sha256(library.read_bytes()).hexdigest()
                key = digest(
                    content, tensorflow.fingerprint, target.spec.pybind11 and target.spec.name
                )
                return cached_json(self._cache / "checks" / key / "loaded.json", key, load)

            return cached_json(
                library.with_name(f"loaded-{tensorflow.version}-{tensorflow.absl}.json"),
                (state_of(library), tensorflow.fingerprint, states),
                load if dependencies or sonames else load_cached_by_content,
            )

        registrations, *_ = map(registrations_in, (target.tensorflow, *target.later))
        for name in dependencies:
            _check_found_after_build(
                target.spec.name, name, dict(zip(run_paths, folders, strict=True)), inherited
            )
        return BuiltLibrary(
            plan, library, sonames, imports["uses_python"], registrations, run_paths, states
        )

    def _facts(self, library: Path, target: Target) -> object:
        """Load a portable library in a tenth of the time, or return None if that fails.

        What it reports decides all that it registers. So after an edit that changes none of that,
        such as one to a kernel's body, TensorFlow need not be imported.
        """
        tensorflow = target.tensorflow
        waiting = self._waiting_for_facts.pop(tensorflow.fingerprint, None)
        probe = waiting or self._start_facts(tensorflow)
        return probe.ask({"library": str(library)}, TIME_LIMIT).values or None

    def _start_facts(self, tensorflow: TensorFlow) -> Probe:
        interpreter = tensorflow.interpreter
        environ = {**interpreter.environ, "_TF_BUILD_EXT_FRAMEWORK": str(tensorflow.framework)}
        return Probe(interpreter.executable, environ, "facts", cwd=self._cwd)

    def _load(
        self,
        library: Path,
        target: Target,
        folders: Sequence[str],
        dependencies: Sequence[str],
        cuda_sonames: Sequence[str],
    ) -> Registrations:
        tensorflow, probe = target.tensorflow, self._waiting
        needed = tensorflow.interpreter.executable, _environ(tensorflow, folders)
        if probe and (probe.python, probe.environ) == needed:
            self._waiting = None
        else:
            probe = start_probe(tensorflow, folders, self._cwd)
        answer = load_in(
            probe,
            tensorflow,
            library,
            dependencies=dependencies,
            cuda_libraries=cuda_sonames,
            cuda_library_dirs=list(map(str, target.cuda_library_dirs)),
            # The toolkit's stub libraries replace the driver, so that the check needs no GPU.
            driver_stubs=[str(path) for path in target.cuda_files if path.parent.name == "stubs"],
            python_module=target.spec.name if target.spec.pybind11 else None,
        )
        found = answer.values
        if "ops" not in found:
            raise explain_load(answer, library, target, self._root)
        name, definitions = target.spec.name, found["definitions"]
        portable = found["portable_ops"] = describe_ops(name, found["description"], definitions)
        found["definitions_digest"] = digest(found["definitions_digest"], portable)
        found["stub"] = render_stub(definitions, portable, target.spec.pybind11)
        return cast(Registrations, {key: found[key] for key in Registrations.__annotations__})


def _dependency_states(dependencies: Sequence[str], folders: Sequence[str]) -> list[FileState]:
    """Return what changes when a dependency is replaced, or one that it may need in turn."""
    direct = [Path(folder, name) for name in dependencies for folder in folders]
    found = list(filter(Path.is_file, direct))
    beside = {
        path for folder in {path.parent for path in found} for path in folder.glob("lib*.so*")
    }
    return list(map(state_of, sorted({*found, *beside})))


def _environ(tensorflow: TensorFlow, folders: Sequence[str]) -> dict[str, str]:
    existing = (folder for folder in folders if os.path.isabs(folder) and os.path.isdir(folder))
    search_path = os.pathsep.join([*_inherited_search_path(tensorflow), *existing])
    return {**tensorflow.interpreter.environ, _SEARCH_PATH[tensorflow.system]: search_path}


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
