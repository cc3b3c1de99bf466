"""Give setuptools what [tool.tf-build-ext] declares, as setup() would."""

import codecs
import re
from pathlib import Path, PurePosixPath
from typing import Any

from setuptools import find_namespace_packages
from setuptools.discovery import FlatLayoutPackageFinder

from .._config.pyproject import read_pyproject, read_table
from .._util.errors import BuildError
from .._util.files import is_generated, read_or_empty
from .extension import InvalidDeclaration, TFExtension


def apply_table(distribution: Any) -> None:
    if read_or_empty("pyproject.toml").startswith(codecs.BOM_UTF8):
        raise InvalidDeclaration(
            "pyproject.toml starts with a byte order mark, which pip and setuptools refuse.",
            "Save it as UTF-8 without BOM.",
        )
    try:
        table = read_table(Path.cwd())
    except BuildError as error:
        raise InvalidDeclaration(error.cause, error.remedy) from None
    if table.dependencies is not None:
        distribution.install_requires = [
            *(distribution.install_requires or ()),
            *table.dependencies,
        ]
    if table.optional_dependencies is not None:
        extras = distribution.extras_require or {}
        distribution.extras_require = {**extras, **table.optional_dependencies}
    if table.extensions:
        extensions = [TFExtension(**arguments) for arguments in table.extensions]
        distribution.ext_modules = [*(distribution.ext_modules or ()), *extensions]
        _find_packages(distribution, extensions)


def _find_packages(distribution: Any, extensions: list[TFExtension]) -> None:
    """List the packages of a project that lists none.

    setuptools would take a folder of C++, such as csrc or src, for a package.
    """
    pyproject = read_pyproject(Path.cwd())
    configured = pyproject.get("tool", {}).get("setuptools", {})
    if (
        any(getattr(distribution, key) is not None for key in ("packages", "py_modules"))
        or distribution.package_dir
        or {"packages", "py-modules", "package-dir"} & configured.keys()
        or re.search(
            rb"(?m)^\[options\.packages|^(packages|py_modules)\b", read_or_empty("setup.cfg")
        )
    ):
        return
    paths = [PurePosixPath(ext.output or ext.name.replace(".", "/")) for ext in extensions]
    tops = {path.parts[0] for path in paths if path.parent.name}
    name = re.sub(r"[-.]", "_", str(pyproject.get("project", {}).get("name", ""))).lower()
    folder = Path()
    is_flat = any(Path(top, "__init__.py").is_file() for top in (*tops, name) if top)
    if not is_flat and any(map(_is_users_module, Path("src").rglob("*.py"))):
        folder = Path("src")
        distribution.package_dir = {"": "src"}
        tops |= {path.name for path in folder.iterdir()}
        modules = sorted(folder.glob("*.py"))
    else:
        found = FlatLayoutPackageFinder.find()
        tops |= {top for top in (*found, name) if top and Path(top, "__init__.py").is_file()}
        modules = [Path(f"{name}.py")]
    distribution.py_modules = [module.stem for module in modules if module.is_file()]
    patterns = [pattern for top in tops for pattern in (top, f"{top}.*")] or [""]
    distribution.packages = [
        package
        for package in find_namespace_packages(folder, include=patterns)
        if any(map(_is_users_module, folder.joinpath(*package.split(".")).rglob("*.py")))
    ]


def _is_users_module(path: Path) -> bool:
    return not is_generated(path)
