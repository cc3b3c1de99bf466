"""Remove what was built for extensions that have since been renamed or dropped."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._config.spec import Spec
from .._package.install import remove_package
from .._shared._manifest import read_manifest
from .._util import log
from .._util.files import is_generated, read_or_empty, write_files
from .project import Project, library_paths


def remove_from_source(project: Project, declared: Sequence[Spec]) -> None:
    # With several setup scripts in one folder, each declares only some of the extensions.
    if len(list(Path().glob("*setup*.py"))) > 1:
        return
    kept = {_in_source(project, spec.name) for spec in declared if not spec.output}
    # A namespace package has no __init__.py to be found by.
    tops = {Path(), *map(Path, project.package_dir.values())}
    tops |= {folder for path in kept for folder in path.parents if tops & {*folder.parents}}
    for path in {path for top in tops for path in _generated_packages(top)} - kept:
        distribution, name = _built_as(path)
        if distribution == project.name and _in_source(project, name) == path:
            _remove(path)


def remove_from_build(project: Project, declared: Sequence[Spec], build_lib: Path) -> None:
    """build_py may have copied such a package from the source tree, without its manifest."""
    kept = {spec.name for spec in declared if not spec.output}
    for path in [init.parent for init in build_lib.rglob("__init__.py") if is_generated(init)]:
        source = _in_source(project, name := ".".join(path.relative_to(build_lib).parts))
        distribution, built_as = _built_as(source)
        # The user may have copied one there, from any project.
        is_own = (distribution, built_as.rpartition(".")[2]) == (project.name, path.name)
        if name not in kept and (is_own or not is_generated(source / "__init__.py")):
            _remove(path)


def remove_earlier_outputs(project: Project, build_lib: Path) -> None:
    """Only a list tells an earlier `output` from a library that is the package's data."""
    specs = (spec for spec in project.specs if spec.output)
    outputs = [build_lib / library_paths(s.name, s.output, project.package_dir)[0] for s in specs]
    listing = Path(f"{os.path.normpath(build_lib)}.outputs.json")
    earlier = list(map(Path, json.loads(read_or_empty(listing) or "[]")))
    for path in earlier:
        if path not in outputs and is_generated(path):
            path.unlink()
    if earlier or outputs:
        write_files({listing: json.dumps(list(map(str, outputs))).encode()})


def _in_source(project: Project, name: str) -> Path:
    return library_paths(name, None, project.package_dir)[1].with_suffix("")


def _generated_packages(folder: Path) -> Iterator[Path]:
    for init in folder.glob("*/__init__.py"):
        if not init.parent.is_symlink():
            yield from [init.parent] if is_generated(init) else _generated_packages(init.parent)


def _built_as(package: Path) -> tuple[str, str]:
    try:
        manifest = read_manifest(package.name, str(package))
    except ImportError:
        return "", ""
    return manifest["distribution"], manifest["name"]


def _remove(package: Path) -> None:
    log.info(f"removing {package}, because no extension has that name")
    remove_package(package)
