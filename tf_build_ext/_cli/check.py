"""tf-build-ext check"""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib.util
import json
import os
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from .._build.session import Session
from .._config.pyproject import read_table
from .._package.manifest import manifest_of
from .._shared._remedies import pip_install_command, source_url
from .._util import log
from .._util.errors import BuildError, suggest
from .._util.files import is_generated
from .project import build_project

_SECONDS = 10  # for one call of a kernel
_MAX_BYTES = 64 << 20  # for its outputs and temporaries


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "module",
        nargs="?",
        metavar="MODULE",
        help="a generated module, or one that imports some; by default the project's",
    )
    parser.add_argument(
        "--op", dest="ops", action="append", default=[], metavar="NAME", help="check only this op"
    )


def run(arguments: argparse.Namespace, session: Session) -> None:
    if importlib.util.find_spec("tensorflow") is None:
        raise BuildError(
            "check runs the ops, and this environment has no TensorFlow.",
            f"Run it where the ops are installed, or: {pip_install_command('tensorflow')}",
        )
    # These need NumPy, which comes with TensorFlow.
    from .._check.checker import Checker  # noqa: PLC0415
    from .._check.in_runtimes import RUNTIMES, is_installed  # noqa: PLC0415
    from .._check.in_tensorflow import TensorFlowRunner  # noqa: PLC0415
    from .._check.library import Library  # noqa: PLC0415
    from .._check.remote import Remote  # noqa: PLC0415
    from .._check.report import summary  # noqa: PLC0415

    names, reports = _modules(arguments.module), []
    log.progress(f"importing {', '.join(names)}")
    with contextlib.closing(Remote(functools.partial(TensorFlowRunner, names), _SECONDS)) as runner:
        entries = runner.describe()
        ops = [op for entry in entries for op in entry["ops"]]
        if not ops:
            raise BuildError(
                f"{', '.join(names)} has no op that tf-build-ext built.",
                "Name a generated module, such as my_package._ops.",
            )
        for unknown in set(arguments.ops).difference(ops):
            raise BuildError(f"There is no op {unknown}.", suggest(unknown, ops))
        absent = [name for name in RUNTIMES if not is_installed(name)]
        if absent and any(entry.get("portable_ops") for entry in entries):
            log.info(f"not installed, and so not compared: {', '.join(absent)}")
        for entry in entries:
            log.info(f"checking {entry['path']}")
            with contextlib.closing(
                Library(entry, runner, runner, _SECONDS, _MAX_BYTES)
            ) as library:
                for report in Checker(library).check_all(arguments.ops):
                    print(report, flush=True)
                    reports.append(report)
    print(summary(reports))
    if any(report.failure for report in reports):
        raise SystemExit(1)


def _modules(wanted: str | None) -> list[str]:
    """Return the modules to import, and put their folders on the path."""
    if wanted:  # A shell completes it to a file or a folder.
        wanted = wanted.removesuffix(".py").rstrip("/")

    def is_wanted(name: str) -> bool:
        return not wanted or f"{name}.".startswith(f"{wanted}.")

    packages = _by_name(_built_in_place())
    if not packages and (packages := _by_name(_installed_from_here())):
        log.info("the project is not built in place, so an edit counts once it is installed again")
    else:
        # An extension that is new, or has never compiled, must not go unchecked in silence.
        declared = (x for x in read_table(Path.cwd()).extensions if not x.get("output"))
        missing = {x["name"] for x in declared if not x.get("optional")}.difference(packages)
        if any(map(is_wanted, missing)) or not (packages or wanted):
            build_project({})
            packages = _by_name(_built_in_place())
    if not (packages or wanted):
        raise BuildError(
            "The project's extensions have an `output`, and so no generated module to check.",
            "Declare the op in an extension without one.",
        )
    sys.path[:0] = [*(str(x.parents[name.count(".")]) for name, x in packages.items()), os.getcwd()]
    return sorted(filter(is_wanted, packages)) or [str(wanted)]


def _by_name(packages: Iterable[Path]) -> dict[str, Path]:
    return {manifest_of(package)["name"]: package for package in packages}


def _built_in_place() -> Iterator[Path]:
    is_project = any(map(os.path.isfile, ("pyproject.toml", "setup.py")))
    for folder, inner, files in os.walk(os.getcwd()) if is_project else ():
        inner[:] = [x for x in inner if x[0] != "." and x not in ("build", "site-packages")]
        record = Path(folder, "inputs.json")
        is_built = record.name in files and is_generated(record)
        # A project may hold others, such as its examples.
        if (
            is_built
            and Path(folder, json.loads(record.read_bytes())["root"]).resolve() == Path.cwd()
        ):
            yield Path(folder)


def _installed_from_here() -> Iterator[Path]:
    for distribution in metadata.distributions():
        if source_url(distribution)[0] == Path.cwd().as_uri():
            paths = (
                Path(x.locate()) for x in distribution.files or () if x.name == "manifest.json"
            )
            yield from (path.parent for path in paths if is_generated(path))
