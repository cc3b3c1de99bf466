"""Tell apart builds of one TensorFlow version by absl's inline namespace.

The namespace is part of most C++ symbols that an op imports. PyPI's TensorFlow has its own absl,
and conda-forge's takes a later one from the environment.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any


def absl_namespace(include_dirs: Iterable[str | os.PathLike[str]]) -> str | None:
    """Return the namespace, such as lts_20230802, of the first absl in these folders."""
    for folder in include_dirs:
        try:
            with open(os.path.join(folder, "absl", "base", "options.h"), "rb") as file:
                options = file.read()
        except OSError:
            continue
        name = re.search(rb"(?m)^#define ABSL_OPTION_INLINE_NAMESPACE_NAME (\w+)", options)
        return name[1].decode() if name else None
    return None


def with_running_absl(libraries: list[Any]) -> list[Any]:
    """Keep the libraries that have the running TensorFlow's absl, if there is such a choice.

    Where none has it they all stay, because one that imports nothing of absl still loads.
    """
    if len({library["tensorflow"].get("absl") for library in libraries}) == 1:
        return libraries
    running = _running_namespace()
    matching = [library for library in libraries if library["tensorflow"].get("absl") == running]
    return matching or libraries


def absl_mismatch(library: Mapping[str, Any]) -> str:
    """Return a line that explains a failed load, if the running TensorFlow has another absl."""
    built, running = library["tensorflow"].get("absl"), _running_namespace()
    if not built or not running or built == running:
        return ""
    return (
        f"It was built with absl {built}, and this TensorFlow has absl {running}. A version's "
        "builds from different sources, such as PyPI and conda-forge, need a library each.\n"
    )


def _running_namespace() -> str | None:
    import tensorflow as tf

    own = tf.sysconfig.get_include()
    # Without TensorFlow's headers, those of the environment may belong to any other package.
    return absl_namespace([own, os.path.join(sys.prefix, "include")] if os.path.isdir(own) else [])
