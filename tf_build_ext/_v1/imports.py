"""Give a project's own modules what their import statements meant in the time of TensorFlow 1."""

import builtins
import functools
import importlib
import os
import re
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from .aliases import Unavailable
from .contrib import contrib
from .dialect import Dialect, dialects
from .keras import keras_2, old_keras, require
from .loading import assuming_python_2, convert_in_pytest, convert_on_import, is_own
from .modules import PRIVATE_PACKAGES, tensorflow_1
from .rewrite import sibling
from .standard import (
    PYTHON_2_MEMBERS,
    PYTHON_2_MODULES,
    python_2_module,
    removed_module,
    restore_aliases,
)

_KERAS = re.compile(r"(?:tensorflow\.(?:python\.)?)?keras(?:\.(.*))?")


def install() -> None:
    if find_spec("tf_keras"):  # TensorFlow reads this when any package first imports it.
        os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
    real_import = builtins.__import__

    def import_(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        real = functools.partial(real_import, name, globals, locals, fromlist, level)
        file = isinstance(globals, dict) and globals.get("__file__")
        if not (isinstance(file, str) and is_own(file, globals.get("__name__", ""))):
            return real()
        dialect = dialects.get(os.path.abspath(file))
        is_python_2 = dialect is not None and dialect.version == 2
        if dialect and not level and globals.get("__package__") and _is_relative(dialect, name):
            is_python_2, level = True, 1
            real = functools.partial(real_import, name, globals, locals, fromlist, level)
        token = assuming_python_2.set(assuming_python_2.get() or is_python_2)
        try:
            return real() if level else _absolute(name, fromlist or (), dialect, real)
        finally:
            assuming_python_2.reset(token)

    builtins.__import__ = import_
    convert_on_import()


def _is_relative(dialect: Dialect, name: str) -> bool:
    """Tell whether `import b` means the b in the importer's package, as it did in Python 2."""
    if dialect.version == 3 or "absolute_import" in dialect.futures:
        return False
    if not sibling(dialect.path, name):
        return False
    if name in dialect.needed_modules and not _exists(name.partition(".")[0]):
        dialect.prove_python_2(f"relative `import {name}`")
    return dialect.version == 2


def _exists(top: str) -> bool:
    return top in sys.modules or find_spec(top) is not None


def _absolute(name: str, fromlist: Any, dialect: Dialect | None, real: Callable[[], Any]) -> Any:
    top = name.partition(".")[0]
    if top == "tensorflow" or (top == "keras" and not _has_own_keras()):
        return _from_tensorflow(name, fromlist, real)
    if dialect and (dialect.version == 2 or name in dialect.needed_modules):
        is_old_member = not PYTHON_2_MEMBERS.get(name, {}).keys().isdisjoint(fromlist)
        if is_old_member or (name in PYTHON_2_MODULES and not _exists(name)):
            dialect.prove_python_2(name)
            return _having(python_2_module(name), fromlist)
        if not _exists(top) and (module := removed_module(name)):
            return _having(module, fromlist)
    module = real()
    restore_aliases(top)
    if top == "pytest":
        convert_in_pytest()
    return module


@functools.cache
def _has_own_keras() -> bool:
    spec = find_spec("keras")
    return bool(spec and spec.origin and is_own(spec.origin, "keras"))


def _from_tensorflow(name: str, fromlist: Any, real: Callable[[], Any]) -> Any:
    v1 = tensorflow_1()
    top, *parts = name.split(".")
    if (keras := _KERAS.fullmatch(name)) and keras_2():
        module = old_keras(keras[1] or "")
        if top == "keras" and not fromlist:
            return old_keras("")
    elif keras:
        try:  # Parts of Keras 3, such as its data sets, do serve old code.
            module = _having(real(), fromlist)
        except ImportError:
            require(name)
            raise
        if top == "keras":
            return module
    elif parts[:1] == ["contrib"]:
        module = contrib(".".join(parts[1:]))
    elif parts == ["python"] and keras_2():
        module = v1.python
        importlib.__import__(name, fromlist=[word for word in fromlist if word != "keras"])
    elif parts and parts[0] in ("compat", *PRIVATE_PACKAGES):
        module = real()
        return module if fromlist else v1
    else:
        try:
            module = functools.reduce(getattr, parts, v1)
        except AttributeError as error:
            gone = f"{name} is not in TensorFlow 2, and needs porting."
            raise Unavailable(str(error.__cause__ or gone)) from None
    return _having(module, fromlist) if fromlist else v1


def _having(module: Any, names: Any) -> Any:
    """Python would replace the message of a name that is missing with its own."""
    for name in names:
        try:
            if name != "*":
                getattr(module, name)
        except AttributeError as error:
            raise Unavailable(str(error)) from None
    return module
