"""Build TensorFlow custom ops, C++ and CUDA, with setuptools."""

import importlib
import os
from typing import TYPE_CHECKING

from ._util.errors import BuildError

if TYPE_CHECKING:
    from ._load import load, load_inline
    from ._setuptools.build_ext import TFBuildExt
    from ._setuptools.extension import TFExtension

__all__ = ["BuildError", "TFBuildExt", "TFExtension", "get_include", "load", "load_inline"]

# setuptools imports this package for every project it builds, so the names load on first use.
_MODULES = {
    "TFBuildExt": "._setuptools.build_ext",
    "TFExtension": "._setuptools.extension",
    "load": "._load",
    "load_inline": "._load",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name], __name__), name)


def get_include() -> str:
    """Return the include folder that has <tf_build_ext/op.h>."""
    return os.path.join(os.path.dirname(__file__), "include")


def __dir__() -> list[str]:
    return __all__
