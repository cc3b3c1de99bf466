"""Rebuild a project's `output` libraries before old code loads them, and help it to find them."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._config.pyproject import read_table
from .._shipped._loader import is_registered
from .._shipped._rebuild import Build, up_to_date
from .._util.files import record_of
from .loading import is_own

_declared: list[Path] = []


def rebuild_declared(project: Path) -> None:
    """Rebuild those of pyproject.toml now, because ctypes or another process may load them."""
    for extension in read_table(project).extensions:
        if output := extension.get("output"):
            _declared.append(project / output)
            _rebuild(_declared[-1].resolve())


def rebuilding_first(load: Callable[[str], Any]) -> Callable[[str], Any]:
    def load_library(library_filename: str) -> Any:
        caller = sys._getframe(1).f_globals
        is_ours = is_own(caller.get("__file__", ""), caller.get("__name__", ""))
        if is_ours and (own := _in_place_of(Path(library_filename))):
            print(
                f"tf-build-ext: there is no {library_filename}, so {own} is loaded.",
                file=sys.stderr,
            )
            return load(str(own))
        _rebuild(Path(library_filename).resolve())
        module, graph = load(library_filename), sys.modules["tensorflow"].Graph()
        # TensorFlow 1 listed the definitions. An op's keyword-only function has its name.
        made = (
            x for x, y in vars(module).items() if getattr(y, "__module__", 0) == module.__name__
        )
        names = [name for name in made if is_registered(graph, name)]
        definitions = list(map(graph.op_def_for_type, names))
        module.OP_LIST = sys.modules["tensorflow.core.framework.op_def_pb2"].OpList(op=definitions)
        return module

    return load_library


def _in_place_of(absent: Path) -> Path | None:
    """A path may be of the author's machine, or start elsewhere. Its end has to single one out."""
    if absent.exists():
        return None
    for length in range(1, len(absent.parts) + 1):
        found = [path for path in _declared if path.parts[-length:] == absent.parts[-length:]]
        if len(found) == 1:
            return found[0] if found[0].is_file() else None
    return None


@functools.cache
def _rebuild(library: Path) -> None:
    if record_of(library).is_file():
        up_to_date(Build(os.path.basename(library), str(record_of(library))))
