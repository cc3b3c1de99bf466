"""Build a project's ordinary extensions, and keep this machine's paths out of published ones."""

import copy
import importlib.util
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from setuptools import Extension

from .._commands.link_elf import set_run_paths
from .._commands.preprocessor import prefix_maps, short_names
from .._config.includes import read_text
from .._package.run_paths import published_run_paths
from .._util.binaries import read_binary
from .._util.process import checked, find_program
from .project import open_session


def build_ordinary(command: Any, ext: Extension, build: Callable[[Extension], None]) -> None:
    settings = open_session(command.distribution).settings
    # pyproject.toml has no way to ask for these folders, as a setup.py would.
    text = "".join(read_text(Path(source)) for source in ext.sources)
    for package in ("numpy", "pybind11"):
        if re.search(rf"(include\W+|cimport\s+){package}\b", text) and importlib.util.find_spec(
            package
        ):
            ext.include_dirs = [*ext.include_dirs, importlib.import_module(package).get_include()]
    if not (settings.publish and command.compiler.compiler_type == "unix"):
        build(ext)
        return
    command.force = True  # the build folder may hold the result of a local build
    maps = prefix_maps(short_names([*ext.include_dirs, *command.include_dirs], settings.root))
    mapped = copy.copy(ext)
    mapped.extra_compile_args = [*maps, *ext.extra_compile_args]
    build(mapped)

    # Python's own link flags often add the folder of its installation as a run path.
    library = command.get_ext_fullpath(ext.name)
    binary = read_binary(Path(library))
    if binary is None or binary.kind != "ELF":
        return
    declared = [*ext.runtime_library_dirs, *command.rpath]
    kept = published_run_paths(binary.run_paths, binary.needed, declared, ext.extra_link_args)
    if kept != binary.run_paths:
        patch = set_run_paths(find_program("patchelf", settings.path), kept)
        checked([*patch, library], settings.environ, "Reinstall patchelf.")
