"""Load a portable library without importing TensorFlow, and report how it describes itself."""

import ctypes
import importlib
import os
import sys

from . import protocol


def main() -> None:
    if os.name != "nt":  # Elsewhere the library names this one, though it imports nothing from it.
        ctypes.CDLL(os.environ["_TF_BUILD_EXT_FRAMEWORK"], os.RTLD_LAZY)
    read = importlib.import_module("tf_build_ext._shared._description").read_description
    description = read(ctypes.CDLL(protocol.request()["library"]))
    protocol.finish(description=description, keeps_denormals=sys.float_info.min / 2 > 0)
