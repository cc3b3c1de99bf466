"""Names that Python, NumPy and setuptools have dropped."""

import collections
import collections.abc
import functools
import importlib
import inspect
import os
import pkgutil
import sys
import time
from importlib import metadata
from types import ModuleType
from typing import Any

from packaging.version import parse

from .._shared._remedies import pip_install_command
from .aliases import Unavailable, existing, merged, module

PYTHON_2_MODULES = {
    "ConfigParser": ["configparser"],
    "HTMLParser": ["html.parser"],
    "Queue": ["queue"],
    "SocketServer": ["socketserver"],
    "StringIO": ["io"],
    "Tkinter": ["tkinter"],
    "__builtin__": ["builtins"],
    "cPickle": ["pickle"],
    "cStringIO": ["io"],
    "commands": ["subprocess"],
    "copy_reg": ["copyreg"],
    "httplib": ["http.client"],
    "thread": ["_thread"],
    "urllib2": ["urllib.request", "urllib.error"],
    "urlparse": ["urllib.parse"],
}
PYTHON_2_MEMBERS = {
    "itertools": {
        "ifilter": "builtins:filter",
        "imap": "builtins:map",
        "izip": "builtins:zip",
        "izip_longest": "itertools:zip_longest",
    },
    "os": {"getcwdu": "os:getcwd"},
    "string": {name: f"string:ascii_{name}" for name in ("letters", "lowercase", "uppercase")},
    "sys": {"maxint": "sys:maxsize"},
    "urllib": {
        name: f"urllib.{place}:{name}"
        for place, names in (
            ("request", ("urlopen", "urlretrieve")),
            ("parse", ("quote", "unquote", "urlencode")),
        )
        for name in names
    },
}
PYTHON_2_METHODS = {
    "has_key": lambda value: value.__contains__,
    "next": lambda value: value.__next__,
    "iteritems": lambda value: value.items().__iter__,
    "iterkeys": lambda value: value.keys().__iter__,
    "itervalues": lambda value: value.values().__iter__,
    "viewitems": lambda value: value.items,
    "viewkeys": lambda value: value.keys,
    "viewvalues": lambda value: value.values,
}
PYTHON_2_BUILTINS = {
    "StandardError": Exception,
    "basestring": str,
    "cmp": lambda left, right: int(left > right) - int(left < right),
    "file": open,
    "long": int,
    "raw_input": input,
    "reduce": functools.reduce,
    "reload": importlib.reload,
    "unichr": chr,
    "unicode": str,
    "xrange": range,
}
_NUMPY = {
    **{kind.__name__: kind for kind in (bool, complex, float, int, object, str)},
    **dict.fromkeys(("Inf", "Infinity", "PINF", "infty"), float("inf")),
    **dict.fromkeys(("NAN", "NaN"), float("nan")),
    "NINF": float("-inf"),
    "asscalar": lambda array: array.item(),
}
_RENAMED_IN_NUMPY = {
    "alltrue": "all",
    "cumproduct": "cumprod",
    "float_": "float64",
    "product": "prod",
    "round_": "round",
    "row_stack": "vstack",
    "sometrue": "any",
    "string_": "bytes_",
    "unicode_": "str_",
}


def python_2_module(name: str) -> ModuleType:
    def refuse(attribute: str) -> None:
        raise Unavailable(f"Python 2's {name}.{attribute} is gone, and needs porting.")

    names = {old: pkgutil.resolve_name(new) for old, new in PYTHON_2_MEMBERS.get(name, {}).items()}
    sources: list[ModuleType] = existing(*PYTHON_2_MODULES.get(name, [name]))
    return merged(name, sources, refuse, **names) if names or sources[1:] else sources[0]


@functools.cache
def restore_aliases(name: str) -> None:
    """Give a module back the names that were only other words for what it still has."""
    names: dict[str, Any] = {}
    if name == "numpy":
        numpy = sys.modules[name]
        names = _NUMPY | {old: getattr(numpy, new) for old, new in _RENAMED_IN_NUMPY.items()}
    elif name == "collections":
        names = {
            word: getattr(collections.abc, word)
            for word in (
                "Callable",
                "Container",
                "Hashable",
                "Iterable",
                "Iterator",
                "Mapping",
                "MutableMapping",
                "MutableSequence",
                "MutableSet",
                "Sequence",
                "Set",
                "Sized",
            )
        }
    elif name == "inspect":
        spec = collections.namedtuple("spec", "args varargs keywords defaults")
        names = {"getargspec": lambda function: spec(*inspect.getfullargspec(function)[:4])}
    elif name == "time":
        names = {"clock": time.process_time}
    for word, value in names.items():
        vars(sys.modules[name]).setdefault(word, value)


def removed_module(name: str) -> ModuleType | None:
    """Return what stands in for a module that a later Python 3 or setuptools has removed."""
    if name == "imp":
        raise Unavailable(f"imp is gone from Python 3.12. Run: {pip_install_command('zombie-imp')}")
    if name != "pkg_resources":
        return None

    def refuse(attribute: str) -> None:
        command = pip_install_command("setuptools <81")
        raise Unavailable(f"pkg_resources.{attribute} is gone from setuptools. Run: {command}")

    def resource_filename(owner: str, path: str) -> str:
        return os.path.join(os.path.dirname(str(importlib.import_module(owner).__file__)), path)

    return module(
        name,
        refuse,
        DistributionNotFound=metadata.PackageNotFoundError,
        get_distribution=metadata.distribution,
        parse_version=parse,
        resource_filename=resource_filename,
    )
