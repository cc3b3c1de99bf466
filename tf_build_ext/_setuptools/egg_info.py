"""The project's metadata, which every kind of build writes first."""

from __future__ import annotations

from setuptools.command.egg_info import egg_info

from .folders import project_lock, substitute_folder


class TFEggInfo(egg_info):
    command_name = "egg_info"
    egg_base: str | None

    def finalize_options(self) -> None:
        if self.egg_base is None and (folder := substitute_folder()):
            self.egg_base = str(folder)
        super().finalize_options()

    def run(self) -> None:
        with project_lock():
            super().run()
