"""tf-build-ext inspect"""

import argparse
import importlib.util
import re
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from .._build.load_check import load_in
from .._build.op_header import describe_ops
from .._build.session import Session
from .._model import devices_by_op
from .._package.manifest import bare_libraries, embedded_record, manifest_of, packages_in, unpacked
from .._shared._manifest import fits, oldest, range_limits, series
from .._toolchain.probes import Probe
from .._util.binaries import read_binary
from .._util.errors import BuildError
from .._util.files import is_generated

_RUNTIMES = ("XLA", "LiteRT", "JAX", "PyTorch")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", help="a wheel, a library, a folder, or an installed package's name")


def run(arguments: argparse.Namespace, session: Session) -> None:
    path = Path(arguments.what)
    if path.suffix == ".whl":
        with unpacked(path) as folder:
            manifests = _in_folder(folder, session)
    elif path.is_file():
        manifests = [_from_manifest(path) or _from_library(path, session)]
    else:
        # A project's folder often has the name of its installed package.
        manifests = _installed(arguments.what) or _in_folder(path, session)
    if not manifests:
        raise BuildError(
            f"No op that tf-build-ext built was found in {arguments.what}.",
            "Name a wheel, a library, or a package that is installed beside this command.",
        )
    for manifest in manifests:
        print(manifest["name"])
        for library in manifest["libraries"]:
            print(f"  {library['file']}", *_describe(library), sep="\n    ")


def _in_folder(folder: Path, session: Session) -> list[Any]:
    bare = (
        {**_from_library(path, session), "name": path.relative_to(folder).as_posix()}
        for path in bare_libraries(folder)
    )
    return [*map(_from_package, packages_in(folder)), *bare]


def _installed(name: str) -> list[Any]:
    """Look for a distribution or a module of this name, importing neither."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        return []
    tops = [name.partition(".")[0]]
    for distribution in metadata.distributions(name=name):
        tops += (distribution.read_text("top_level.txt") or "").split()
    specs = (importlib.util.find_spec(top) for top in dict.fromkeys(tops) if top.isidentifier())
    folders = (folder for spec in specs if spec for folder in spec.submodule_search_locations or ())
    found = [_from_package(package) for folder in folders for package in packages_in(Path(folder))]
    return [
        manifest for manifest in found if f"{manifest['name']}.".startswith(f"{name}.")
    ] or found


def _from_package(package: Path) -> Any:
    manifest = manifest_of(package)
    for library in manifest["libraries"]:
        library["needs"] = _needs(package.with_name(library["file"]))
    return manifest


def _needs(library: Path) -> str:
    """List the shared libraries that are loaded with this one."""
    try:
        binary = read_binary(library)
    except (BuildError, OSError) as error:
        return "unknown: " + " ".join(str(error).splitlines())
    if binary is None:
        return f"unknown: {library.name} is not a shared library"
    return ", ".join(binary.needed) or "no other library"


def _from_manifest(library: Path) -> Any:
    """Return the manifest beside a library, cut down to that library."""
    package = library.with_name(library.name.partition(".")[0])
    if not is_generated(package / "__init__.py"):
        return None
    manifest = _from_package(package)
    entries = [entry for entry in manifest["libraries"] if entry["file"] == library.name]
    return {**manifest, "libraries": entries} if entries else None


def _from_library(library: Path, session: Session) -> Any:
    """Describe a library that has no manifest, from its embedded marker and by loading it."""
    binary = read_binary(library)
    if binary is None:
        raise BuildError(f"{library} is not a shared library.", "Name a wheel or an op library.")
    marker = embedded_record(library)
    entry: dict[str, Any] = {"file": library.name, "needs": _needs(library), **(marker or {})}
    sonames = [name for name in binary.needed if name.startswith(("libcu", "libnv"))]
    try:
        tensorflow = session.tensorflows[0]
        if marker and not fits(entry, tensorflow.version, tensorflow.cxx11_abi):
            raise BuildError(f"it does not fit TensorFlow {tensorflow.version}.")
        probe = Probe(tensorflow.interpreter.executable, tensorflow.interpreter.environ, "load")
        asked = {"name": library.name, "path": str(library.absolute()), "cuda_libraries": sonames}
        answer = load_in(probe, tensorflow, asked)
        if "ops" not in answer.values:
            raise BuildError(answer.values.get("error") or f"loading it {answer.result.ending}.")
        entry |= answer.values
        entry["portable_ops"] = describe_ops(library.name, entry["description"], entry["ops"])
    except BuildError as error:
        entry["unknown"] = str(error)
    return {"name": str(library), "libraries": [entry]}


def _describe(library: Any) -> Iterator[str]:
    if built := library.get("tensorflow"):
        versions = series(oldest(built)) + (" and later" if built.get("stable_abi") else "")
        versions += range_limits(built)
        origin = f"built on {built['version']}, C++11 ABI {built['cxx11_abi']}"
        yield f"TensorFlow: {versions} ({origin})"
        if built.get("absl"):
            yield f"absl: {built['absl']}"
        yield "compilers: " + ", ".join(
            label if kind == "host" else f"{kind} {label}"
            for kind, label in library["compilers"].items()
        )
    else:
        yield "TensorFlow: not recorded"
    if library.get("python"):
        yield f"Python: {library['python']}"
    if cuda := library.get("cuda"):
        yield f"CUDA: {', '.join([cuda['version'], *cuda['architectures'], *cuda['libraries']])}"
    yield f"needs: {library['needs']}"
    if "unknown" in library:
        yield f"ops: unknown, because {library['unknown']}"
        return
    yield from _table(library)


def _table(library: Any) -> Iterator[str]:
    """Show where each op runs, and below that why not elsewhere."""
    rows, reasons = [["op", "kernels", "TensorFlow", *_RUNTIMES]], []
    for op, devices in devices_by_op(library).items():
        obstacles = _obstacles(library.get("portable_ops", {}).get(op))
        answers = ("no" if obstacles[runtime] else "yes" for runtime in _RUNTIMES)
        rows.append([op, ", ".join(devices) or "none", "yes", *answers])
        for why in dict.fromkeys(filter(None, obstacles.values())):
            runtimes = ", ".join(runtime for runtime in _RUNTIMES if obstacles[runtime] == why)
            reasons.append(f"{op} does not run in {runtimes}, because {why}.")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows if rows[1:] else ():
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    yield from reasons
    if any(row[3] == "yes" for row in rows):
        yield "TensorFlow's XLA runs ops from 2.18 on, and not on Windows."


def _obstacles(portable: Any) -> dict[str, str | None]:
    if portable is None:
        return dict.fromkeys(_RUNTIMES, "it is not on <tf_build_ext/op.h>")
    too_old = "it was built with an earlier tf-build-ext"
    others = portable.get("obstacles") or dict.fromkeys(_RUNTIMES[1:], too_old)
    return {"XLA": portable.get("xla_obstacle", too_old), **others}
