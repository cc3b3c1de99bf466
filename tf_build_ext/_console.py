"""Print what a build says, for the fronts that setuptools does not do it for."""

from __future__ import annotations

import contextlib
import logging
import shutil
import sys
from collections.abc import Iterator

from . import _log

_ERASE = "\r\x1b[K"


class _Console(logging.Handler):
    """On a terminal, the last line shows the steps that are running."""

    def __init__(self, lowest: int) -> None:
        super().__init__()
        self.lowest = lowest

    def emit(self, record: logging.LogRecord) -> None:
        text, terminal = record.getMessage(), sys.stderr.isatty()
        if record.levelno != _log.STATUS:
            if record.levelno >= self.lowest:
                sys.stderr.write(f"{_ERASE * terminal}{text}\n")
        elif terminal:
            sys.stderr.write(_ERASE + text[: shutil.get_terminal_size().columns - 1])
        sys.stderr.flush()


@contextlib.contextmanager
def printing(lowest: int) -> Iterator[None]:
    """Print messages of this level and above, whatever the program has done to its root logger."""
    logger, console = _log.logger, _Console(lowest)
    before = logger.level, logger.propagate
    logger.addHandler(console)
    logger.setLevel(_log.STATUS)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(console)
        logger.setLevel(before[0])
        logger.propagate = before[1]
        if sys.stderr.isatty():
            sys.stderr.write(_ERASE)
