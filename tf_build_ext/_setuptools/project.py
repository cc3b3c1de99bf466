"""A setuptools project as a build sees it: its extensions, its Session and its locks."""

import contextlib
import tempfile
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from setuptools import Distribution, Extension

from .._build.session import Session
from .._config.requirements import TensorFlowRequirements, read_requirements
from .._project.project import Project
from .._util.cache import acquire_lock, lock_for
from .._util.errors import BuildError
from .._util.files import digest
from .extension import TFExtension, spec_of

# While the backend runs setup.py to learn its build requirements, this collects the projects.
inspected_projects: ContextVar[list[Distribution] | None] = ContextVar("projects", default=None)


def tf_extensions(distribution: Distribution) -> list[TFExtension]:
    return [ext for ext in distribution.ext_modules or () if isinstance(ext, TFExtension)]


def full_name(distribution: Any, ext: Extension) -> str:
    return ".".join(filter(None, [distribution.ext_package, ext.name]))


def project_of(distribution: Any) -> Project:
    """Return the project as it stands now, since its own code may change the extensions."""
    ours = tf_extensions(distribution)
    others = (ext for ext in distribution.ext_modules if not isinstance(ext, TFExtension))
    return Project(
        distribution.get_name(),
        [spec_of(ext, full_name(distribution, ext)) for ext in ours],
        distribution.package_dir or {},
        _requirements(distribution),
        lambda package: package in (distribution.packages or ()),
        [full_name(distribution, ext) for ext in others],
    )


def open_session(distribution: Distribution) -> Session:
    """Each command opens its own, because a project's code may change os.environ between them."""
    return Session(Path.cwd(), _requirements(distribution), is_project=True)


def _requirements(distribution: Any) -> TensorFlowRequirements:
    runtime, extras = distribution.install_requires or (), distribution.extras_require or {}
    return read_requirements(Path.cwd(), runtime, extras)


def egg_info_lock() -> contextlib.AbstractContextManager[None]:
    """Lock the egg-info folder. A process may nest this."""
    entry = _cache_entry()
    return acquire_lock(lock_for(entry)) if entry else contextlib.nullcontext()


def folder_if_read_only() -> Path | None:
    """Return a folder for setuptools' own files, if the project's folder is read-only."""
    try:
        tempfile.TemporaryFile(dir=".").close()
        return None
    except OSError:
        if entry := _cache_entry():
            entry.mkdir(parents=True, exist_ok=True)
        return entry


def _cache_entry() -> Path | None:
    try:
        return Session(Path.cwd(), is_project=True).cache / "projects" / digest(Path.cwd())
    except BuildError:  # an sdist needs none of the settings, and a build will report the error
        return None
