"""tf-build-ext build, with no sources: the project in the current folder."""

import json
import logging
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from .._config.pyproject import TOOL, read_table
from .._project.builder import build_in_place
from .._project.generated_files import write_generated_files
from .._project.inputs import Invocation
from .._project.project import Project, read_project
from .._shipped._rebuild import REPEAT_VARIABLE, UNDECLARED_STATUS
from .._util import log
from .._util.errors import BuildError


def build_project(config: Mapping[str, str], invocation: Invocation | None = None) -> Project:
    invocation, table = invocation or Invocation(), read_table(Path.cwd())
    has_script = table.uses_setup_py and os.path.isfile(invocation.script)
    write_generated_files(table.generated_files)
    project = None
    if table.extensions and not (has_script or invocation.options) and (project := read_project()):
        build_in_place(project, config, invocation)
    elif table.extensions or has_script:
        from .._setuptools.in_place import run_setup  # noqa: PLC0415 (setuptools loads slowly)

        project = run_setup(invocation, has_script, config)
    if project is None:
        raise BuildError(
            f"{Path.cwd()} declares no extension.",
            f"Go to a project that has [[tool.{TOOL}.extensions]] in pyproject.toml or a "
            "TFExtension in setup.py, or name sources and -o.",
        )
    return project


def rebuild_project(request: str) -> None:
    """Repeat a build for an import, which has announced that, and shows only a failure."""
    log.logger.setLevel(logging.WARNING)
    os.environ[REPEAT_VARIABLE] = request  # setup.py has no other way to receive it
    repeat = json.loads(request)
    config = {**repeat["config"], "python": sys.executable, "publish": "0"}
    invocation = Invocation(repeat["script"], repeat["options"], repeat["variables"])
    project = build_project(config, invocation)
    if repeat.get("label") not in (None, *(spec.output or spec.name for spec in project.specs)):
        raise SystemExit(UNDECLARED_STATUS)
