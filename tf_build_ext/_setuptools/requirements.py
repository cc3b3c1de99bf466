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
from .extension import spec_of
from .patches import allow_rerun
from .project import inspected_projects, open_session, tf_extensions

# setuptools' fields, and their names in pyproject.toml.
_FIELDS = {"install_requires": "dependencies", "extras_require": "optional-dependencies"}


@contextlib.contextmanager
def narrowed_requirements(distribution: Distribution) -> Iterator[None]:
    """The requirements are put back afterwards, so that an sdist of the same run is not pinned."""
    before = {field: getattr(distribution, field) for field in _FIELDS}
    try:
        after = _narrowed(distribution, before)
    except BuildError as error:
        raise SetupError(str(error)) from None
    _assign(distribution, after)
    try:
        yield
    finally:
        _assign(distribution, {field: before[field] for field in after})


def _narrowed(distribution: Distribution, fields: dict[str, Any]) -> dict[str, Any]:
    session = open_session(distribution)
    # While the backend is collecting build requirements, TensorFlow may not be installed yet.
    if not session.settings.publish or inspected_projects.get() is not None:
        return {}
    chosen = session.tensorflows
    built = [tensorflow.version for tensorflow in chosen]
    stable_abi = all(ext.stable_abi for ext in tf_extensions(distribution))
    newest = max(chosen, key=lambda tensorflow: release(tensorflow.version))
    specs = (spec_of(ext, ext.name) for ext in tf_extensions(distribution))
    if portable := all(uses_op_header(spec, Path.cwd()) for spec in specs):
        versions = compatible_versions([f"{OLDEST_TENSORFLOW}.0"], stable_abi=True)
    else:
        versions = compatible_versions(built, stable_abi, newest.first_incompatible_version)

    after: dict[str, Any] = {}
    if not _is_static(distribution, "install_requires"):
        after["install_requires"] = [narrow(line, versions) for line in fields["install_requires"]]
    if not _is_static(distribution, "extras_require"):
        after["extras_require"] = {
            extra: [narrow(line, versions) for line in lines]
            for extra, lines in fields["extras_require"].items()
        }
    fields = {**fields, **after}
    if not (portable or _on_tensorflow(fields)):
        log.notice(
            "the wheel names no TensorFlow, so installers cannot pick one that fits. Add "
            f'"tensorflow" to {_where(distribution, "install_requires")}.'
        )
    for field, line in _on_tensorflow(fields):
        if not (problem := disagreement(line, versions.to_range())):
            log.info(f"the wheel requires {line}")
        elif field in after:
            log.notice(f"{problem}. Build for a TensorFlow that the project accepts.")
        else:
            log.notice(
                f"{problem}. Write {narrow(line, versions)!r}, or have the build do it: move it to "
                f"{_where(distribution, field)}."
            )
    return after


def may_narrow(distribution: Distribution) -> bool:
    """Tell whether a published wheel's requirements can differ from the sdist's."""
    fields = {field: getattr(distribution, field) for field in _FIELDS}
    return any(not _is_static(distribution, field) for field, _ in _on_tensorflow(fields))


def _on_tensorflow(fields: dict[str, Any]) -> list[tuple[str, str]]:
    """Return (field, requirement) for each requirement on TensorFlow."""
    lines = [("install_requires", line) for line in fields["install_requires"]]
    for extra in fields["extras_require"].values():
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


def _assign(distribution: Distribution, fields: dict[str, Any]) -> None:
    for field, value in fields.items():
        setattr(distribution, field, value)
        setattr(distribution.metadata, field, value)
        # egg_info writes the requirements, so it must run again.
        allow_rerun(distribution, "egg_info")
