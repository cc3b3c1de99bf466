"""Install a built extension: a generated package such as zero_out/_ops, and its libraries."""

import contextlib
import importlib.machinery
import itertools
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from .._model import BuiltLibrary
from .._shared._manifest import series
from .._util import log
from .._util.errors import BuildError
from .._util.files import LIBRARY_SUFFIX, MARKER, is_generated, leftovers, remove_file, write_files
from .loader_code import loader_code
from .manifest import render_manifest

_DATA_FILES = ("__init__.pyi", "manifest.json")
# These match the names that any release has written. A user's copy of a generated file, such as
# _ops.so.bak, has the marker too.
_LIBRARY_ENDING = r"(\.tf\d+\.\d+(\.\d[\w+.-]*)?(\.(lts_\w+|head|other))?)?(\.cpu)?\.(so|dll)"
_PACKAGE_FILE = re.compile(r"(_\w+|hook-.+)\.pyi?|(manifest|inputs)\.json|\.gitignore")


def install_package(
    package_dir: Path,
    built: Sequence[BuiltLibrary],
    distribution: str,
    publish: bool = False,
    inputs: bytes | None = None,
    is_reloadable: bool = False,
) -> None:
    """Replace what an earlier build put at `package_dir`. A build in place gives `inputs`."""
    in_place = inputs is not None
    libraries = {library_name(library, built): library for library in built}
    files = {
        package_dir.with_name(file): library.path.read_bytes()
        for file, library in libraries.items()
    }
    for path in files:
        # Under build/, the main library replaces any file that was copied as the package's data.
        is_data = not in_place and path == main_library(package_dir)
        if path.exists() and not (is_data or is_generated(path)):
            raise BuildError(
                f"The build would replace {path}, which tf-build-ext did not write.",
                "Move or delete that file.",
            )
    files[package_dir / "manifest.json"] = render_manifest(libraries, distribution, publish)
    files[package_dir / "__init__.pyi"] = built[0].registrations["stub"].encode()
    spec = built[0].target.spec
    modules = loader_code(
        spec.name,
        cuda=spec.wants_cuda or any(library.target.cuda for library in built),
        op_header=any(library.registrations["portable_ops"] for library in built),
        in_place=in_place,
        is_reloadable=is_reloadable,
    )
    files |= {package_dir / name: code for name, code in modules.items()}
    if inputs is not None:
        files |= _gitignore(package_dir, [*_DATA_FILES, "inputs.json", *modules, "__pycache__/"])
        # The .gitignore at the top of a project belongs to the user, and must not ignore itself.
        if not any(package_dir.with_name(name).exists() for name in ("setup.py", "pyproject.toml")):
            files |= _gitignore(package_dir.parent, libraries)
        # It comes last, so that an import which finds it up to date finds the new library too.
        files[package_dir / "inputs.json"] = inputs
    outdated = [path for path in generated_files(package_dir) if path not in files]
    outdated += [
        *leftovers(package_dir.parent, f"{package_dir.name}.*"),
        *leftovers(package_dir, "*"),
    ]
    outdated += leftovers(package_dir.parent, ".gitignore")
    write_files(files)
    for path in outdated:
        remove_file(path)


def install_library(path: Path, built: Sequence[BuiltLibrary], in_place: bool) -> None:
    """Install a library that has no generated package. A file of the user's is kept beside it."""
    if in_place and path.is_file() and path.stat().st_size and not is_generated(path):
        names = (f"{path.name}.orig{number or ''}" for number in itertools.count())
        backup = next(
            other
            for other in map(path.with_name, names)
            if not os.path.lexists(other) or _is_copy(other, path)
        )
        shutil.copy2(path, backup)
        log.notice(f"{path.name} was not built by tf-build-ext, so it is kept as {backup}")
    write_files({path: built[0].path.read_bytes()})


def _is_copy(other: Path, path: Path) -> bool:
    return other.is_file() and not other.samefile(path) and other.read_bytes() == path.read_bytes()


def remove_package(package_dir: Path) -> None:
    for path in generated_files(package_dir):
        remove_file(path)
    shutil.rmtree(package_dir / "__pycache__", ignore_errors=True)
    with contextlib.suppress(OSError):  # the folder may hold the user's files too
        package_dir.rmdir()


def _gitignore(folder: Path, names: Iterable[str]) -> dict[Path, bytes]:
    """Return a .gitignore that hides these files and itself, unless the user has one there."""
    path = folder / ".gitignore"
    if path.exists() and not is_generated(path):
        return {}
    # Other extensions, and perhaps the user, have added lines.
    lines = path.read_bytes().splitlines() if path.exists() else [f"# {MARKER}".encode()]
    wanted = (f"/{name}".encode() for name in (".gitignore", *names))
    lines += [line for line in dict.fromkeys(wanted) if line not in lines]
    return {path: b"\n".join(lines) + b"\n"}


def expected_files(package_dir: Path, name: str, in_place: bool = False) -> list[Path]:
    """Return the files that every build of an extension makes."""
    files = [*loader_code(name, in_place=in_place), *_DATA_FILES, *["inputs.json"] * in_place]
    return [main_library(package_dir), *(package_dir / file for file in files)]


def main_library(package_dir: Path) -> Path:
    return package_dir.with_name(package_dir.name + LIBRARY_SUFFIX)


def library_name(library: BuiltLibrary, siblings: Sequence[BuiltLibrary]) -> str:
    """Name a library after how it differs from the extension's first: TensorFlow, absl or CUDA."""
    tensorflow = library.target.tensorflow
    first_of_version = next(other for other in siblings if other.target.tensorflow is tensorflow)
    parts = [library.target.spec.basename]
    if first_of_version is not siblings[0]:
        parts.append(f"tf{series(tensorflow.version)}")
        builds = (sibling.target.tensorflow for sibling in siblings)
        first_build = next(b for b in builds if series(b.version) == series(tensorflow.version))
        if first_build is not tensorflow:
            parts.append(tensorflow.absl or "other")
    if library is not first_of_version:
        parts.append("cpu")
    return ".".join(parts) + LIBRARY_SUFFIX


def generated_files(package_dir: Path) -> list[Path]:
    """Return what earlier builds put here."""
    library = re.compile(re.escape(package_dir.name) + _LIBRARY_ENDING)
    libraries = (path for path in package_dir.parent.glob("*") if library.fullmatch(path.name))
    package = (path for path in package_dir.glob("*") if _PACKAGE_FILE.fullmatch(path.name))
    return sorted(filter(is_generated, (*libraries, *package)))


def refuse_to_overwrite(name: str, package_dir: Path, in_place: bool) -> None:
    """Refuse to hide or overwrite a file of the user's. `package_dir` is in the source tree."""
    suffixes = {".py", ".pyi", *importlib.machinery.EXTENSION_SUFFIXES}
    # A wheel build leaves the source tree alone, so a library there is no conflict.
    if not in_place:
        suffixes = {".py", ".pyi"}
    conflicts = [package_dir.with_name(package_dir.name + suffix) for suffix in sorted(suffixes)]
    if package_dir.is_dir():
        # Other files, such as the op's own sources, can share the folder.
        conflicts += [*package_dir.glob("*.py"), *package_dir.glob("__init__.*")]
        conflicts += [package_dir / file for file in (*_DATA_FILES, "inputs.json")]
    elif in_place:
        conflicts.append(package_dir)
    for path in conflicts:
        if path.exists() and not is_generated(path):
            raise BuildError(
                f"{name} would replace or hide {path}, which tf-build-ext did not write.",
                "Move or delete that file, or give the extension another name.",
            )
