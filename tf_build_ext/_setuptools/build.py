"""The command that chooses the build folder."""

from __future__ import annotations

from setuptools.command.build import build

from .folders import substitute_folder


class TFBuild(build):
    command_name = "build"

    def finalize_options(self) -> None:
        if self.build_base == "build" and (folder := substitute_folder()):
            self.build_base = str(folder / "build")
        super().finalize_options()
