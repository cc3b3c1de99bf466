"""TensorFlow custom ops: one function for each op, and `library_path`, the file that holds them.

Importing this package picks the library that fits the running TensorFlow and loads it.
"""

import os as _os

from ._loader import load_package as _load_package

if "library_path" not in globals():  # importlib.reload runs this file again
    _names = _load_package(__name__, _os.path.dirname(__file__))
_IS_TENSORFLOW_PLUGIN = True  # AutoGraph leaves the functions of such a module alone
__all__ = [name for name in _names if not name.startswith("_")]
__dir__ = __all__.copy
globals().update(_names)
