"""Write manifests, and find them in wheels. docs/reference/manifest.md has the format."""

import contextlib
import json
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .._config.spec import LIBRARY_NAME
from .._model import BuiltLibrary, dotted
from .._shared._manifest import FORMAT, read_manifest
from .._toolchain.installers import is_temporary
from .._util.errors import BuildError
from .._util.files import MARKER, is_generated


def render_manifest(
    libraries: Mapping[str, BuiltLibrary], distribution: str, publish: bool
) -> bytes:
    """Describe the libraries of one extension, by file name, the preferred one first."""
    spec = next(iter(libraries.values())).target.spec
    manifest = {
        "marker": MARKER,
        "format": FORMAT,
        "name": spec.name,
        "distribution": distribution,
        "wants_cuda": spec.wants_cuda,
        "libraries": [_entry(file, library, publish) for file, library in libraries.items()],
    }
    return json.dumps(manifest, indent=2).encode() + b"\n"


def _entry(file: str, library: BuiltLibrary, publish: bool) -> dict[str, object]:
    target, tensorflow = library.target, library.target.tensorflow
    compilers = {"host": target.host.label}
    cuda = None
    if target.cuda is not None:
        compilers["nvcc"] = dotted(target.cuda.toolkit.version)
        names = target.cuda.code_names
        folders = [folder for folder in target.cuda_library_dirs if not is_temporary(folder)]
        cuda = {
            "version": dotted(target.cuda.toolkit.version[:2]),
            # A device link keeps no PTX.
            "architectures": [n for n in names if n.startswith("sm_") or not target.spec.rdc],
            "libraries": library.cuda_sonames,
            "library_dirs": [] if publish else list(map(str, folders)),
        }
    return {
        "file": file,
        "tensorflow": target.built_for,
        "python": tensorflow.interpreter.tag if target.spec.pybind11 else None,
        "compilers": compilers,
        "cuda": cuda,
        "ops": library.registrations["ops"],
        "shared_ops": library.registrations["shared_ops"],
        "kernels": library.registrations["kernels"],
        "portable_ops": library.registrations["portable_ops"],
    }


@contextlib.contextmanager
def unpacked(wheel: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder)
        except (FileNotFoundError, IsADirectoryError):
            raise BuildError(f"There is no file {wheel}.", "Give the path of a wheel.") from None
        except (zipfile.BadZipFile, zlib.error) as error:
            raise BuildError(f"{wheel} is not a wheel: {error}.", "Build it again.") from None
        yield Path(folder)


def packages_in(folder: Path) -> list[Path]:
    """Return each generated package under a folder."""
    packages = sorted(path.parent for path in folder.rglob("manifest.json"))
    return [package for package in packages if is_generated(package / "__init__.py")]


def embedded_record(library: Path) -> dict[str, Any] | None:
    """Return what a library says of its own build: its keys `tensorflow` and `compilers`."""
    marker = re.search(re.escape(MARKER).encode() + rb" (\{[ -~]*\})\0", library.read_bytes())
    return {"file": library.name, **json.loads(marker[1])} if marker else None


def bare_libraries(folder: Path) -> list[Path]:
    """Return the libraries under a folder that belong to no generated package."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if LIBRARY_NAME.search(path.name)
        and not is_generated(path.with_name(path.name.partition(".")[0] or "_") / "__init__.py")
        and is_generated(path)
    ]


def manifest_of(package: Path) -> Any:
    try:
        return read_manifest(package.name, str(package))
    except ImportError as error:
        raise BuildError(str(error)) from None
