"""Find the programs that come with the plugin's dependencies."""

from __future__ import annotations

import os
import shutil
import sysconfig

from .._declare.settings import Settings
from .._errors import BuildError


def find_program(name: str, settings: Settings) -> str:
    # The environment need not be activated. Under pip's isolation, only PATH has the program.
    program = shutil.which(name, path=f"{sysconfig.get_path('scripts')}{os.pathsep}{settings.path}")
    if program is None:
        raise BuildError(f"{name} was not found.", f"Install it: pip install {name}")
    return program
