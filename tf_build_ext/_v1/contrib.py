"""What is left of tf.contrib, in tf_slim and in TensorFlow itself."""

import functools
import importlib
import re
from types import ModuleType
from typing import Any

from .aliases import Unavailable, existing, merged
from .keras import old_keras, require
from .libraries import rebuilding_first

_V1 = "tensorflow.compat.v1"
# These are the packages of tf_slim that were packages of contrib.
_IN_SLIM = {
    "slim": "tf_slim",
    "layers": "tf_slim.layers",
    "framework": "tf_slim.ops",
    "losses": "tf_slim.losses",
    "metrics": "tf_slim.metrics",
    "training": "tf_slim.training",
}
_CELLS = [f"{_V1}:nn.rnn_cell"]
_FURTHER_SOURCES = {
    "framework": ["tf_slim.ops.arg_scope", "tf_slim.ops.variables"],
    "training": ["tf_slim.training.training", "tf_slim.training.evaluation"],
    "rnn": _CELLS,
    "rnn.core_rnn_cell": _CELLS,
    "rnn.core_rnn_cell_impl": _CELLS,
}
# These names went into TensorFlow with their arguments unchanged.
_STEP = ("create_global_step", "get_global_step", "get_or_create_global_step")
_IN_TENSORFLOW: dict[str, dict[str, tuple[str, ...]]] = {
    "framework": {
        f"{_V1}:train": (*_STEP, "init_from_checkpoint", "list_variables", "load_variable"),
        _V1: ("argsort", "is_tensor", "sort"),
        "tensorflow.python.util": ("nest",),
    },
    "rnn": {f"{_V1}:nn": ("static_bidirectional_rnn", "static_rnn", "static_state_saving_rnn")},
}


@functools.cache
def contrib(path: str) -> ModuleType:
    """Return the module that was tf.contrib.PATH."""
    name = f"tf.contrib.{path}".rstrip(".")
    if path.partition(".")[0] == "keras":
        return old_keras(path.partition(".")[2])
    # A package had its code in a folder such as layers/python/layers or framework/python/ops.
    short = re.sub(r"^(\w+)\.python(\.\w+)?", r"\1", path)
    package, dot, rest = short.partition(".")
    places = _FURTHER_SOURCES.get(short, [])
    if package in _IN_SLIM:
        require(name, "tf-slim")
        places = [*places, f"{_IN_SLIM[package]}{dot}{rest}"]
    elif package == "rnn":
        require(name)
    names: dict[str, Any] = {
        word: getattr(existing(place)[0], word)
        for place, words in _IN_TENSORFLOW.get(short, {}).items()
        for word in words
    }
    if path == "util.loader":
        load = importlib.import_module("tensorflow").load_op_library
        names["load_op_library"] = rebuilding_first(load)
    sources = existing(*places)
    if not (sources or names or path in ("", "util")):
        raise Unavailable(
            f"{name} is gone from TensorFlow 2. Edit the code to use its counterpart in "
            "tf.compat.v1 or Keras, or run it on TensorFlow 1.15."
        )
    if re.fullmatch(r"\w+\.python", path):
        sources = []
    return merged(name, sources, lambda child: contrib(f"{path}.{child}".lstrip(".")), **names)
