"""Tell from a whole project whether it is Python 2, as most of its files do not show it."""

import ast
import functools
import itertools
import os
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .._util.files import read_or_empty
from .rewrite import is_python_3

# Only a project that has one of these is parsed.
_OLD_STATEMENT = re.compile(rb"(?m)^[ \t]*(print +[^\s(=]|except +[\w.]+ *, *\w+ *:)")
_PRINT_CALL = re.compile(rb"(?m)^[ \t]*print *\(")
_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_MAX_FILES = 1000
_MAX_ENTRIES = 20_000  # A project's folder may hold its data sets.


@dataclass(frozen=True)
class Verdict:
    witness: str  # a file that only Python 2 can parse
    is_certain: bool


def project_folder(start: Path) -> Path:
    """Return the nearest folder that is a project's top, or else the current one if it is above."""
    for folder in (start, *start.parents):
        if (folder / "pyproject.toml").is_file() or (folder / ".git").exists():
            return folder
    return Path.cwd() if start.is_relative_to(Path.cwd()) else start


def judge(root: Path, script: Path | None) -> Verdict | None:
    """Return None unless the project seems to be Python 2. A leftover file proves nothing."""
    files = list(itertools.islice(_python_files(root), _MAX_FILES))
    old = [file for file in files if _OLD_STATEMENT.search(_text(file)) and not _tree(file)]
    if not old:
        return None
    parsed = [file for file in files if _tree(file)]
    new = set(filter(_has_new_syntax, parsed))
    # Python 3 could never have run a script that needs an old file.
    needed = [file for file in _needed_by(script, files) if file in old] if script else []
    if needed and len(old) >= len(new):
        return Verdict(os.path.relpath(needed[0]), is_certain=True)
    if len(old) <= len(new):
        return None
    either = {file for file in parsed if _PRINT_CALL.search(_text(file))}
    return Verdict(os.path.relpath(old[0]), is_certain=len(old) > len(new | either))


def _has_new_syntax(file: Path) -> bool:
    tree, has_future = _tree(file), b"print_function" in _text(file)
    return tree is not None and any(is_python_3(node, has_future) for node in ast.walk(tree))


def _needed_by(script: Path, files: list[Path]) -> Iterator[Path]:
    """Old code edits sys.path freely, so a module is the project's only file of that name."""
    needed = [script]
    for file in needed:  # The list grows as imports are found.
        yield file
        for name in _modules_imported(file):
            path = name.replace(".", os.sep)
            ends = (f"{os.sep}{path}.py", f"{os.sep}{path}{os.sep}__init__.py")
            found = [other for other in files if str(other).endswith(ends)]
            beside = [x for x in found if str(x).removeprefix(str(file.parent)) in ends]
            meant = beside or found
            if len(meant) == 1 and meant[0] not in needed:
                needed += meant


def _modules_imported(file: Path) -> Iterator[str]:
    """Leave out the imports in an `if` or a function, which Python 3 may never have reached."""
    for statement in tree.body if (tree := _tree(file)) else ():
        if isinstance(statement, ast.Import | ast.ImportFrom):
            package = getattr(statement, "module", None)
            for alias in statement.names:
                parts = (f"{package}.{alias.name}" if package else alias.name).split(".")
                if parts[0] not in sys.stdlib_module_names:
                    yield from itertools.accumulate(parts, "{}.{}".format)


def _python_files(root: Path) -> Iterator[Path]:
    """Yield the shallowest first, and none of an environment's."""
    folders, left = [root], _MAX_ENTRIES
    for folder in folders:  # The list grows as folders are found.
        if folder != root and any(os.path.exists(folder / name) for name in _OF_AN_ENVIRONMENT):
            continue
        try:
            with os.scandir(folder) as listing:
                entries = list(itertools.islice(listing, min(left, _MAX_ENTRIES // 10)))
        except OSError:
            continue
        left -= len(entries)
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name.endswith(".py") and entry.is_file():
                yield Path(entry)
            elif entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                folders.append(Path(entry))


_text = functools.cache(read_or_empty)


@functools.cache
def _tree(file: Path) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of old escapes in strings
            return ast.parse(_text(file))
    except (SyntaxError, ValueError):
        return None
