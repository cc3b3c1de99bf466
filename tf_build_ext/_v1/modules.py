"""The module that old code gets for `tensorflow`."""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

from .._shared._manifest import release
from .aliases import Unavailable, module
from .contrib import contrib
from .keras import keras_2, old_keras, require, restore_batch_normalization
from .libraries import rebuilding_first
from .restored import RegisterShape, restore_removed_names

PRIVATE_PACKAGES = ("compiler", "core", "python", "security", "tools", "tsl")


@functools.cache
def tensorflow_1() -> ModuleType:
    tf = importlib.import_module("tensorflow")
    v1 = importlib.import_module("tensorflow.compat.v1")
    v1.disable_v2_behavior()
    restore_removed_names(tf)
    loader: Any = importlib.import_module("tensorflow.python.framework.load_library")
    loader.load_op_library = rebuilding_first(tf.load_op_library)
    restore_batch_normalization()
    loading: Any = importlib.import_module("tensorflow.python.framework.load_library")
    loading.load_op_library = rebuilding_first(loading.load_op_library)

    def look_up(source: ModuleType, name: str) -> Any:
        if source is v1 and name == "python" and keras_2():
            return module(
                "tensorflow.python", functools.partial(look_up, sys.modules["tensorflow.python"])
            )
        if source is v1 and name in PRIVATE_PACKAGES and f"tensorflow.{name}" in sys.modules:
            return sys.modules[f"tensorflow.{name}"]
        if name == "keras" and keras_2():
            return old_keras("")
        if name == "estimator" and release(tf.__version__) >= (2, 16):
            raise Unavailable("tf.estimator is gone from TensorFlow 2.16 on. Use TensorFlow 2.15.")
        if name in ("layers", "rnn_cell"):
            require(f"TensorFlow 1's {name}")
        return getattr(source, name)

    left_out = ("estimator", *(() if keras_2() else ("layers",)))
    return module(
        "tensorflow",
        functools.partial(look_up, v1),
        __version__=tf.__version__,
        __file__=tf.__file__,
        __all__=[name for name in dir(v1) if name[0] != "_" and name not in left_out],
        nn=module("tensorflow.nn", functools.partial(look_up, v1.nn)),
        contrib=contrib(""),
        RegisterShape=RegisterShape,
        load_op_library=loader.load_op_library,
    )
