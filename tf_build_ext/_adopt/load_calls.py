"""Find where a repository's Python looks for its libraries."""

import ast
import fnmatch
import glob
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .paths import ROOT, Evaluator, name_of
from .repository import Repository


@dataclass(frozen=True)
class LoadCall:
    place: str  # file:line
    pattern: str  # with * for what only a run could tell
    starts_at_cwd: bool
    functions: frozenset[str] = frozenset()  # that the file takes from the library

    @property
    def is_exact(self) -> bool:
        return not glob.has_magic(self.pattern)

    def is_served_by(self, output: str) -> bool:
        """A relative path may be meant from the top of the repository, or from any folder."""
        patterns = [
            self.pattern,
            *([f"*/{self.pattern.lstrip('./')}"] if self.starts_at_cwd else []),
        ]
        return any(fnmatch.fnmatchcase(output, pattern) for pattern in patterns)


def find_load_calls(repository: Repository) -> Iterator[LoadCall]:
    """A call in a helper or in a loop counts once for each path that it gets."""
    evaluator = Evaluator(repository)
    for name, text in repository.python.items():
        # A setup.py loads only its own trials.
        if "load_op_library" not in text or posixpath.basename(name) == "setup.py":
            continue
        tree = evaluator.tree(name)
        for node in ast.walk(tree):
            if not (isinstance(node, ast.Call) and name_of(node.func) == "load_op_library"):
                continue
            for argument in [*node.args, *(keyword.value for keyword in node.keywords)][:1]:
                paths = map(posixpath.normpath, evaluator.texts(argument, name))
                for path in dict.fromkeys(re.sub(r"\*+", "*", path) for path in paths):
                    place, is_relative = f"{name}:{node.lineno}", not path.startswith(("/", "*"))
                    pattern = path.removeprefix(f"{ROOT}/")
                    yield LoadCall(place, pattern, is_relative, _functions(tree, node))


def _functions(tree: ast.Module, call: ast.Call) -> frozenset[str]:
    nodes = list(ast.walk(tree))
    assignments = (node for node in nodes if isinstance(node, ast.Assign) and node.value is call)
    names = {name_of(target) for node in assignments for target in node.targets} - {""}
    attributes = (node for node in nodes if isinstance(node, ast.Attribute))
    taken = (node.attr for node in attributes if node.value is call or name_of(node.value) in names)
    return frozenset(name for name in taken if not name.startswith("_") and name != "OP_LIST")
