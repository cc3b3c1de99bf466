"""Parse a repository's Python, which may be Python 2."""

import ast
import re
import warnings
from pathlib import Path

_OLD_NAME = re.compile(
    rb"\b(iter(items|keys|values)|has_key|xrange|execfile|basestring|unicode)[()]"
)
_RESPELLED = {
    r"(?m)^( *except [\w.]+), *(\w+):": r"\1 as \2:",
    r"\.iter(items|keys|values)\(\)": r".\1()",
    r"\.has_key\(": ".__contains__(",
    r"\bxrange\(": "range(",
    # The loop below would parse the whole file again for each of these.
    r"""(?m)^( *)print +("[^"\n]*"|'[^'\n]*') *$""": r"\1pass",
}


def is_python_2(source: bytes) -> bool:
    try:
        _parse(source)
    except (SyntaxError, ValueError):
        return True
    return bool(_OLD_NAME.search(source))


def _parse(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of old escapes in strings
        return ast.parse(source)


def parse_leniently(path: Path) -> ast.Module:
    """A statement that Python 3 refuses, such as `print x`, is replaced by `pass`."""
    text = path.read_text("utf-8-sig", "replace").expandtabs()
    for old, new in _RESPELLED.items():
        text = re.sub(old, new, text)
    lines = text.split("\n")
    for _ in lines:
        try:
            return _parse("\n".join(lines))
        except (SyntaxError, ValueError) as error:
            number = min(getattr(error, "lineno", None) or 1, len(lines)) - 1
            line = lines[number]
            replaced = line[: len(line) - len(line.lstrip())] + (
                "if 1:" if line.rstrip().endswith(":") else "pass"
            )
            if not line.strip():
                break
            lines[number] = "" if replaced == line else replaced
    return ast.Module([], [])
