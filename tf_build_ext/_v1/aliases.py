"""Modules of an old name, whose contents are now elsewhere."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

_ABSENT = object()


class Unavailable(ImportError):
    """Old code needs what is gone or not installed. The message has the way forward."""


def module(name: str, look_up: Callable[[str], Any], /, **names: Any) -> ModuleType:
    """Return a module that asks `look_up` for the names that it lacks."""

    def get(attribute: str) -> Any:
        try:
            return look_up(attribute)
        except Unavailable as error:  # hasattr expects an AttributeError.
            raise AttributeError(str(error)) from error

    made = ModuleType(name)
    vars(made).update(names, __getattr__=get)
    return made


def merged(
    name: str, sources: Iterable[Any], child: Callable[[str], Any], /, **names: Any
) -> ModuleType:
    """Return a module with the names of all sources. `child` gives a submodule, or raises."""
    sources = list(sources)

    def look_up(attribute: str) -> Any:
        if attribute == "__all__":
            # A source's own `tf` must not replace the importer's.
            words = (word for source in sources for word in dir(source))
            return [word for word in (*names, *words) if word[0] != "_" and word != "tf"]
        if attribute.startswith("__") and attribute != "__version__":
            raise AttributeError(attribute)
        values = (getattr(source, attribute, _ABSENT) for source in sources)
        value = next((value for value in values if value is not _ABSENT), _ABSENT)
        if value is _ABSENT:
            return child(attribute)
        try:  # A submodule has old names too.
            return child(attribute) if isinstance(value, ModuleType) else value
        except Unavailable:
            return value

    return module(name, look_up, __dir__=lambda: look_up("__all__"), **names)


def existing(*names: str) -> list[Any]:
    """Import those of the modules that exist. `module:attribute` names an object."""
    found = []
    for name in names:
        try:
            found.append((pkgutil.resolve_name if ":" in name else importlib.import_module)(name))
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
    return found
