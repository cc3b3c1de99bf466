"""The tf-build-ext command.

Each subcommand is a module with `configure(parser)` and `run(arguments, session)`. It may also have
LOG_LEVEL, the lowest level to print, and `split_arguments`, for flags that argparse cannot read.
"""

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from .._build.session import Session
from .._util import log
from .._util.errors import BuildError, disk_errors

_COMMANDS = {
    "build": "build the project in this folder in place, or one library from sources",
    "check": "make inputs from each op's shapes, and try to prove the op wrong",
    "adopt": "read a repository's own build files, and declare its ops in pyproject.toml",
    "flags": "print the flags for a Makefile or CMake",
    "new": "write a project with one op, its gradient, its tests and its cibuildwheel set-up",
    "doctor": "show what a build would use, and each problem with its remedy",
    "inspect": "show what a wheel, a library or an installed package was built for",
    "repair": "check a wheel, and make it portable with auditwheel, delocate or delvewheel",
    "cache": "show or clear the cache",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser("tf-build-ext", description="Build TensorFlow custom ops.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    parsers = {
        name: commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, summary in _COMMANDS.items()
    }
    if not words or words[0] not in _COMMANDS:
        parser.parse_args(words[:1])  # this prints the help or the error, and exits
    module, parser = importlib.import_module(f".{words[0]}", __name__), parsers[words[0]]
    module.configure(parser)
    own, compiler_flags = getattr(module, "split_arguments", lambda rest: (rest, []))(words[1:])
    arguments = parser.parse_intermixed_args(own, argparse.Namespace(compiler_flags=compiler_flags))

    session = Session(Path.cwd(), is_project=True)
    try:
        with disk_errors(), log.printing(getattr(module, "LOG_LEVEL", logging.INFO)):
            if getattr(arguments, "python", None):
                session.override(pythons=(arguments.python,), pythons_from="--python")
            module.run(arguments, session)
    except BuildError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
