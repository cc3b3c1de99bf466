"""What the plugin adds to setuptools' commands, apart from build_ext and sdist.

Each class is mixed into the project's own version of the command.
"""

import os
import platform
import re
import shutil
import time
from pathlib import Path
from typing import Any

from setuptools import Distribution

from .._commands.link_macho import OLDEST_MACOS
from .._project.lock import build_folder_lock
from .._util.binaries import read_binary
from .build_ext import TFBuildExt
from .build_requirements import warn_of_local_requirements
from .extension import TFExtension
from .patches import extend_commands
from .project import (
    egg_info_lock,
    folder_if_read_only,
    full_name,
    inspected_projects,
    open_session,
    tf_extensions,
)
from .requirements import narrowed_requirements
from .sdist import TFSdist

_Command: Any = object  # the real base class is chosen when they are mixed in


def install_commands(distribution: Distribution) -> None:
    mixins = (TFBdistWheel, TFBuild, TFBuildExt, TFDistInfo, TFEggInfo, TFSdist)
    extend_commands(distribution, {mixin.command_name: mixin for mixin in mixins})
    # setup.py may itself have written files by now, such as one with the version.
    vars(distribution)["_tf_declared_ns"] = time.time_ns()
    if (projects := inspected_projects.get()) is not None:
        projects.append(distribution)


class TFBuild(_Command):  # type: ignore[misc]
    command_name = "build"
    build_base: str

    def finalize_options(self) -> None:
        if self.build_base == "build" and (folder := folder_if_read_only()):
            self.build_base = str(folder / "build")
        super().finalize_options()


class TFEggInfo(_Command):  # type: ignore[misc]
    command_name = "egg_info"
    egg_base: str | None

    def finalize_options(self) -> None:
        if self.egg_base is None and (folder := folder_if_read_only()):
            self.egg_base = str(folder)
        super().finalize_options()

    def run(self) -> None:
        with egg_info_lock():
            _declare_pyinstaller_hooks(self.distribution)
            super().run()


class TFDistInfo(_Command):  # type: ignore[misc]
    """An installer asks for this metadata before the wheel, and may put it into the wheel."""

    command_name = "dist_info"

    def run(self) -> None:
        with narrowed_requirements(self.distribution):
            super().run()


class TFBdistWheel(_Command):  # type: ignore[misc]
    command_name = "bdist_wheel"

    def run(self) -> None:
        build_lock = build_folder_lock(self.get_finalized_command("build").build_base)
        with egg_info_lock(), build_lock, narrowed_requirements(self.distribution):
            if open_session(self.distribution).settings.publish:
                warn_of_local_requirements(Path.cwd())
            # Files that a killed build has left there would enter this wheel. A folder that the
            # user has named may hold other things.
            if Path(self.bdist_dir).parent == Path(self.get_finalized_command("bdist").bdist_base):
                shutil.rmtree(self.bdist_dir, ignore_errors=True)
            super().run()

    def get_tag(self) -> tuple[str, str, str]:
        python, abi, system = super().get_tag()
        if macos := re.fullmatch(r"macosx_(\d+)_(\d+)_\w+", system):
            # Python's own tag may be universal, and for a macOS that TensorFlow does not run on.
            major, minor = max(OLDEST_MACOS, (int(macos[1]), int(macos[2])))
            system = f"macosx_{major}_{minor}_{platform.machine()}"
        return (python, abi, system) if _uses_python_api(self) else ("py3", "none", system)


def _uses_python_api(bdist_wheel: Any) -> bool:
    extensions = bdist_wheel.distribution.ext_modules or ()
    if any(not isinstance(ext, TFExtension) or ext.pybind11 for ext in extensions):
        return True
    # Other plugins and build steps add modules that ext_modules does not list.
    for path in Path(bdist_wheel.bdist_dir or os.devnull).rglob("*"):
        if path.suffix in (".so", ".pyd") and b"PyInit_" in path.read_bytes():
            return True
    outputs = map(Path, bdist_wheel.get_finalized_command("build_ext").get_outputs())
    binaries = filter(None, map(read_binary, filter(Path.is_file, outputs)))
    return any(re.match("_?Py[A-Z_]", name) for binary in binaries for name in binary.unbound)


def _declare_pyinstaller_hooks(distribution: Any) -> None:
    """PyInstaller finds the hooks of installed packages through this entry point."""
    declared = distribution.entry_points or {}
    with_package = (ext for ext in tf_extensions(distribution) if not ext.output)
    extensions = sorted(with_package, key=lambda ext: ext.optional)
    if "pyinstaller40" in declared or not extensions:
        return
    line = f"hook-dirs = {full_name(distribution, extensions[0])}._pyinstaller:hook_dirs"
    distribution.entry_points = (
        f"{declared}\n[pyinstaller40]\n{line}"
        if isinstance(declared, str)
        else {**declared, "pyinstaller40": [line]}
    )
