"""Narrow a project's TensorFlow requirements while its published wheel is made."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from setuptools import Distribution
from setuptools.errors import SetupError

from .._config.portable import OLDEST_TENSORFLOW, uses_op_header
from .._config.pyproject import TOOL, read_pyproject, read_table
from .._config.requirements import names_tensorflow
from .._package.requirements import compatible_versions, disagreement, narrow
from .._shared._manifest import release
from .._util import log
from .._util.errors import BuildError
from .patches import allow_rerun
from .project import inspected_projects, open_session, project_of

# setuptools' fields, and their names in pyproject.toml.
_FIELDS = {"install_requires": "dependencies", "extras_require": "optional-dependencies"}


@contextlib.contextmanager
def narrowed_requirements(distribution: Distribution) -> Iterator[None]:
    """The requirements are put back afterwards, so that an sdist of the same run is not pinned."""
    before = {field: getattr(distribution, field) for field in _FIELDS}
    try:
        _narrow(distribution)
    except BuildError as error:
        raise SetupError(str(error)) from None
    try:
        yield
    finally:
        for field, value in before.items():
            _assign(distribution, field, value)


def _narrow(distribution: Any) -> None:
    session = open_session(distribution)
    # While the backend is collecting build requirements, TensorFlow may not be installed yet.
    if not session.settings.publish or inspected_projects.get() is not None:
        return
    specs = project_of(distribution).specs
    built = sorted(session.tensorflows, key=lambda tensorflow: release(tensorflow.version))
    if on_header := all(uses_op_header(spec, Path.cwd()) for spec in specs):
        versions = compatible_versions([f"{OLDEST_TENSORFLOW}.0"], stable_abi=True)
    else:
        stable_abi, end = all(s.stable_abi for s in specs), built[-1].first_incompatible_version
        versions = compatible_versions((found.version for found in built), stable_abi, end)

    def narrowed(lines: list[str]) -> list[str]:
        return [narrow(line, versions) for line in lines]

    if not _is_static(distribution, "install_requires"):
        _assign(distribution, "install_requires", narrowed(distribution.install_requires))
    if not _is_static(distribution, "extras_require"):
        extras = {extra: narrowed(lines) for extra, lines in distribution.extras_require.items()}
        _assign(distribution, "extras_require", extras)
    if not (on_header or _on_tensorflow(distribution)):
        log.notice(
            "the wheel names no TensorFlow, so installers cannot pick one that fits. Add "
            f'"tensorflow" to {_where(distribution, "install_requires")}.'
        )
    for field, line in _on_tensorflow(distribution):
        if not (problem := disagreement(line, versions.to_range())):
            log.info(f"the wheel requires {line}")
        elif _is_static(distribution, field):
            log.notice(
                f"{problem}. Write {narrow(line, versions)!r}, or have the build do it: move it to "
                f"{_where(distribution, field)}."
            )
        else:
            log.notice(f"{problem}. Build for a TensorFlow that the project accepts.")


def may_narrow(distribution: Distribution) -> bool:
    """Tell whether a published wheel's requirements can differ from the sdist's."""
    return any(not _is_static(distribution, field) for field, _ in _on_tensorflow(distribution))


def _on_tensorflow(distribution: Any) -> list[tuple[str, str]]:
    """Return (field, requirement) for each requirement on TensorFlow."""
    lines = [("install_requires", line) for line in distribution.install_requires]
    for extra in distribution.extras_require.values():
        lines += [("extras_require", line) for line in extra]
    return [(field, line) for field, line in lines if names_tensorflow(Requirement(line))]


def _is_static(distribution: Distribution, field: str) -> bool:
    """Static metadata may not be changed, because an sdist promises that its wheels match it."""
    project = read_pyproject(Path.cwd()).get("project")
    if project is not None and _FIELDS[field] not in project.get("dynamic", ()):
        return True
    options = distribution.command_options
    return field in options.get("options", {}) or f"options.{field}" in options


def _where(distribution: Distribution, field: str) -> str:
    """Name the place in which a requirement can be narrowed."""
    key = _FIELDS[field]
    has_script = Path("setup.py").is_file() and read_table(Path.cwd()).uses_setup_py
    place = f"{field} in setup()" if has_script else f"{key} in [tool.{TOOL}]"
    if _is_static(distribution, field):
        return f"{place}, and list {key!r} under dynamic in [project]"
    return place


def _assign(distribution: Distribution, field: str, value: object) -> None:
    if value != getattr(distribution, field):
        setattr(distribution, field, value)
        setattr(distribution.metadata, field, value)
        allow_rerun(distribution, "egg_info")  # which writes the requirements
