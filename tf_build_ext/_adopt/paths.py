"""Work out the paths that a repository's Python computes, without running it."""

import ast
import functools
import itertools
import posixpath
import re
import sysconfig
from collections.abc import Callable, Iterator, Sequence

from .python_source import parse_leniently
from .repository import Repository

ROOT = "/repository"  # stands for its folder
_UNKNOWN = "*"
_SAME = {"abspath", "realpath", "normpath", "resolve", "absolute", "str", "fspath", "as_posix"}
_OF_OTHER_SYSTEMS = re.compile(r"(^|\.)(dll|dylib|pyd)$")
_MAX_DEPTH, _MAX_TEXTS = 24, 64


def name_of(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


class Evaluator:
    def __init__(self, repository: Repository) -> None:
        self._python, self._depth = repository.python, 0
        self.tree = functools.cache(lambda file: parse_leniently(repository.root / file))
        self.texts = functools.cache(self._texts)

    def _texts(self, node: ast.expr, file: str) -> list[str]:
        """Return the texts that an expression can give on Linux, with * for an unknown part."""
        self._depth += 1
        found = list(self._evaluate(node, file)) if self._depth < _MAX_DEPTH else []
        self._depth -= 1
        texts = [text for text in dict.fromkeys(found) if not _OF_OTHER_SYSTEMS.search(text)]
        return [text for text in texts if text != _UNKNOWN][:_MAX_TEXTS] or [_UNKNOWN]

    def _each(self, make: Callable[..., str], file: str, *nodes: ast.expr) -> Iterator[str]:
        choices = itertools.product(*(self.texts(node, file) for node in nodes))
        return itertools.starmap(make, itertools.islice(choices, _MAX_TEXTS))

    def _evaluate(self, node: ast.expr, file: str) -> Iterator[str]:
        match node:
            case ast.Constant(value=str(value)):
                yield value
            case ast.Name(id="__file__"):
                yield f"{ROOT}/{file}"
            case ast.Name(id="__path__"):
                yield _parent(f"{ROOT}/{file}")
            case ast.Name():
                yield from self._variable(node, file)
            case ast.JoinedStr(values=parts):
                yield from self._each(lambda *texts: "".join(texts), file, *parts)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                yield from self._each(str.__add__, file, left, right)
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                yield from self._each(posixpath.join, file, left, right)
            case ast.BinOp(left=left, op=ast.Mod(), right=right):
                fill = functools.partial(_filled, "%s")
                yield from self._each(fill, file, left, *getattr(right, "elts", [right]))
            case ast.Attribute(value=module, attr="__path__" | "__file__"):
                end = f"/{ast.unparse(module).replace('.', '/')}/__init__.py"
                for path in (f"{ROOT}/{x}" for x in self._python if f"/{x}".endswith(end)):
                    yield _parent(path) if node.attr == "__path__" else path
            case ast.Attribute(value=inner, attr="parent"):
                yield from self._each(_parent, file, inner)
            case ast.Subscript(
                value=ast.Attribute(value=inner, attr="parents"), slice=ast.Constant(value=int(n))
            ):
                yield from (
                    posixpath.normpath(x + "/.." * (n + 1)) for x in self.texts(inner, file)
                )
            case ast.Subscript(value=ast.Call(args=[module, folders]) as call) if (
                name_of(call.func) == "find_module"
            ):
                yield from self._each("{}/{}.so".format, file, folders, module)
            case (
                ast.FormattedValue(value=inner) | ast.Subscript(value=inner, slice=ast.Constant(0))
            ):
                yield from self.texts(inner, file)
            case ast.List(elts=items) | ast.Tuple(elts=items):  # as a loop goes through it
                yield from (text for item in items for text in self.texts(item, file))
            case ast.IfExp(body=first, orelse=second):
                yield from (*self.texts(first, file), *self.texts(second, file))
            case ast.Call():
                yield from self._call(node, file)

    def _variable(self, variable: ast.Name, file: str) -> Iterator[str]:
        """Follow the nearest earlier assignment, loop, parameter or import of this name."""
        name, line = variable.id, variable.lineno
        nodes = (x for x in ast.walk(self.tree(file)) if isinstance(x, ast.stmt | ast.ListComp))
        # A function may use what the module assigns further down.
        for node in sorted(nodes, key=lambda x: (x.lineno > line, abs(line - x.lineno))):
            is_inside = node.lineno <= line <= (node.end_lineno or 0)
            match node:
                case ast.Assign(targets=targets) if name in map(name_of, targets) and not is_inside:
                    texts = self.texts(node.value, file)
                    if texts == [_UNKNOWN] and isinstance(node.value, ast.Constant):
                        continue  # It is None, or another system's.
                    yield from texts
                case ast.For(target=target) if name_of(target) == name and is_inside:
                    yield from self.texts(node.iter, file)
                case ast.ListComp(generators=[loop]) if name_of(loop.target) == name and is_inside:
                    yield from self.texts(loop.iter, file)
                case ast.FunctionDef(args=own) if name in (x.arg for x in own.args) and is_inside:
                    yield from self._arguments(node, name, file)
                case ast.ImportFrom() if name in (alias.name for alias in node.names):
                    others = (x for x in self._files_with(f"\n{name} =") if x != file)
                    for other in itertools.islice(others, 1):
                        yield from self.texts(ast.Name(name, lineno=1 << 30), other)
                case _:
                    continue
            return

    def _arguments(self, function: ast.FunctionDef, name: str, file: str) -> Iterator[str]:
        """Yield what the function's callers give for one parameter."""
        names = [x.arg for x in function.args.args if x.arg not in ("self", "cls")]
        defaults = dict(zip(names[::-1], function.args.defaults[::-1], strict=False))
        for other in self._files_with(f"{function.name}("):
            if other != file and f"def {function.name}(" in self._python[other]:
                continue
            for call in ast.walk(self.tree(other)):
                if isinstance(call, ast.Call) and name_of(call.func) == function.name:
                    given = dict(zip(names, call.args, strict=False))
                    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
                    if name in given or name in defaults:
                        yield from self.texts(
                            *(given[name], other) if name in given else (defaults[name], file)
                        )

    def _files_with(self, text: str) -> list[str]:
        return [file for file, code in self._python.items() if text in code]

    def _call(self, call: ast.Call, file: str) -> Iterator[str]:
        name, given, here = name_of(call.func), call.args, _parent(f"{ROOT}/{file}")
        owner = call.func.value if isinstance(call.func, ast.Attribute) else ast.Constant(None)
        if name in _SAME:
            yield from self.texts(given[0] if given else owner, file)
        elif given and (name == "dirname" or (name == "split" and name_of(owner) == "path")):
            yield from self._each(_parent, file, given[0])
        elif given and name in ("join", "Path"):
            yield from self._each(posixpath.join, file, *given)
        elif name in _METHODS:
            yield from self._each(_METHODS[name], file, owner, *given)
        elif given and name in ("get_path_to_datafile", "resource_filename"):
            yield from (posixpath.join(here, text) for text in self.texts(given[-1], file))
        elif name == "get_config_var" and "EXT_SUFFIX" in ast.dump(call):
            yield str(sysconfig.get_config_var("EXT_SUFFIX"))
        elif name in ("get_data_files_path", "getcwd", "getfile"):
            yield {"getcwd": ".", "getfile": f"{ROOT}/{file}"}.get(name, here)
        else:
            yield from self._result(name, file)

    def _result(self, function: str, file: str) -> Sequence[str]:
        """Return what the first `return` that is understood gives, in the repository's function."""
        for other in sorted(self._files_with(f"def {function}("), key=lambda x: x != file)[:1]:
            for node in ast.walk(self.tree(other)):
                if isinstance(node, ast.FunctionDef) and node.name == function:
                    returns = [x for x in ast.walk(node) if isinstance(x, ast.Return)]
                    for value in (x.value for x in sorted(returns, key=lambda x: x.lineno)):
                        if value and (texts := self.texts(value, other)) != [_UNKNOWN]:
                            return texts
        return []


def _filled(placeholder: str, template: str, *values: str) -> str:
    texts = iter(values)
    return re.sub(placeholder, lambda _: next(texts, _UNKNOWN), template)


def _parent(path: str) -> str:
    return posixpath.dirname(posixpath.normpath(path)) or (_UNKNOWN if _UNKNOWN in path else ".")


_METHODS: dict[str, Callable[..., str]] = {
    "joinpath": posixpath.join,
    "with_name": lambda path, *names: posixpath.join(_parent(path), *names),
    "with_suffix": lambda path, *suffix: posixpath.splitext(path)[0] + "".join(suffix),
    "format": functools.partial(_filled, r"\{\d*\}"),
}
