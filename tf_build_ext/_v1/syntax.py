"""Parse Python 2's syntax, through fissix."""

import ast
import functools
import importlib
import importlib.util
import re
from typing import Any

from .._shared._remedies import pip_install_command

# These change syntax only. The other fixers guess from a name what its value is.
_FIXERS = ("except", "exec", "ne", "numliterals", "paren", "print", "raise", "repr", "tuple_params")


def parse_python_2(source: bytes, path: str, error: SyntaxError) -> ast.Module:
    """Return a Python 3 tree with the source's line numbers. `error` is Python 3's complaint."""
    if not importlib.util.find_spec("fissix"):
        error.msg += f"\nIf this file is Python 2, run: {pip_install_command('fissix')}"
        raise error
    tool = _tool()
    try:
        converted = tool.refactor_string(importlib.util.decode_source(source) + "\n", path)
    except (SyntaxError, UnicodeError, *tool.parse_errors) as other:
        # Python 3 may have stopped at a print statement, long before the mistake.
        line = getattr(other, "context", ("", (0, 0)))[1][0]
        if line > (error.lineno or 0):
            error.msg += f"\nAs Python 2, it has an error at line {line}."
        raise error from None
    lines: dict[int, int] = {}  # from the converted text's to the source's
    line = 1
    for leaf in converted.leaves():
        # A tab reached the next multiple of 8 columns. Those in strings stay.
        leaf.prefix = leaf.prefix.expandtabs()
        if leaf.value.isspace():
            leaf.value = leaf.value.expandtabs()
        leaf.value = re.sub(r"""(?i)^u(?=r["'])""", "", leaf.value)
        line += leaf.prefix.count("\n")
        if leaf.lineno and leaf.value.strip():
            lines.setdefault(line, leaf.lineno)
        line += leaf.value.count("\n")
    for number in range(1, line + 1):  # A line that a fixer added counts as the one above it.
        lines[number] = max(lines.get(number, 1), lines.get(number - 1, 1))
    try:
        tree = ast.parse(str(converted), path)
    except SyntaxError as remaining:
        remaining.lineno = remaining.end_lineno = lines.get(remaining.lineno or 1, line)
        raise remaining from None
    node: Any
    for node in ast.walk(tree):
        if hasattr(node, "lineno"):
            node.lineno, node.end_lineno = lines[node.lineno], lines[node.end_lineno]
            node.col_offset = node.end_col_offset = -1  # The columns have moved.
    return tree


@functools.cache
def _tool() -> Any:
    refactor = importlib.import_module("fissix.refactor")
    tool = refactor.RefactoringTool([f"fissix.fixes.fix_{name}" for name in _FIXERS])
    tool.logger.disabled = True
    pgen2 = importlib.import_module("fissix.pgen2")
    tool.parse_errors = (pgen2.parse.ParseError, pgen2.tokenize.TokenError)
    return tool
