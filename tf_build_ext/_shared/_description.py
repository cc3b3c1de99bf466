"""Read the JSON of a library on <tf_build_ext/op.h>. The load check runs this on Python 3.6."""

import ctypes
import json
from typing import Any


def read_description(library: Any) -> Any:
    """Return None if the library has no op on the header, as of this release of it."""
    return read_json(library.tfop_describe) if hasattr(library, "tfop_run") else None


def read_json(function: Any, *arguments: object) -> Any:
    function.restype = ctypes.c_char_p
    return json.loads(function(*arguments))
