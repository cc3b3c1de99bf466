"""tf-build-ext adopt"""

import argparse
from pathlib import Path

from .._adopt.bazel import read_bazel
from .._adopt.choose import Adopted, Choice
from .._adopt.cmake import read_cmake
from .._adopt.copy import TIME_LIMIT, temporary_copy
from .._adopt.files import repository_files
from .._adopt.infer import INFERRED
from .._adopt.load_calls import find_load_calls
from .._adopt.model import Reading
from .._adopt.pyproject import updated_pyproject
from .._adopt.repository import Repository
from .._adopt.scripts import read_makefiles, read_scripts
from .._adopt.setup_py import read_setup_py
from .._adopt.trace import trace
from .._build.session import Session
from .._shared._remedies import join
from .._util.errors import BuildError
from .._util.files import read_or_empty, write_files
from .options import plugin_url


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "It runs the repository's shell scripts, Makefiles, CMake and BUILD files and setup.py, "
        f"each in a temporary copy and for at most {TIME_LIMIT} s, and records their compilers "
        "instead of running them. They can write only in that copy, and have no network. "
        "It changes no file but pyproject.toml."
    )
    parser.add_argument("folder", nargs="?", default=".", type=Path, metavar="FOLDER")
    parser.add_argument("--dry-run", action="store_true", help="only print")
    parser.add_argument(
        "--no-sandbox",
        action="store_true",
        help="run the repository's scripts unconfined, so that they can change any of your files",
    )


def run(arguments: argparse.Namespace, session: Session) -> None:
    root = arguments.folder.resolve()
    if not root.is_dir():
        raise BuildError(f"There is no folder {arguments.folder}.", "Name a repository's clone.")
    files = repository_files(root)
    with temporary_copy(root, files, not arguments.no_sandbox) as copy:
        readings = [
            read(copy, files) for read in (read_makefiles, read_scripts, read_cmake, read_bazel)
        ]
        readings.append(setup := read_setup_py(copy, files))
    reading, repository = Reading.of_all(readings), Repository(root, files, copy.generated)
    libraries, calls = trace(reading.commands, set(files)), list(find_load_calls(repository))
    choice = Choice(libraries, reading, calls, repository)
    adopted, notes = choice.extensions, [*reading.notes, *copy.notes, *choice.notes]
    url, path = plugin_url(), root / "pyproject.toml"
    plugin = f"tf-build-ext @ {url}" if url else "tf-build-ext"
    text = updated_pyproject(repository, choice, setup, plugin, notes)
    for extension in adopted:
        _print(extension)
    for note in dict.fromkeys(notes):
        print(f"note: {note}.")
    if not adopted:
        raise BuildError(
            f"No build of a TensorFlow op was found in {root}.",
            "Name the sources yourself, as in: tf-build-ext build op.cc op.cu -o op.so --compat",
        )
    if text == read_or_empty(path):
        print(f"{path} has them already.")
    elif arguments.dry_run:
        print(f"\n{path} would be:\n\n{text.decode()}", end="")
    else:
        write_files({path: text})
        change_folder = "" if root == Path.cwd() else f"{join(['cd', str(arguments.folder)])} && "
        print(f"Wrote {path}. To build: {change_folder}tf-build-ext build")


def _print(extension: Adopted) -> None:
    rows = [
        ("sources", list(dict.fromkeys(c.source for c in extension.library.compiles))),
        ("loaded at", extension.loaded_at or ["no call of load_op_library that was understood"]),
        ("dropped", extension.dropped),
        *(("note", [note]) for note in dict.fromkeys(extension.library.notes)),
    ]
    origin = extension.library.origin
    print(f"{extension.output}, {'from ' * (origin != INFERRED)}{origin}")
    for label, items in rows:
        if items:
            print(f"  {label}: {', '.join(items)}")
