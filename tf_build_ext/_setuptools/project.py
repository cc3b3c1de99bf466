"""What a setuptools distribution says about the build."""

from __future__ import annotations

from pathlib import Path

from setuptools import Distribution

from .._declare.requirements import Wanted, read_wanted
from .extension import TFExtension


def tf_extensions(distribution: Distribution) -> list[TFExtension]:
    return [each for each in distribution.ext_modules or () if isinstance(each, TFExtension)]


def wanted_by(distribution: Distribution) -> Wanted:
    runtime = getattr(distribution, "install_requires", None) or ()
    return read_wanted(Path.cwd(), runtime, getattr(distribution, "extras_require", None) or {})
