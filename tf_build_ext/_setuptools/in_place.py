"""Run a project's build in place, and describe that run so that an import can repeat it."""

import contextlib
import json
import os
import runpy
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import setuptools

from .._config.precedence import with_config
from .._config.pyproject import TOOL, read_table
from .._package.inputs import Invocation
from .._shared._changes import relative
from .._shipped._rebuild import REPEAT_VARIABLE
from .._util.errors import BuildError
from . import declaration
from .project import inspected_projects, tf_extensions

_NOT_REPEATED = {"inplace", "force", "build_lib", "build_temp"}


def _repeated() -> dict[str, Any]:
    return dict(json.loads(os.environ.get(REPEAT_VARIABLE, "{}")))


def build_in_place(config: Mapping[str, str]) -> None:
    """Build the project in the current folder, as `setup.py build_ext --inplace` does."""
    repeated = _repeated()
    script = Path(repeated.get("script", "setup.py"))
    if repeated:
        config = {**repeated["config"], "python": sys.executable, "publish": "0"}
    else:
        config = {**config, "keep-going": "1"}
    nothing_declared = BuildError(
        f"{Path.cwd()} declares no extension.",
        f"Go to a project that has [[tool.{TOOL}.extensions]] in pyproject.toml or a TFExtension "
        "in setup.py, or name sources and -o.",
    )
    table = read_table(Path.cwd())
    has_script = table.uses_setup_py and script.is_file()
    if not (table.extensions or has_script):
        raise nothing_declared
    sys.argv = [str(script), "--quiet", "build_ext", "--inplace", *repeated.get("options", ())]
    projects: list[setuptools.Distribution] = []
    inspected_projects.set(projects)
    # The command's own output may be read by a shell.
    with with_config(config), contextlib.redirect_stdout(sys.stderr):
        try:
            if has_script:
                sys.path.insert(0, str(script.absolute().parent))
                runpy.run_path(str(script.absolute()), run_name="__main__")
            else:
                setuptools.setup()
        except ValueError as error:
            if not str(error).startswith("invalid pyproject.toml"):
                raise
            raise BuildError(str(error), "Correct it.") from None
    if not projects:
        raise nothing_declared


def describe_invocation(command: Any) -> Invocation:
    distribution, root = command.distribution, Path.cwd()
    declared_ns = getattr(distribution, "_tf_declared_ns", 0) or time.time_ns()
    script = Path(sys.argv[0] if sys.argv[0].endswith(".py") else distribution.script_name)
    # A tool that calls the backend leaves its own name in argv.
    if not (script.resolve().is_relative_to(root) and declaration.is_own(script)):
        script = Path("setup.py")
    switches = {spec[0] for spec in command.user_options if not spec[0].endswith("=")}
    options = []
    for key, (origin, value) in distribution.get_option_dict("build_ext").items():
        name = key.replace("_", "-")
        if origin == "command line" and key not in _NOT_REPEATED and value:
            options.append(f"--{name}" if name in switches else f"--{name}={value}")
    if command.debug and "--debug" not in options:
        options.append("--debug")
    # The project's own commands may have added sources, or generated them.
    listed = (item for ext in tf_extensions(distribution) for item in ext.sources)
    sources = [os.path.abspath(s["path"] if isinstance(s, Mapping) else s) for s in listed]
    declaration.watch_folders_of(sources)
    built = {relative(path, str(root)) for path in sources}
    files, variables = declaration.declaring_inputs(script, declared_ns)
    return Invocation(
        os.path.relpath(script),
        options,
        files,
        {
            pattern: sorted({*found, *built.intersection(declaration.sources_now(pattern))})
            for pattern, found in declaration.globs.items()
        },
        declaration.ENVIRON,
        variables,
        _repeated().get("variables"),
    )
