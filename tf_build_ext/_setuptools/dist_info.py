"""The metadata that an installer asks for before a wheel, and may put into it."""

from __future__ import annotations

from setuptools import Distribution
from setuptools.command.dist_info import dist_info

from .requirements import narrowed_requirements


class TFDistInfo(dist_info):
    command_name = "dist_info"
    distribution: Distribution

    def run(self) -> None:
        with narrowed_requirements(self.distribution):
            super().run()
