"""Rebuild a project's `output` libraries before old code loads them."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._config.pyproject import read_table
from .._shipped._rebuild import Build, up_to_date
from .._util.files import record_of


def rebuild_declared(project: Path) -> None:
    """Rebuild those of pyproject.toml now, because ctypes or another process may load them."""
    for extension in read_table(project).extensions:
        if output := extension.get("output"):
            _rebuild((project / output).resolve())


def rebuilding_first(load: Callable[[str], Any]) -> Callable[[str], Any]:
    def load_library(library_filename: str) -> Any:
        _rebuild(Path(library_filename).resolve())
        return load(library_filename)

    return load_library


@functools.cache
def _rebuild(library: Path) -> None:
    if record_of(library).is_file():
        up_to_date(Build(os.path.basename(library), str(record_of(library))))
