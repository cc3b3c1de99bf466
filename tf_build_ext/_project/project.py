"""A project's extensions, and where each goes in the source tree and in a wheel.

Paths are relative to the project's folder, which is the current one.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from .._config.options import parse_spec
from .._config.pyproject import read_pyproject, read_table
from .._config.requirements import TensorFlowRequirements, read_requirements
from .._config.spec import Spec
from .._package.install import main_library
from .._util.files import is_generated, read_or_empty


@dataclass(frozen=True)
class Project:
    name: str
    specs: Sequence[Spec]
    package_dir: Mapping[str, str]  # as in setup()
    requirements: TensorFlowRequirements
    installs: Callable[[str], bool]  # whether a package's Python files go into a wheel
    ordinary_modules: Sequence[str] = ()


def library_paths(name: str, output: str | None, folders: Mapping[str, str]) -> tuple[Path, Path]:
    """Return the main library's path in a wheel and in the source tree, given `package_dir`."""
    places = {Path(*package.split(".")): Path(folder) for package, folder in folders.items()}
    if output:  # It goes where the Python files beside it go.
        inverse = {Path(os.path.relpath(folder)): place for place, folder in places.items()}
        return _moved(Path(output), inverse), Path(output)
    in_wheel = main_library(Path(*name.split(".")))
    return in_wheel, _moved(in_wheel, places)


def _moved(path: Path, folders: Mapping[Path, Path]) -> Path:
    moved = (folders[old] / path.relative_to(old) for old in path.parents if old in folders)
    return next(moved, path)


def read_project() -> Project | None:
    """Read pyproject.toml. Return None if the build depends on what only setuptools reads."""
    root = Path.cwd()
    table, pyproject = read_table(root), read_pyproject(root)
    specs = [parse_spec(e.pop("name"), e.pop("sources"), e) for e in map(dict, table.extensions)]
    try:
        metadata, tools = pyproject.get("project", {}), pyproject.get("tool", {})
        options = tools.get("setuptools", {})
        packages = options.get("packages")
        where = packages["find"].get("where", ["."]) if isinstance(packages, dict) else ["."]
        if (
            re.search(rb"(?m)^\[(metadata|options|build)", read_or_empty("setup.cfg"))
            or "distutils" in tools
            or options.keys() & {"cmdclass", "ext-modules"}
            or options.get("dynamic", {}).keys() & {"dependencies", "optional-dependencies"}
            or where not in (["."], [options.get("package-dir", {}).get("", where[0])])
            or not ("name" in metadata or all(spec.output for spec in specs))
        ):
            return None
        package_dir = {"": where[0], **options.get("package-dir", {})}
        if not lists_packages(options) and is_src_layout(metadata.get("name", ""), specs):
            package_dir = {"": "src"}
        runtime = [*metadata.get("dependencies", ()), *(table.dependencies or ())]
        extras = metadata.get("optional-dependencies", {}) | (table.optional_dependencies or {})
        requirements = read_requirements(root, runtime, extras)
        # The pins of a project that adopt has declared are those of its old build.
        if all(spec.compat and spec.output for spec in specs):
            requirements = TensorFlowRequirements()
    except (AttributeError, LookupError, TypeError, ValueError):  # setuptools names the wrong key
        return None
    name = metadata.get("name", "UNKNOWN")
    return Project(name, specs, package_dir, requirements, partial(_installs, options))


def _installs(options: Mapping[str, Any], package: str) -> bool:
    """If [tool.setuptools] lists nothing, each package that holds an extension is found."""
    packages = options.get("packages")
    if isinstance(packages, dict):
        patterns = packages["find"].get("include", ["*"]), packages["find"].get("exclude", ())
        included, excluded = (any(fnmatchcase(package, p) for p in each) for each in patterns)
        return included and not excluded
    return "py-modules" not in options if packages is None else package in packages


def lists_packages(options: Mapping[str, Any]) -> bool:
    """`options` is [tool.setuptools]."""
    return bool(options.keys() & {"packages", "py-modules"} or options.get("package-dir"))


def import_name(project: str) -> str:
    return re.sub(r"[-.]", "_", project).lower()


def top_packages(specs: Sequence[Spec]) -> set[str]:
    paths = (Path(spec.output or spec.name.replace(".", "/")) for spec in specs)
    return {path.parts[0] for path in paths if path.parent.name}


def is_src_layout(project: str, specs: Sequence[Spec]) -> bool:
    """Tell where the Python of a project that lists no packages is. src may hold only C++."""
    tops = filter(None, [import_name(project), *top_packages(specs)])
    is_flat = any(Path(top, "__init__.py").is_file() for top in tops)
    return not is_flat and has_own_modules(Path("src"))


def has_own_modules(folder: Path) -> bool:
    return not all(map(is_generated, folder.rglob("*.py")))
