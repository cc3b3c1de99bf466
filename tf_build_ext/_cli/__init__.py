"""The command-line front. Each subcommand is a module with `configure` and `run`."""

from __future__ import annotations

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence

from .._errors import BuildError, disk_errors
from .._log import logger

_COMMANDS = {
    "doctor": "show what a build would use, and each problem with its remedy",
    "inspect": "show what a wheel, a library or an installed package was built for",
    "repair": "check a wheel, and make it portable with auditwheel, delocate or delvewheel",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser("tf-build-ext", description="Build TensorFlow custom ops.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in words[:1]:
            module = importlib.import_module(f".{name}", __name__)
            module.configure(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(words)

    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        with disk_errors():
            arguments.run(arguments)
    except BuildError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
