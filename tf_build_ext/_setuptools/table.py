"""Give setuptools what [tool.tf-build-ext] declares, as setup() would."""

import codecs
import re
from pathlib import Path
from typing import Any

from setuptools import find_namespace_packages
from setuptools.discovery import FlatLayoutPackageFinder

from .._config.pyproject import read_pyproject, read_table
from .._config.spec import Spec
from .._project.generated_files import write_generated_files
from .._project.project import (
    has_own_modules,
    import_name,
    is_src_layout,
    lists_packages,
    top_packages,
)
from .._util.errors import BuildError
from .._util.files import read_or_empty
from .extension import InvalidDeclaration, TFExtension, spec_of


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
    write_generated_files(table.generated_files)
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
        _find_packages(distribution, [spec_of(ext, ext.name) for ext in extensions])


def _find_packages(distribution: Any, specs: list[Spec]) -> None:
    """List the packages of a project that lists none.

    setuptools would take a folder of C++, such as csrc or src, for a package.
    """
    pyproject = read_pyproject(Path.cwd())
    if (
        any(getattr(distribution, key) is not None for key in ("packages", "py_modules"))
        or distribution.package_dir
        or lists_packages(pyproject.get("tool", {}).get("setuptools", {}))
        or re.search(
            rb"(?m)^\[options\.packages|^(packages|py_modules)\b", read_or_empty("setup.cfg")
        )
    ):
        return
    name = import_name(str(pyproject.get("project", {}).get("name", "")))
    folder, tops = Path(), top_packages(specs)
    if is_src_layout(name, specs):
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
        if has_own_modules(folder.joinpath(*package.split(".")))
    ]
