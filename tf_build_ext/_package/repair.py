"""Check a wheel, and make it portable with auditwheel, delocate or delvewheel."""

import email
import functools
import operator
import os
import re
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .._config.settings import Settings
from .._shared._manifest import built_for
from .._shared._nvidia_packages import library_of
from .._toolchain.toolkits import LIBRARIES
from .._util import log
from .._util.binaries import read_binary
from .._util.errors import BuildError
from .._util.files import write_files
from .._util.process import find_program
from .manifest import bare_libraries, embedded_record, manifest_of, packages_in, unpacked
from .requirements import disagreement, loadable_versions
from .run_paths import is_relative

_TENSORFLOW_LIBRARY = re.compile(
    r"(lib)?(tensorflow_(framework|cc)|_pywrap_tensorflow_\w+)\b.*\.(so|dylib|dll|pyd)(\.\d+)*"
)
_SHARED_LIBRARY = re.compile(r".*\.(so|dylib)(\.\d+)*")


def repair(wheel: Path, wheel_dir: Path, tool_arguments: Sequence[str], settings: Settings) -> None:
    with unpacked(wheel) as folder:
        manifests = [
            *map(manifest_of, packages_in(folder)),
            *map(_as_manifest, bare_libraries(folder)),
        ]
        if not manifests:
            raise BuildError(
                f"{wheel.name} has no op that tf-build-ext built.",
                "Repair it with auditwheel, delocate or delvewheel.",
            )
        _refuse(
            wheel,
            [
                *_bundled_tensorflow(folder),
                *_recorded_folders(manifests),
                *_wrong_requirements(folder, manifests),
            ],
        )
    with tempfile.TemporaryDirectory() as staging:
        _run_tool(
            [*tool_command(wheel.name, manifests), *tool_arguments, "-w", staging, str(wheel)],
            settings,
        )
        for repaired in Path(staging).glob("*.whl"):
            # The tool replaces the run paths of a library only if it bundles what that needs.
            with unpacked(repaired) as folder:
                _refuse(wheel, [*_bundled_tensorflow(folder), *_external_references(folder)])
            _install(repaired, wheel_dir / repaired.name, wheel)


def _install(repaired: Path, path: Path, original: Path) -> None:
    """Only an earlier repair's result is replaced. A repair may leave a wheel's name as it is."""
    if path.exists() and (path.samefile(original) or not zipfile.is_zipfile(path)):
        what = "is the wheel to repair" if path.samefile(original) else "is not a wheel"
        raise BuildError(
            f"The repaired wheel would replace {path}, which {what}.", "Give -w another folder."
        )
    write_files({path: repaired.read_bytes()})
    log.info(f"wrote {path}")


def _as_manifest(library: Path) -> Any:
    """Describe the library of an extension with `output`, as far as a repair needs."""
    binary = read_binary(library)
    sonames = [name for name in (binary.needed if binary else ()) if library_of(name) in LIBRARIES]
    cuda = {"libraries": sonames, "library_dirs": []}
    return {"libraries": [{**(embedded_record(library) or {}), "cuda": cuda}]}


def tool_command(wheel_name: str, manifests: Sequence[Any]) -> list[str]:
    """Return the platform's repair command, excluding what TensorFlow or the loader supplies."""
    platform = wheel_name.rpartition("-")[2]
    if platform.startswith("win"):
        # TensorFlow has loaded the C++ runtime, and an op has to share it.
        names = ["_pywrap_tensorflow_*", "msvcp140*.dll", "vcruntime140*.dll"]
        return ["delvewheel", "repair", "--analyze-existing", "--exclude", os.pathsep.join(names)]
    if platform.startswith("macosx"):
        # delocate cannot find TensorFlow's libraries, so it has to ignore all missing ones. The
        # others are checked afterwards.
        return ["delocate-wheel", "--ignore-missing-dependencies", "--exclude", "libtensorflow_"]
    cuda = (library["cuda"] for manifest in manifests for library in manifest["libraries"])
    sonames = sorted({name for build in cuda if build for name in build["libraries"]})
    return ["auditwheel", "repair", *(f"--exclude={n}" for n in ["libtensorflow_*", *sonames])]


def _run_tool(command: list[str], settings: Settings) -> None:
    program = find_program(command[0], settings.path)
    # auditwheel looks for patchelf on PATH.
    environ = {**settings.environ, "PATH": f"{Path(program).parent}{os.pathsep}{settings.path}"}
    if subprocess.run([program, *command[1:]], env=environ, stdin=subprocess.DEVNULL).returncode:
        raise BuildError(f"{command[0]} failed.", "Fix what it reports above.")


def _refuse(wheel: Path, problems: list[str]) -> None:
    if problems:
        raise BuildError(f"{wheel.name} cannot be shipped.", "\n".join(dict.fromkeys(problems)))


def _bundled_tensorflow(folder: Path) -> Iterator[str]:
    for path in folder.rglob("*"):
        if _TENSORFLOW_LIBRARY.fullmatch(path.name):
            yield (
                f"It bundles TensorFlow's {path.name}, whose second copy would not see the op. "
                "Leave that out of the package's data, and repair it with no other tool first."
            )


def _recorded_folders(manifests: Sequence[Any]) -> Iterator[str]:
    for library in (library for manifest in manifests for library in manifest["libraries"]):
        for folder in library["cuda"]["library_dirs"] if library["cuda"] else ():
            yield f"It looks for libraries in {folder}. Build it with TF_BUILD_EXT_PUBLISH=1."


def _external_references(folder: Path) -> Iterator[str]:
    for path in folder.rglob("*"):
        binary = (
            read_binary(path) if _SHARED_LIBRARY.fullmatch(path.name) and path.is_file() else None
        )
        if binary is None:
            continue
        for name in binary.needed if binary.kind == "Mach-O" else ():
            supplied = ("@loader_path/", "@rpath/libtensorflow_", "/usr/lib/", "/System/")
            if not name.startswith(supplied):
                yield f"{path.name} needs {name}. Add its folder to runtime_library_dirs."
        for run_path in binary.run_paths:
            if not is_relative(run_path):
                yield (
                    f"{path.relative_to(folder)} has the run path {run_path}. Build it with "
                    'TF_BUILD_EXT_PUBLISH=1, and start runtime_library_dirs with "$ORIGIN".'
                )


def _wrong_requirements(folder: Path, manifests: Sequence[Any]) -> Iterator[str]:
    builds = ([library["tensorflow"] for library in each["libraries"]] for each in manifests)
    loadable = functools.reduce(operator.and_, map(loadable_versions, builds))
    for metadata in folder.glob("*.dist-info/METADATA"):
        for line in email.message_from_bytes(metadata.read_bytes()).get_all("Requires-Dist", []):
            if problem := disagreement(line, loadable):
                yield (
                    f"Its requirement {problem}: it is for TensorFlow {built_for(manifests[0])}. "
                    "Build it with TF_BUILD_EXT_PUBLISH=1, which narrows one that is not static "
                    "metadata, and for a TensorFlow that it admits."
                )
