"""Read what g++, clang and nvcc could not find."""

import re
from pathlib import Path

_QUOTES = str.maketrans(dict.fromkeys('\u2018\u2019\u201c\u201d"`', "'"))
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_ERROR = re.compile(r"\berror(?: #[\w-]+)?: (.*)(?=(?:\n( .*))?)")
_SYNTAX = re.compile(r"expected (?:a )?';'|must be a (?:class or )?namespace name")
_NO_FILE = re.compile(
    r"(\S+): No such file or directory|'(.*?)' file not found|cannot open source file '(.*?)'"
)
# g++ lists the uses that led to an error before it, and clang after it, the innermost first.
_USE = re.compile(r"^(\S.*?):(\d+):\d+:(?:   required |.* requested here$)", re.MULTILINE)
_NAME, _SCOPE = r"'(?P<name>\w+)'", r"'(?P<scope>[^']*)'"
_NO_NAME = [
    re.compile(pattern)
    for pattern in (
        rf"{_NAME} is not a member of {_SCOPE}",
        rf"{_NAME} in (?:namespace )?{_SCOPE}.* does not name a",
        rf"{_NAME} has not been declared in {_SCOPE}",
        rf"{_SCOPE}(?: \{{aka [^}}]*\}})? has no member (?:named )?{_NAME}",
        rf"no (?:member|type|template|namespace) named {_NAME} in (?:namespace )?{_SCOPE}",
        r"'(?:(?P<scope>[\w:]*)::)?(?P<name>\w+)' (?:was not declared|has not been|does not name)",
        rf"(?:undeclared identifier|unknown type name|no template named|no arguments to) {_NAME}",
        rf"identifier {_NAME} is undefined",
    )
]


def plain(output: str) -> str:
    """Return the output without colours, and with one kind of quote."""
    return _COLOUR.sub("", output).translate(_QUOTES)


def errors(output: str) -> list[tuple[str, str]]:
    """Return each error's message, and the line of source below it."""
    return _ERROR.findall(output)


def own_use(output: str, start: int, root: Path) -> str | None:
    """Return `file:line:` of the project's code that led to an error in an installed header."""

    def is_own(file: str) -> bool:
        return (root / file).is_relative_to(root) and "-packages" not in file

    before, error = output[:start], output[start:]
    place = re.match(r"(.+?):\d+:", error)
    if not place or is_own(place[1]):
        return None
    context = re.split(r"\bwarning: ", before)[-1] + "error: ".join(error.split("error: ")[:2])
    return next((f"{file}:{line}:" for file, line in _USE.findall(context) if is_own(file)), None)


def missing_header(error: str) -> str | None:
    found = _NO_FILE.match(error)
    return "".join(filter(None, found.groups())) if found else None


def missing_names(error: str, line: str) -> list[tuple[str, str]]:
    """Return (scope, name) for each name that may be unknown. The scope may be empty."""
    for pattern in _NO_NAME:
        if found := pattern.search(error):
            return [(found.groupdict().get("scope") or "", found["name"])]
    # An unknown macro is a syntax error, and to nvcc so is an unknown namespace.
    suspects = re.findall(r"\b[A-Z]+_[A-Z_]+\b|(?<![\w.>])[a-z]+(?=::)", line)
    return [("", name) for name in suspects] if _SYNTAX.search(error) else []
