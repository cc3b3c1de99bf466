"""Find where a repository's Python looks for its libraries."""

import ast
import fnmatch
import glob
import posixpath
import re
import sysconfig
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._util.files import read_or_empty
from .python_source import parse_leniently

_ROOT = "/repository"  # stands for its folder while a path is worked out
_UNKNOWN = "*"
_SAME = {"abspath", "realpath", "normpath", "resolve", "absolute", "str", "fspath", "as_posix"}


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


def find_load_calls(root: Path, files: Sequence[str]) -> Iterator[LoadCall]:
    for name in files:
        if name.endswith(".py") and b"load_op_library" in read_or_empty(root / name):
            tree = parse_leniently(root / name)
            for node in ast.walk(tree):
                if isinstance(node, ast.Call) and _name(node.func) == "load_op_library":
                    for argument in [*node.args, *(keyword.value for keyword in node.keywords)][:1]:
                        path = _Evaluator(tree, name).text(argument)
                        path = re.sub(r"\*+", "*", posixpath.normpath(path))
                        place, is_relative = (
                            f"{name}:{node.lineno}",
                            not path.startswith(("/", "*")),
                        )
                        pattern = path.removeprefix(f"{_ROOT}/")
                        yield LoadCall(place, pattern, is_relative, _functions(tree, node))


def _functions(tree: ast.Module, call: ast.Call) -> frozenset[str]:
    nodes = list(ast.walk(tree))
    assignments = (node for node in nodes if isinstance(node, ast.Assign) and node.value is call)
    names = {_name(target) for node in assignments for target in node.targets} - {""}
    attributes = (node for node in nodes if isinstance(node, ast.Attribute))
    taken = (node.attr for node in attributes if node.value is call or _name(node.value) in names)
    return frozenset(name for name in taken if not name.startswith("_") and name != "OP_LIST")


def _name(node: ast.expr) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


class _Evaluator:
    """Works out the paths that wrappers compute from __file__."""

    def __init__(self, tree: ast.Module, file: str) -> None:
        self._file = f"{_ROOT}/{file}"
        self._assignments = [node for node in ast.walk(tree) if isinstance(node, ast.Assign)]

    def text(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(value=str(value)):
                return value
            case ast.Name(id="__file__"):
                return self._file
            case ast.Name(id="__path__"):
                return posixpath.dirname(self._file)
            case ast.Name(id=name):
                earlier = [
                    assignment
                    for assignment in self._assignments
                    if (assignment.end_lineno or 0) < node.lineno
                    and name in map(_name, assignment.targets)
                ]
                return (
                    self.text(max(earlier, key=lambda a: a.lineno).value) if earlier else _UNKNOWN
                )
            case ast.JoinedStr(values=parts):
                return "".join(map(self.text, parts))
            case ast.FormattedValue(value=inner) | ast.Tuple(elts=[inner]):
                return self.text(inner)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self.text(left) + self.text(right)
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                return posixpath.join(self.text(left), self.text(right))
            case ast.BinOp(left=left, op=ast.Mod(), right=right):
                return self._filled(r"%s", self.text(left), getattr(right, "elts", [right]))
            case ast.Attribute(value=inner, attr="parent"):
                return _parent(self.text(inner))
            case ast.Subscript(
                value=ast.Attribute(value=inner, attr="parents"), slice=ast.Constant(value=int(n))
            ):
                return posixpath.normpath(self.text(inner) + "/.." * (n + 1))
            case ast.Subscript(value=inner, slice=ast.Constant(value=0)):
                return self.text(inner)
            case ast.Subscript(value=ast.Call(args=[module, folders]) as call) if (
                _name(call.func) == "find_module"
            ):
                return f"{self.text(folders)}/{self.text(module)}.so"
            case ast.Call():
                return self._call(node)
        return _UNKNOWN

    def _call(self, call: ast.Call) -> str:
        name, texts = _name(call.func), list(map(self.text, call.args))
        owner = call.func.value if isinstance(call.func, ast.Attribute) else ast.Constant(None)
        if name in _SAME:
            return texts[0] if texts else self.text(owner)
        if texts and (name == "dirname" or (name == "split" and _name(owner) == "path")):
            return _parent(texts[0])
        if name in ("join", "Path", "joinpath", "with_name") and texts:
            start = {"joinpath": self.text(owner), "with_name": _parent(self.text(owner))}.get(
                name, ""
            )
            return posixpath.join(start, *texts)
        if name == "format":
            return self._filled(r"\{\d*\}", self.text(owner), call.args)
        if name in ("get_path_to_datafile", "resource_filename") and texts:
            return posixpath.join(_parent(self._file), texts[-1])
        if name == "get_data_files_path":
            return _parent(self._file)
        if name == "get_config_var" and texts in (["EXT_SUFFIX"], ["SO"]):
            return str(sysconfig.get_config_var("EXT_SUFFIX"))
        return {"getcwd": ".", "getfile": self._file}.get(name, _UNKNOWN)

    def _filled(self, placeholder: str, template: str, values: Sequence[ast.expr]) -> str:
        texts = map(self.text, values)
        return re.sub(placeholder, lambda _: next(texts, _UNKNOWN), template)


def _parent(path: str) -> str:
    return posixpath.dirname(posixpath.normpath(path)) or (_UNKNOWN if _UNKNOWN in path else ".")
