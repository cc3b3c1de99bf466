"""The entry point that setuptools calls for every project.

The rest of the plugin is imported only where it is used, so that other projects do not wait 0.15 s.
"""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from setuptools import Distribution


def install(distribution: Distribution) -> None:
    """Add the extensions of pyproject.toml, and extend the commands of a project that has any."""
    # Tools also make a Distribution of their own, with no script, in a project's folder.
    if distribution.script_name and _pyproject_names_plugin():
        from .table import apply_table  # noqa: PLC0415

        apply_table(distribution)
    module = sys.modules.get(f"{__package__}.extension")
    extensions = getattr(distribution, "ext_modules", None) or ()
    if module and any(isinstance(extension, module.TFExtension) for extension in extensions):
        from .commands import install_commands  # noqa: PLC0415

        install_commands(distribution)


def _pyproject_names_plugin() -> bool:
    try:
        with open("pyproject.toml", encoding="utf-8") as file:
            return re.search(r"(?i)tf.?build.?ext", file.read()) is not None
    except UnicodeDecodeError:  # setuptools cannot read it either, and read_table says why
        return True
    except OSError:
        return False
