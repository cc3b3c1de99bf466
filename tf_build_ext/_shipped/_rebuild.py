"""Rebuild a stale build in place before it is loaded. Wheels do not have this module."""

from __future__ import annotations

import ctypes
import importlib.util
import json
import os
import subprocess
import sys
import warnings
from typing import Any

from .._shared._changes import changed_inputs, changed_tensorflow
from .._shared._manifest import read_manifest
from .._shared._remedies import repeat_command
from ._loader import is_loaded

# A rebuild sets this for the project's setup.py.
REPEAT_VARIABLE = "_TF_BUILD_EXT_REPEAT"
UNDECLARED_STATUS = 3  # The build has succeeded, and the project has no extension of that name.
_ATTEMPTS = 3  # A file may be saved again while it is compiled.


class Build:
    """A generated package or an `output` library, as its record gives it now."""

    def __init__(self, name: str, record: str) -> None:
        self.name, self.record, self.folder = name, record, os.path.dirname(record)
        with open(record, encoding="utf-8") as file:
            self.inputs: Any = json.load(file)
        self.root = os.path.normpath(os.path.join(self.folder, self.inputs["root"]))

    def change(self) -> str | None:
        # A package that was copied out of its project is as good as one from a wheel.
        names = self.inputs["files"].keys() & {"pyproject.toml", self.inputs["script"]}
        if not any(os.path.isfile(os.path.join(self.root, name)) for name in names):
            return None
        change = next(changed_inputs(self.inputs, self.root), None)
        if change or self.inputs["is_output"]:
            return change
        return next(changed_tensorflow(self.inputs, read_manifest(self.name, self.folder)), None)


def rebuild_package(name: str, init_file: str) -> None:
    # A strict editable install is a tree of links to the project's files.
    record = os.path.join(os.path.dirname(os.path.realpath(init_file)), "inputs.json")
    if not os.path.isfile(record):  # as in a frozen program
        return
    build = Build(name, record)
    # This outlives the package's modules, as its library does.
    imported = vars(sys).setdefault("_tf_build_ext_imported", {})
    parent = os.path.dirname(os.path.dirname(init_file))
    if record in imported and any(
        is_loaded(os.path.join(parent, library["file"]))
        for library in read_manifest(name, build.folder)["libraries"]
    ):
        is_replaced = imported[record] != build.inputs["result"]
        if change := "it has been rebuilt" if is_replaced else build.change():
            _refuse(build, change, "TensorFlow cannot unload a library, so restart Python.")
        return
    rebuilt = up_to_date(build)
    imported[record] = rebuilt.inputs["result"]
    if rebuilt is not build:  # A later plugin has replaced the package's modules too.
        for module in [module for module in sys.modules if module.startswith(f"{name}.")]:
            del sys.modules[module]
        importlib.invalidate_caches()


def up_to_date(build: Build) -> Build:
    """Rebuild it if it is stale. If that cannot be done, raise ImportError."""
    if change := build.change():
        if obstacle := _obstacle(build):
            remedy = f"{obstacle}. To rebuild it:\n  {repeat_command(build.root, build.inputs)}"
            if "tensorflow" not in sys.modules and not importlib.util.find_spec("tensorflow"):
                remedy = "Building needs TensorFlow, so build it in an environment that has that."
            _refuse(build, change, remedy)
        else:
            build = _rebuild(build)
    if build.inputs["sanitizer"] and not hasattr(ctypes.CDLL(None), "__asan_init"):
        raise ImportError(
            f"{build.name} was built with --sanitize, so Python has to be started like this:\n"
            f"  {build.inputs['sanitizer']} {sys.executable}\n"
            f"Or build it again without the sanitizer:\n"
            f"  {repeat_command(build.root, {**build.inputs, 'sanitizer': None})}",
            name=build.name,
        )
    return build


def _is_turned_off(inputs: Any) -> bool:
    if REPEAT_VARIABLE in os.environ:  # setup.py may import its own package
        return True
    variable = os.environ.get("TF_BUILD_EXT_REBUILD", "").strip().lower()
    if variable and "rebuild" not in inputs["config"]:
        return variable in ("0", "false", "no", "off")
    return not inputs["rebuild"]


def _refuse(build: Build, change: str, remedy: str) -> None:
    message = f"{build.name} is stale, because {change}. {remedy}"
    if not _is_turned_off(build.inputs):
        raise ImportError(message, name=build.name)
    warnings.warn(message, stacklevel=4)


def _obstacle(build: Build) -> str | None:
    """Say why this process does not rebuild."""
    if _is_turned_off(build.inputs):
        return "Rebuilding on import is turned off, or was in the last build"
    if not os.access(build.folder, os.W_OK):
        return "Its folder is read-only, and has to be writable first"
    if importlib.util.find_spec("tf_build_ext") is None:
        return "An import would rebuild it if tf-build-ext were installed in this environment"
    if unset := [name for name in build.inputs["private_variables"] if not os.environ.get(name)]:
        return f"The last build had a value for {', '.join(unset)}, which has to be set again"
    return None


def _rebuild(build: Build) -> Build:
    import filelock  # The plugin depends on it.

    name = build.name
    with filelock.FileLock(os.path.join(build.root, "build", ".rebuild.lock")):
        build = Build(name, build.record)  # Another process may have built it meanwhile.
        attempts = 0
        while change := build.change():
            if (attempts := attempts + 1) > _ATTEMPTS:
                raise ImportError(f"{name} is stale after each rebuild: {change}.", name=name)
            print(f"tf-build-ext: rebuilding {name}, because {change}", file=sys.stderr, flush=True)
            build = _run_build(build)
    return build


def _run_build(build: Build) -> Build:
    name, inputs = build.name, build.inputs
    # Any later plugin has to accept these.
    repeat = {key: inputs.get(key) for key in ("label", "script", "options", "config", "variables")}
    if inputs["is_output"]:  # An adopted repository often has other ops that do not build.
        repeat["config"] = {**inputs["config"], "keep-going": "1"}
    environ = dict(os.environ)
    environ.update({key: text for key, text in inputs["variables"].items() if not environ.get(key)})
    if inputs["sanitizer"]:  # The compilers would run under it too.
        environ.pop("LD_PRELOAD", None)
    done = subprocess.run(
        [sys.executable, "-m", "tf_build_ext", "build", f"--repeat={json.dumps(repeat)}"],
        cwd=build.root,
        env=environ,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    # Another extension may have failed, or this one as an optional one, so the record decides.
    if os.path.isfile(build.record):
        after = Build(name, build.record)
        if after.inputs["built_ns"] != inputs["built_ns"]:
            return after
    reason = done.stdout.strip()
    if done.returncode == UNDECLARED_STATUS:
        reason = "Its project no longer declares an extension of that name."
        if inputs["is_output"]:
            reason += f" To use the library as it is, delete {build.record}."
    raise ImportError(f"{name} could not be rebuilt:\n{reason}", name=name)
