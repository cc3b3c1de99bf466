"""Find where a repository's Python looks for its libraries, and which ops it takes from each."""

import ast
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .paths import ROOT, UNKNOWN, Evaluator, name_of
from .repository import Repository

_LOADS = re.compile(r"load_op_library|tf\.load_library")


@dataclass(frozen=True)
class LoadCall:
    place: str  # file:line
    pattern: str  # with * for what only a run could tell
    starts_at_cwd: bool
    functions: frozenset[str] = frozenset()  # that the Python takes from the library

    @property
    def is_exact(self) -> bool:
        return UNKNOWN not in self.pattern

    @property
    def is_unknown(self) -> bool:
        return self.pattern == UNKNOWN

    def is_served_by(self, output: str) -> bool:
        """A relative path may be meant from the top of the repository, or from any folder."""
        patterns = [self.pattern]
        if self.starts_at_cwd:
            patterns.append(f"*/{self.pattern.lstrip('./')}")
        return any(re.fullmatch(re.escape(x).replace(r"\*", ".*"), output) for x in patterns)


def find_load_calls(repository: Repository) -> Iterator[LoadCall]:
    """A call in a helper or in a loop counts once for each path that it gets."""
    evaluator = Evaluator(repository)
    for file, text in repository.python.items():
        # A setup.py loads only its own trials.
        if not _LOADS.search(text) or posixpath.basename(file) == "setup.py":
            continue
        spellings = {"load_op_library", *re.findall(r"\bload_op_library +as +(\w+)", text)}
        for call in ast.walk(evaluator.tree(file)):
            if isinstance(call, ast.Call) and (
                name_of(call.func) in spellings or ast.unparse(call.func) == "tf.load_library"
            ):
                for path in _paths(call, file, evaluator):
                    yield LoadCall(
                        f"{file}:{call.lineno}",
                        path.removeprefix(f"{ROOT}/"),
                        starts_at_cwd=not path.startswith(("/", UNKNOWN)),
                        functions=_functions(call, path, file, evaluator),
                    )


def _paths(call: ast.Call, file: str, evaluator: Evaluator) -> list[str]:
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    texts = evaluator.texts(arguments[0], file) if arguments else []
    # The folder above an unknown one is unknown too.
    paths = (posixpath.normpath(re.sub(r"\*(\*|/\.\.(?=/))+", UNKNOWN, text)) for text in texts)
    return list(dict.fromkeys(paths))


def _functions(call: ast.Call, path: str, file: str, evaluator: Evaluator) -> frozenset[str]:
    nodes = list(ast.walk(evaluator.tree(file)))
    names = {x.attr for x in nodes if isinstance(x, ast.Attribute) and x.value is call}
    for variable in _variables(call, path, nodes):
        # Other files may import the variable, unless the name is used for more than one thing.
        users = evaluator.files_with(variable)
        texts = [evaluator.python[user] for user in users]
        if sum(bool(re.search(rf"\b{variable} *=[^=]", text)) for text in texts) > 1:
            users = [file]
        for node in (node for user in users for node in ast.walk(evaluator.tree(user))):
            if isinstance(node, ast.Attribute) and name_of(node.value) == variable:
                names.add(node.attr)
    return frozenset(name for name in names if not name.startswith("_") and name != "OP_LIST")


def _variables(call: ast.Call, path: str, nodes: list[ast.AST]) -> set[str]:
    """Return the names that the library gets: from the call, or from a helper around the call."""
    helpers = {x.name for x in nodes if isinstance(x, ast.FunctionDef) and call in ast.walk(x)}

    def gives_it(value: ast.expr) -> bool:
        if not (isinstance(value, ast.Call) and name_of(value.func) in helpers):
            return value is call
        given = (x.value for x in value.args if isinstance(x, ast.Constant))
        return any(isinstance(text, str) and _is_name_in(text, path) for text in given)

    assignments = (x for x in nodes if isinstance(x, ast.Assign) and gives_it(x.value))
    return {name_of(target) for node in assignments for target in node.targets} - {""}


def _is_name_in(text: str, path: str) -> bool:
    """Tell that "spin" names libspin.so and _spin_op.so, and not spin_grad.so."""
    return bool(re.search(rf"(^|/)(lib|_)?{re.escape(text)}(_ops?)?([.*][^/]*)?$", path))
