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
UNKNOWN = "*"
_SAME = {"abspath", "realpath", "normpath", "resolve", "absolute", "str", "fspath", "as_posix"}
_OF_OTHER_SYSTEMS = re.compile(r"(^|\.)(dll|dylib|pyd)$")
_MAX_DEPTH, _MAX_TEXTS = 24, 64
_LAST_LINE = 1 << 30


def name_of(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


class Evaluator:
    def __init__(self, repository: Repository) -> None:
        self.python, self._depth = repository.python, 0
        self.tree = functools.cache(lambda file: parse_leniently(repository.root / file))
        self.texts = functools.cache(self._texts)

    def _texts(self, node: ast.expr, file: str) -> list[str]:
        """Return the texts that an expression can give on Linux, with * for an unknown part."""
        self._depth += 1
        found = list(self._evaluate(node, file)) if self._depth < _MAX_DEPTH else []
        self._depth -= 1
        texts = [text for text in dict.fromkeys(found) if not _OF_OTHER_SYSTEMS.search(text)]
        return [text for text in texts if text != UNKNOWN][:_MAX_TEXTS] or [UNKNOWN]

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
                yield from self._each(_filled, file, left, *getattr(right, "elts", [right]))
            case ast.Attribute(value=module, attr="__path__" | "__file__"):
                end = f"/{ast.unparse(module).replace('.', '/')}/__init__.py"
                for path in (f"{ROOT}/{x}" for x in self.python if f"/{x}".endswith(end)):
                    yield _parent(path) if node.attr == "__path__" else path
            case ast.Attribute(value=inner, attr="parent"):
                yield from self._each(_parent, file, inner)
            case ast.Attribute(value=owner, attr="sep" | "curdir" | "pardir") if name_of(owner) in (
                "os",
                "path",
            ):
                yield getattr(posixpath, node.attr)
            case ast.Attribute():
                yield from self._attribute(node, file)
            case ast.Subscript(ast.Attribute(inner, "parents"), ast.Constant(int(number))):
                for path in self.texts(inner, file):
                    yield posixpath.normpath(path + "/.." * (number + 1))
            case ast.Subscript(ast.Call(ast.Attribute(attr="find_module"), [module, folders])):
                yield from self._each("{}/{}.so".format, file, folders, module)
            # A call that gives a pair or a list stands for its first item.
            case ast.FormattedValue(inner) | ast.Subscript(inner, ast.Constant(0)):
                yield from self.texts(inner, file)
            case ast.List(elts=items) | ast.Tuple(elts=items):  # as a loop goes through it
                yield from (text for item in items for text in self.texts(item, file))
            case ast.IfExp(body=first, orelse=second) | ast.BoolOp(ast.Or(), [first, second]):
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
                case ast.AugAssign(target, ast.Add()) if name_of(target) == name and not is_inside:
                    before = ast.Name(name, lineno=node.lineno)
                    yield from self._each(str.__add__, file, before, node.value)
                case ast.Assign() | ast.AnnAssign() if _assigns(node, name) and not is_inside:
                    texts = self.texts(node.value, file) if node.value else []
                    if texts == [UNKNOWN] and isinstance(node.value, ast.Constant):
                        continue  # It is None, or another system's.
                    yield from texts
                case ast.For(target=target) if name_of(target) == name and is_inside:
                    yield from self.texts(node.iter, file)
                case ast.ListComp(generators=[loop]) if name_of(loop.target) == name and is_inside:
                    yield from self.texts(loop.iter, file)
                case ast.FunctionDef(args=own) if name in (x.arg for x in own.args) and is_inside:
                    yield from self._arguments(node, name, file)
                case ast.ImportFrom() if name in (alias.name for alias in node.names):
                    others = (x for x in self.files_with(f"\n{name} =") if x != file)
                    for other in itertools.islice(others, 1):
                        yield from self.texts(ast.Name(name, lineno=_LAST_LINE), other)
                case _:
                    continue
            return

    def _attribute(self, attribute: ast.Attribute, file: str) -> Iterator[str]:
        """Follow self.path to this file's assignments, and config.path to that module's."""
        owner, name = name_of(attribute.value), attribute.attr
        if owner in ("self", "cls"):
            for node in ast.walk(self.tree(file)):
                if isinstance(node, ast.Assign) and _assigns(node, name):
                    yield from self.texts(node.value, file)
        ends = (f"/{owner}.py", f"/{owner}/__init__.py")
        for module in (other for other in self.python if f"/{other}".endswith(ends)):
            yield from self.texts(ast.Name(name, lineno=_LAST_LINE), module)

    def _arguments(self, function: ast.FunctionDef, name: str, file: str) -> Iterator[str]:
        """Yield what the function's callers give for one parameter."""
        names = [x.arg for x in function.args.args if x.arg not in ("self", "cls")]
        defaults = dict(zip(names[::-1], function.args.defaults[::-1], strict=False))
        for other in self.files_with(f"{function.name}("):
            if other != file and f"def {function.name}(" in self.python[other]:
                continue
            for call in ast.walk(self.tree(other)):
                if isinstance(call, ast.Call) and name_of(call.func) == function.name:
                    given = dict(zip(names, call.args, strict=False))
                    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
                    if name in given:
                        yield from self.texts(given[name], other)
                    elif name in defaults:
                        yield from self.texts(defaults[name], file)

    def files_with(self, text: str) -> list[str]:
        return [file for file, code in self.python.items() if text in code]

    def _call(self, call: ast.Call, file: str) -> Iterator[str]:
        name, given, here = name_of(call.func), call.args, _parent(f"{ROOT}/{file}")
        owner = call.func.value if isinstance(call.func, ast.Attribute) else ast.Constant(None)
        if name in _SAME:
            yield from self.texts(given[0] if given else owner, file)
        elif given and (name == "dirname" or (name == "split" and name_of(owner) == "path")):
            yield from self._each(_parent, file, given[0])
        elif given and name == "splitext":
            yield from (posixpath.splitext(text)[0] for text in self.texts(given[0], file))
        elif given and name == "glob" and name_of(owner) in ("glob", ""):
            yield from self.texts(given[0], file)
        elif name == "join" and len(given) == 1 and isinstance(given[0], ast.List | ast.Tuple):
            yield from self._each(
                lambda glue, *parts: glue.join(parts), file, owner, *given[0].elts
            )
        elif name == "format":
            keywords = {str(keyword.arg): keyword.value for keyword in call.keywords}
            fill = functools.partial(_formatted, [*map(str, range(len(given))), *keywords])
            yield from self._each(fill, file, owner, *given, *keywords.values())
        elif given and name in ("join", "Path"):
            yield from self._each(posixpath.join, file, *given)
        elif name in _METHODS:
            yield from self._each(_METHODS[name], file, owner, *given)
        elif given and name in ("get_path_to_datafile", "resource_filename"):
            yield from (posixpath.join(here, text) for text in self.texts(given[-1], file))
        elif name == "get_config_var" and "EXT_SUFFIX" in ast.dump(call):
            yield str(sysconfig.get_config_var("EXT_SUFFIX"))
        elif name == "get_data_files_path":
            yield here
        elif name == "getcwd":
            yield "."
        elif name in ("getfile", "getsourcefile"):
            yield f"{ROOT}/{file}"
        else:
            yield from self._result(name, file)

    def _result(self, function: str, file: str) -> Sequence[str]:
        """Return what the first `return` that is understood gives, in the repository's function."""
        for other in sorted(self.files_with(f"def {function}("), key=lambda x: x != file)[:1]:
            for node in ast.walk(self.tree(other)):
                if isinstance(node, ast.FunctionDef) and node.name == function:
                    returns = [x for x in ast.walk(node) if isinstance(x, ast.Return)]
                    for value in (x.value for x in sorted(returns, key=lambda x: x.lineno)):
                        if value and (texts := self.texts(value, other)) != [UNKNOWN]:
                            return texts
        return []


def _assigns(node: ast.Assign | ast.AnnAssign, name: str) -> bool:
    """Of `folder, file = split(path)`, only the first name counts."""
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    if isinstance(node.value, ast.Call):
        targets = [x.elts[0] if isinstance(x, ast.Tuple) and x.elts else x for x in targets]
    return name in map(name_of, targets)


def _formatted(fields: Sequence[str], template: str, *values: str) -> str:
    by_field, numbers = dict(zip(fields, values, strict=True)), map(str, itertools.count())
    return re.sub(r"\{(\w*)\}", lambda x: by_field.get(x[1] or next(numbers), UNKNOWN), template)


def _replaced(text: str, old: str = UNKNOWN, new: str = UNKNOWN, *_: str) -> str:
    return UNKNOWN if old == UNKNOWN else text.replace(old, new)


def _filled(template: str, *values: str) -> str:
    texts = iter(values)
    return re.sub("%[sd]", lambda _: next(texts, UNKNOWN), template)


def _parent(path: str) -> str:
    return posixpath.dirname(posixpath.normpath(path)) or (UNKNOWN if UNKNOWN in path else ".")


_METHODS: dict[str, Callable[..., str]] = {
    "joinpath": posixpath.join,
    "with_name": lambda path, *names: posixpath.join(_parent(path), *names),
    "with_suffix": lambda path, *suffix: posixpath.splitext(path)[0] + "".join(suffix),
    "replace": _replaced,
    "glob": posixpath.join,
}
