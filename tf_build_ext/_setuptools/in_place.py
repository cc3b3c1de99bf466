"""Have setuptools build in place, and describe that run so that an import can repeat it."""

import contextlib
import json
import logging
import os
import runpy
import sys
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import setuptools

from .._config.precedence import with_config
from .._project.declaration import is_own
from .._project.inputs import Invocation
from .._project.project import Project
from .._shipped._rebuild import REPEAT_VARIABLE
from .._util.errors import BuildError
from .project import inspected_projects, project_of

_NOT_REPEATED = {"inplace", "force", "build_lib", "build_temp"}


def run_setup(
    invocation: Invocation, has_script: bool, config: Mapping[str, str]
) -> Project | None:
    """Run `setup.py build_ext --inplace`, and return the project if it has a TFExtension."""
    script = Path(invocation.script).absolute()
    sys.argv = [invocation.script, "--quiet", "build_ext", "--inplace", *invocation.options]
    projects: list[setuptools.Distribution] = []
    inspected_projects.set(projects)
    # A build in place needs no name, so setuptools' failure to guess one is no news.
    logging.getLogger().addFilter(lambda record: "impossible to derive" not in str(record.msg))
    # adopt writes that table, and the user can do nothing about this.
    warnings.filterwarnings("ignore", ".*ext-modules.* is still .experimental")
    # The command's own output may be read by a shell.
    with with_config(config), contextlib.redirect_stdout(sys.stderr):
        try:
            if has_script:
                sys.path.insert(0, str(script.parent))
                runpy.run_path(str(script), run_name="__main__")
            else:
                setuptools.setup()
        except ValueError as error:
            if not str(error).startswith("invalid pyproject.toml"):  # it has no type of its own
                raise
            raise BuildError(str(error), "Correct it.") from None
    return project_of(projects[-1]) if projects else None


def describe_invocation(command: Any) -> Invocation:
    distribution = command.distribution
    script = Path(sys.argv[0] if sys.argv[0].endswith(".py") else distribution.script_name)
    # A tool that calls the backend leaves its own name in argv.
    if not (script.resolve().is_relative_to(Path.cwd()) and is_own(script)):
        script = Path("setup.py")
    switches = {spec[0] for spec in command.user_options if not spec[0].endswith("=")}
    options = []
    for key, (origin, value) in distribution.get_option_dict("build_ext").items():
        name = key.replace("_", "-")
        if origin == "command line" and key not in _NOT_REPEATED and value:
            options.append(f"--{name}" if name in switches else f"--{name}={value}")
    if command.debug and "--debug" not in options:
        options.append("--debug")
    variables = json.loads(os.environ.get(REPEAT_VARIABLE, "{}")).get("variables")
    declared_ns = getattr(distribution, "_tf_declared_ns", 0) or time.time_ns()
    return Invocation(os.path.relpath(script), options, variables, declared_ns)
