"""tf-build-ext cache"""

import argparse

from .._build.session import Session
from .._util.cache import KINDS, SIZE_LIMIT, entries, size_of, trim


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=["show", "clear"],
        default="show",
        help="clear deletes everything that no running build is using",
    )


def run(arguments: argparse.Namespace, session: Session) -> None:
    for folder in session.caches:
        if arguments.action == "clear":
            trim(folder, limit=-1)
        print(folder)
        sizes = {kind: list(map(size_of, entries(folder, kind))) for kind in KINDS}
        for kind, entry_sizes in sizes.items():
            print(f"{_megabytes(sum(entry_sizes)):>12}  {KINDS[kind]} ({len(entry_sizes)})")
        total = sum(map(sum, sizes.values()))
        print(f"{_megabytes(total):>12}  in all, of at most {_megabytes(SIZE_LIMIT)}")


def _megabytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MB"
