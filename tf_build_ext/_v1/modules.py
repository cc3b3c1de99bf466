"""The module that old code gets for `tensorflow`."""

import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .._shared._manifest import release
from .._shared._remedies import pip_install_command
from .libraries import rebuilding_first
from .restored import RegisterShape, restore_removed_names

PRIVATE_PACKAGES = ("compiler", "core", "python", "security", "tools", "tsl")
_WITHOUT_KERAS_2 = (2, 16)


class Unavailable(ImportError):
    """Old code needs what today's TensorFlow lacks. The message has the way forward."""


def _module(name: str, look_up: Callable[[str], Any], **names: Any) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(names, __getattr__=look_up)
    return module


@functools.cache
def tensorflow_1() -> ModuleType:
    if importlib.util.find_spec("tf_keras"):
        os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
    tf = importlib.import_module("tensorflow")
    v1 = importlib.import_module("tensorflow.compat.v1")
    v1.disable_v2_behavior()
    restore_removed_names(tf)

    def look_up(module: ModuleType, name: str) -> Any:
        if module is v1 and name in PRIVATE_PACKAGES and f"tensorflow.{name}" in sys.modules:
            return sys.modules[f"tensorflow.{name}"]
        if release(tf.__version__) >= _WITHOUT_KERAS_2:
            _refuse_if_gone(name, release(tf.__version__))
        return getattr(module, name)

    load_op_library = rebuilding_first(tf.load_op_library)
    loader = _contrib("tf.contrib.util.loader", load_op_library=load_op_library)
    return _module(
        "tensorflow",
        functools.partial(look_up, v1),
        __version__=tf.__version__,
        __file__=tf.__file__,
        __all__=[
            name for name in dir(v1) if name[0] != "_" and name not in ("layers", "estimator")
        ],
        nn=_module("tensorflow.nn", functools.partial(look_up, v1.nn)),
        contrib=_contrib("tf.contrib", util=_contrib("tf.contrib.util", loader=loader)),
        RegisterShape=RegisterShape,
        load_op_library=load_op_library,
    )


def _refuse_if_gone(name: str, version: tuple[int, ...]) -> None:
    if name == "estimator":
        raise Unavailable("tf.estimator is gone from TensorFlow 2.16 on. Use TensorFlow 2.15.")
    if name in ("layers", "rnn_cell") and not importlib.util.find_spec("tf_keras"):
        # A later tf-keras would bring a later TensorFlow with it.
        command = pip_install_command(f"tf-keras <{version[0]}.{version[1] + 1}")
        raise Unavailable(f"TensorFlow 1's {name} needs Keras 2. Install it: {command}")


def _contrib(path: str, **names: Any) -> ModuleType:
    def refuse(name: str) -> None:
        if name.startswith("__"):
            raise AttributeError(name)
        counterpart = "its counterpart in tf.compat.v1 or Keras"
        if name in ("slim", "layers", "framework"):
            counterpart = f"tf_slim ({pip_install_command('tf-slim')}), which has most of it"
        raise Unavailable(
            f"{path}.{name} is gone from TensorFlow 2. Edit the code to use {counterpart}, or run "
            "it on TensorFlow 1.15."
        )

    return _module(path, refuse, **names)
