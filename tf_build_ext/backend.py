"""setuptools' build backend, with the plugin's config settings and build requirements."""

import contextlib
import functools
import inspect
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from setuptools import Distribution, build_meta

from ._config.precedence import own_config_settings, with_config
from ._config.pyproject import read_table
from ._setuptools.build_requirements import build_requirements
from ._setuptools.patches import without_setup_py
from ._setuptools.project import inspected_projects
from ._util.errors import BuildError

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]
_Hook = TypeVar("_Hook", bound=Callable[..., Any])


def _hook(function: _Hook) -> _Hook:
    """Apply a hook's config settings, and turn an expected error into its message."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def hook(*arguments: Any, **keywords: Any) -> Any:
        given = signature.bind(*arguments, **keywords).arguments.get("config_settings")
        try:
            script = (
                contextlib.nullcontext if read_table(Path.cwd()).uses_setup_py else without_setup_py
            )
            with with_config(own_config_settings(given or {})), script():
                return function(*arguments, **keywords)
        except BuildError as error:
            raise SystemExit(f"error: {error}") from None

    return cast(_Hook, hook)


@_hook
def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    projects: list[Distribution] = []
    token = inspected_projects.set(projects)
    try:
        requirements = build_meta.get_requires_for_build_wheel(config_settings)
        if requirements and not projects:  # with setup_requires, setuptools stops before our hook
            with tempfile.TemporaryDirectory() as folder:
                build_meta.prepare_metadata_for_build_wheel(folder, config_settings)
    finally:
        inspected_projects.reset(token)
    return [*requirements, *(build_requirements(projects[-1]) if projects else ())]


get_requires_for_build_editable = get_requires_for_build_wheel
get_requires_for_build_sdist = _hook(build_meta.get_requires_for_build_sdist)
prepare_metadata_for_build_wheel = _hook(build_meta.prepare_metadata_for_build_wheel)
prepare_metadata_for_build_editable = _hook(build_meta.prepare_metadata_for_build_editable)
build_wheel = _hook(build_meta.build_wheel)
build_editable = _hook(build_meta.build_editable)
build_sdist = _hook(build_meta.build_sdist)
