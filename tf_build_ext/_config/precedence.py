"""Merge a build's settings: a config setting beats a variable, which beats pyproject.toml."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .._shared._remedies import join
from .._util import log
from .._util.errors import BuildError, suggest

# setup.py has no way to receive config settings, so they reach the build through this variable.
CONFIG_VARIABLE = "_TF_BUILD_EXT_CONFIG"
# Each config setting has a variable, or none, and a description if it is a key of pyproject.toml.
SETTINGS = {
    "cache-dir": ("TF_BUILD_EXT_CACHE_DIR", "The folder of the cache."),
    "launcher": ("TF_BUILD_EXT_LAUNCHER", "A command to put before each compile, such as ccache."),
    "precompile": ("TF_BUILD_EXT_PRECOMPILE", "Make and use precompiled headers."),
    "publish": ("TF_BUILD_EXT_PUBLISH", "The wheel is for other machines."),
    "python": ("TF_BUILD_EXT_PYTHON", "The interpreters whose TensorFlow to build against."),
    # TF_BUILD_EXT_REBUILD is read by the import, not by the build.
    "rebuild": (None, "Importing an editable install rebuilds it after a change."),
    "verbose": ("TF_BUILD_EXT_VERBOSE", "Print every command."),
    "debug": (None, "Build for a debugger."),
    # In the file, these two are keys of each extension.
    "cuda-archs": ("TF_CUDA_COMPUTE_CAPABILITIES", None),
    "cuda": (None, None),
}
FILE_SETTINGS = {key: description for key, (_, description) in SETTINGS.items() if description}
_OF_SETUPTOOLS = (
    *("--build-option", "--global-option", "editable-mode", "editable_mode", "tag-build"),
    *("tag-date", "quiet", "--quiet", "--verbose"),
)
_SEPARATORS = {"python": os.pathsep, "cuda-archs": ","}


class Value(NamedTuple):
    text: str
    origin: str  # where the user gave it, for messages


def merge(
    config: Mapping[str, str], environ: Mapping[str, str], in_file: Mapping[str, object]
) -> dict[str, Value]:
    """Return the variables, and each setting under its key. What is empty counts as unset."""
    variables = {name: Value(text, name) for name, text in environ.items() if name not in SETTINGS}
    sources = (
        {
            key: Value(_text(key, value), f"{key} in pyproject.toml")
            for key, value in in_file.items()
        },
        variables,
        {key: variables[name] for key, (name, _) in SETTINGS.items() if name in variables},
        {key: Value(text, f"the setting {key}") for key, text in config.items()},
    )
    return {
        name: Value(text.strip(), origin)
        for source in sources
        for name, (text, origin) in source.items()
        if text.strip()
    }


def config_of(environ: Mapping[str, str]) -> dict[str, str]:
    return dict(json.loads(environ.get(CONFIG_VARIABLE) or "{}"))


def _text(key: str, value: object) -> str:
    if isinstance(value, str | int):
        return str(value)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        if key == "launcher":
            return join(value)
        if key in _SEPARATORS:
            return _SEPARATORS[key].join(value)
    raise BuildError(f"{key} in pyproject.toml is {value!r}.", "Give a string, true or false.")


def own_config_settings(given: Mapping[str, str | list[str]]) -> dict[str, str]:
    """Pick the plugin's settings from an installer's, and warn of those that nothing reads."""
    own = {}
    for key, value in given.items():
        values = [value] if isinstance(value, str) else list(map(str, value))
        if key in _SEPARATORS:
            own[key] = _SEPARATORS[key].join(values)
        elif key in SETTINGS:
            own[key] = values[-1]
        elif key not in _OF_SETUPTOOLS:
            nearest = suggest(key.lower().removeprefix("tf_build_ext_"), SETTINGS)
            log.notice(f"warning: the config setting {key!r} is unknown, and ignored. {nearest}")
    return own


@contextlib.contextmanager
def with_config(config: Mapping[str, str]) -> Iterator[None]:
    """Add config settings for the builds that this process and its children run."""
    before = os.environ.get(CONFIG_VARIABLE, "")
    os.environ[CONFIG_VARIABLE] = json.dumps({**config_of(os.environ), **config})
    try:
        yield
    finally:
        os.environ[CONFIG_VARIABLE] = before
