"""Read a project's file, and send what differs in Python 2 through the file's Dialect."""

import ast
import builtins
import os
from collections.abc import Iterator
from typing import Any

from .dialect import Dialect, announce, dialects, report_doubts
from .standard import PYTHON_2_BUILTINS, PYTHON_2_MEMBERS, PYTHON_2_METHODS, PYTHON_2_MODULES
from .syntax import parse_python_2

_DIALECTS = "__tf_build_ext_dialects__"
_MEMBERS = {(owner, name) for owner, names in PYTHON_2_MEMBERS.items() for name in names}
_SPECIAL_METHODS = {"next": "__next__", "__nonzero__": "__bool__"}
_PYTHON_3_NODES = (
    *(ast.AnnAssign, ast.AsyncFunctionDef, ast.JoinedStr, ast.Match, ast.MatMult),
    *(ast.NamedExpr, ast.Nonlocal, ast.YieldFrom),
)
_PYTHON_3_FIELDS = ("annotation", "cause", "kwonlyargs", "posonlyargs", "returns")
_ERRORS_OF_A_PROBE = {
    "AttributeError",
    "BaseException",
    "Exception",
    "ImportError",
    "ModuleNotFoundError",
    "NameError",
}


def rewritten(source: bytes, path: str, assume_python_2: bool) -> ast.Module | None:
    """Return the tree to run, or None if the source runs as it is."""
    try:
        tree, complaint = ast.parse(source, path), None
    except SyntaxError as error:
        complaint = error
    if complaint:
        tree = parse_python_2(source, path, complaint)
    nodes, unguarded = list(ast.walk(tree)), set(_unguarded(tree))
    imports = [pair for node in nodes for pair in _imports(node)]
    futures = {name for owner, name in imports if owner == "__future__"}
    version = 2 if complaint or assume_python_2 else None
    if any(is_python_3(node, bool(complaint) or "print_function" in futures) for node in nodes):
        if complaint:
            raise complaint
        version = 3
    needed = {pair for node in unguarded for pair in _imports(node)}
    path = os.path.abspath(path)
    divides = "division" not in futures and any(map(_may_divide_integers, nodes))
    dialect = dialects[path] = Dialect(
        path, version, futures, {name for name, _ in needed}, divides
    )
    rewriter = _Rewriter(dialect, nodes, set(nodes) if version == 2 else unguarded)
    may_be_old = (
        any(map(rewriter.is_old_name, unguarded))
        or bool(needed & _MEMBERS)
        or any(name in PYTHON_2_MODULES or sibling(path, name) for name in dialect.needed_modules)
    )
    dialect.is_rewritten = version == 2 or (version is None and may_be_old)
    if version == 2 and divides and not complaint:
        announce()
    report_doubts()
    if not dialect.is_rewritten:
        return None
    setattr(builtins, _DIALECTS, dialects)
    rewriter.visit(tree)
    return ast.fix_missing_locations(tree)


def sibling(path: str, name: str) -> bool:
    """Tell whether Python 2 would have found a module in the package of this file."""
    folder, top = os.path.dirname(path), name.partition(".")[0]
    places = (os.path.join(folder, top + end) for end in (".py", ".so", f"{os.sep}__init__.py"))
    is_there = any(os.path.isfile(place) and place != path for place in places)
    return is_there and os.path.isfile(os.path.join(folder, "__init__.py"))


def _unguarded(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes, except where a `try` may be asking which Python this is."""
    yield node
    handlers = getattr(node, "handlers", ())
    is_probe = any(
        not handler.type
        or _ERRORS_OF_A_PROBE & {getattr(n, "id", "") for n in ast.walk(handler.type)}
        for handler in handlers
    )
    for child in ast.iter_child_nodes(node):
        if not (is_probe and child in getattr(node, "body", ())):
            yield from _unguarded(child)


def _imports(node: ast.AST) -> list[tuple[str, str]]:
    if isinstance(node, ast.ImportFrom) and not node.level:
        return [(str(node.module), alias.name) for alias in node.names]
    return [(alias.name, "") for alias in node.names] if isinstance(node, ast.Import) else []


def is_python_3(node: ast.AST, is_print_a_function: bool) -> bool:
    match node:
        case ast.Call(ast.Name("print"), keywords=[_, *_]):
            return not is_print_a_function
        case ast.Call(ast.Name("super"), args=[]) | ast.ClassDef(keywords=[_, *_]):
            return True
    has_field = any(getattr(node, name, None) for name in _PYTHON_3_FIELDS)
    return has_field or isinstance(node, _PYTHON_3_NODES)


def _may_divide_integers(node: ast.AST) -> bool:
    if not isinstance(getattr(node, "op", None), ast.Div):
        return False
    for operand in ast.iter_child_nodes(node):
        match operand:
            case ast.Constant(float() | str()) | ast.Call(ast.Name("float")):
                return False
    return True


class _Rewriter(ast.NodeTransformer):
    def __init__(self, dialect: Dialect, nodes: list[Any], served: set[ast.AST]) -> None:
        self._dialect, self._served = dialect, served
        self._imported = {n.asname or n.name for n in nodes if isinstance(n, ast.alias)}
        self._bound = {
            *self._imported,
            *(n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)),
            *(getattr(n, word, None) for n in nodes for word in ("arg", "name")),
        }

    def is_old_name(self, node: ast.AST) -> bool:
        match node:
            case ast.Name(name, ast.Load()):
                return name in PYTHON_2_BUILTINS and name not in self._bound
            case ast.Attribute(owner, name, ast.Load()):
                owner_name = getattr(owner, "id", "")
                is_method = name in PYTHON_2_METHODS and owner_name != "six"
                return is_method or (owner_name, name) in _MEMBERS
            case ast.BinOp(ast.Name("print"), ast.RShift()):
                return True
        return False

    def _call(self, method: str, place: ast.AST, *arguments: ast.expr) -> ast.expr:
        table = ast.Name(_DIALECTS, ast.Load())
        dialect = ast.Subscript(table, ast.Constant(self._dialect.path), ast.Load())
        call = ast.Call(ast.Attribute(dialect, method, ast.Load()), list(arguments), [])
        return ast.copy_location(call, place)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node in self._served and self.is_old_name(node):
            namespace = ast.Call(ast.Name("globals", ast.Load()), [], [])
            return self._call("builtin", node, ast.Constant(node.id), namespace)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        is_old = node in self._served and self.is_old_name(node)
        self.generic_visit(node)
        return (
            self._call("attribute", node, node.value, ast.Constant(node.attr)) if is_old else node
        )

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        """Python 3 parses `print >>file, text`, and fails only when it gets there."""
        first, *items = node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
        if isinstance(first, ast.BinOp) and self.is_old_name(first):
            node.value = self._call("print_to", node, first.right, *items)
        self.generic_visit(node)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        match node.func:
            case ast.Name(name) if name in self._imported:  # such as six.moves.zip
                pass
            case ast.Name("round"):
                node.func = self._call("rounding", node, node.func)
            case (
                ast.Name("range" | "map" | "filter" | "zip")
                | ast.Attribute(attr="keys" | "values" | "items")
            ):
                return self._call("listed", node, node)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Div) and "division" not in self._dialect.futures:
            return self._call("divide", node, node.left, node.right)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if isinstance(node.op, ast.Div) and "division" not in self._dialect.futures:
            if isinstance(node.target, ast.Name):
                left = ast.Name(node.target.id, ast.Load())
                value = self._call("divide", node, left, node.value, ast.Constant(True))
                return ast.copy_location(ast.Assign([node.target], value), node)
            node.target.value = self._call("dividing", node, node.target.value)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """Numba cannot compile a call to the Dialect, so it gets one only for a division."""
        is_compiled = any("jit" in ast.unparse(decorator) for decorator in node.decorator_list)
        floors = self._dialect.version == 2 and "division" not in self._dialect.futures
        if is_compiled and not (floors and any(map(_may_divide_integers, ast.walk(node)))):
            return node
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.stmt:
        self.generic_visit(node)
        for statement in node.body[:] if self._dialect.version == 2 else ():
            match statement:
                case ast.Assign([ast.Name("__metaclass__")], value):
                    node.keywords = [ast.keyword("metaclass", value)]
                case ast.FunctionDef(name) if name in _SPECIAL_METHODS:
                    new = _SPECIAL_METHODS[name]
                    if all(getattr(other, "name", "") != new for other in node.body):
                        alias = ast.Assign([ast.Name(new, ast.Store())], ast.Name(name, ast.Load()))
                        node.body.append(ast.copy_location(alias, statement))
        return node
