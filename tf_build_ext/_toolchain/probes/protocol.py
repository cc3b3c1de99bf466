"""What the scripts share: how they report, and how they import TensorFlow."""

import gc
import importlib
import importlib.util
import json
import os
import sys
from typing import Any

PREFIX = "tf-build-ext report: "
IS_LIGHT = "light" in sys.argv[1:]
WITHOUT_TENSORFLOW = "none" in sys.argv[1:]


def request() -> Any:
    return json.load(sys.stdin)


def report(**values: object) -> None:
    print("\n" + PREFIX + json.dumps(values), flush=True)


def finish(**values: object) -> None:
    """Report and leave at once: shutting TensorFlow down takes a fifth of the whole run."""
    report(**values)
    os._exit(0)


def import_tensorflow() -> Any:
    """The light import takes a fifth of the time, because it skips the package's __init__.

    The script then has to use private modules. If that fails, it is run again with a full import.
    """
    gc.disable()  # The process is short, and collections take a fifth of Python's time in it.
    spec = importlib.util.find_spec("tensorflow")
    if IS_LIGHT and spec is not None:
        sys.modules["tensorflow"] = importlib.util.module_from_spec(spec)
        # Binding all of TensorFlow's own functions would take a quarter of the time.
        set_flags = getattr(sys, "setdlopenflags", lambda flags: None)  # Windows has none
        set_flags(getattr(os, "RTLD_LAZY", 0))
        # Without errors_impl, a failed call into the C API aborts the process.
        for name in ("python.pywrap_tensorflow", "python.framework.errors_impl"):
            importlib.import_module("tensorflow." + name)
        set_flags(getattr(os, "RTLD_NOW", 0))
    return importlib.import_module("tensorflow")
