"""Keras 2, under the names that its modules had in the time of TensorFlow 1."""

import functools
import importlib
import pkgutil
import re
from importlib.util import find_spec
from types import ModuleType

from .._shared._manifest import release
from .._shared._remedies import pip_install_command
from .aliases import Unavailable, existing, merged

_ENGINE = (
    "src.engine.base_layer",
    "src.engine.input_layer",
    "src.engine.input_spec",
    "models",
    "src.utils.layer_utils",
)
# Each pattern matches old modules, whose contents are now in these.
_MOVED = {
    r"engine(\.(topology|network|base_layer|training))?": _ENGINE,
    r"layers\.(advanced_activations|convolutional(_recurrent)?|core|cudnn_recurrent|embeddings"
    r"|local|merge|noise|normalization|pooling|recurrent|wrappers)": ("layers",),
    r"backend\.(tensorflow_backend|common)": ("backend", "src.backend"),
    r"objectives": ("losses",),
    r"optimizers": ("optimizers.legacy",),
    r"utils(\.(\w+_utils))?": ("utils",),
    r"": ("models",),
}
# These were never public, but much code uses them, such as K after `from keras.layers import *`.
_LOST = {
    "applications.imagenet_utils": {
        "_obtain_input_shape": "src.applications.imagenet_utils:obtain_input_shape"
    },
    "layers": {
        "K": "api._v1.keras:backend",
        **{
            name: f"api._v1.keras:{name}"
            for name in ("activations", "constraints", "initializers", "regularizers")
        },
    },
}


@functools.cache
def keras_2() -> str | None:
    """Return the name of the package that has Keras 2."""
    if find_spec("tf_keras"):
        return "tf_keras"
    return "keras" if _tensorflow() < (2, 16) and find_spec("keras") else None


def require(user: str, *packages: str) -> None:
    """Refuse unless Keras 2 and these packages, which need no more than TensorFlow, are there."""
    missing = [name for name in packages if not find_spec(name.replace("-", "_"))]
    if not keras_2():
        major, minor = _tensorflow()[:2]
        missing.append(f"tf-keras <{major}.{minor + 1}")
    if missing:
        # With its dependencies, tf-keras would replace a TensorFlow such as tensorflow-cpu.
        command = pip_install_command("--no-deps", *missing)
        names = " and ".join(name.split()[0] for name in missing)
        raise Unavailable(f"{user} needs {names}. Run: {command}")


def _tensorflow() -> tuple[int, ...]:
    return release(importlib.import_module("tensorflow").__version__)


@functools.cache
def old_keras(path: str) -> ModuleType:
    """Return the module that was keras.PATH."""
    name = f"keras.{path}".rstrip(".")
    require(name)
    # TensorFlow's copies of Keras were at python.keras._impl.keras and contrib.keras.api.keras.
    path = re.sub(r"^(_impl|api|python)(\.keras)?(\.|$)", "", path)
    moved = (new for old, places in _MOVED.items() if re.fullmatch(old, path) for new in places)
    # The public module comes first, because only it has TensorFlow 1's defaults.
    places = [
        place if place.startswith("src") else f"api._v1.keras.{place}"
        for place in (path, *moved, f"src.{path}")
    ]
    sources = existing(*(f"{keras_2()}.{place}".rstrip(".") for place in places))
    if not sources:
        raise Unavailable(f"{name} is not in Keras 2 any more, and needs porting.")
    names = {
        old: pkgutil.resolve_name(f"{keras_2()}.{new}") for old, new in _LOST.get(path, {}).items()
    }
    return merged(name, sources, lambda child: old_keras(f"{path}.{child}".lstrip(".")), **names)


def restore_batch_normalization() -> None:
    """TensorFlow looks for this layer, which slim uses, at a path that Keras's wheels lack."""
    if package := keras_2():
        layers = importlib.import_module("tensorflow.python.layers.normalization")
        real = f"{package}.src.legacy_tf_layers.normalization"
        vars(layers)["normalization"] = type(layers.normalization)(
            "normalization", vars(layers), real
        )
