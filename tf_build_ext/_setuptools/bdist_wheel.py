"""A wheel's tags and requirements."""

from __future__ import annotations

import json
import platform
from pathlib import Path
from typing import TYPE_CHECKING

from .extension import TFExtension
from .requirements import narrowed_requirements

if TYPE_CHECKING:
    from setuptools.command.bdist_wheel import bdist_wheel as _Base
else:  # the project's command may come from setuptools or from wheel
    _Base = object


class TFBdistWheel(_Base):
    command_name = "bdist_wheel"

    def run(self) -> None:
        with narrowed_requirements(self.distribution):
            super().run()

    def get_tag(self) -> tuple[str, str, str]:
        python, abi, system = super().get_tag()
        # A universal Python makes universal wheels, but TensorFlow has one architecture.
        system = system.replace("universal2", platform.machine())
        return (python, abi, system) if self._tf_uses_python() else ("py3", "none", system)

    def _tf_uses_python(self) -> bool:
        if any(
            not isinstance(each, TFExtension) or each.pybind11
            for each in self.distribution.ext_modules or ()
        ):
            return True
        build_ext = self.get_finalized_command("build_ext")
        manifests = [
            Path(each) for each in build_ext.get_outputs() if each.endswith("manifest.json")
        ]
        return any(
            library.get("uses_python")
            for path in filter(Path.is_file, manifests)
            for library in json.loads(path.read_bytes())["libraries"]
        )
