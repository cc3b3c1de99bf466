"""Act when a framework has been imported, so that no package has to import it itself."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
import threading
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Finder:
    """It finds no module itself, and adds a step to the loader that another finder gives."""

    def __init__(self) -> None:
        self.actions: dict[str, list[Callable[[], object]]] = {}
        self._asking = threading.local()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.actions or getattr(self._asking, name, False):
            return None
        setattr(self._asking, name, True)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            setattr(self._asking, name, False)
        if execute := spec and getattr(spec.loader, "exec_module", None):

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                for action in self.actions.pop(module.__name__, ()):
                    _try(action)

            spec.loader.exec_module = execute_and_act
        return spec  # type: ignore[no-any-return]


_finder = _Finder()


def when_imported(module: str, action: Callable[[], object]) -> None:
    if sys.modules.get(module):
        _try(action)
        return
    _finder.actions.setdefault(module, []).append(action)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def _try(action: Callable[[], object]) -> None:
    """A framework that is too old must not break an import. A call on its tensors tries again."""
    with contextlib.suppress(Exception):
        action()
