"""Finds functions and variables in PTX. A module may have thousands, so only one is parsed."""

import functools
import math
import re
from typing import NamedTuple

_COMMENT = r"//.*|/\*[\s\S]*?\*/"
_DECLARATION = re.compile(
    r"""(?:\.(?:visible|weak|extern)\s+)*
    \.(?P<space>global|const|shared|local|param)\s+
    (?:\.align\s+(?P<alignment>\d+)\s+)?
    \.(?P<type>\w+)\s+
    (?:\.ptr\s*(?:\.global\s*)?(?:\.align\s+\d+\s+)?)?
    (?P<name>[\w$]+)\s*(?:\[(?P<count>\d*)\])?\s*(?:=\s*(?P<values>.*))?""",
    re.DOTALL | re.VERBOSE,
)


class LackingError(Exception):
    """The translator does not know this construct."""


class Variable(NamedTuple):
    space: str
    name: str
    alignment: int
    item_size: int
    size: int | None  # None for dynamic shared memory
    values: list[str]


class Function(NamedTuple):
    parameters: list[Variable]  # The results come first.
    body: str
    max_threads: int


def items(text):
    """Split a list, which may stand in braces or parentheses."""
    return [item.strip() for item in text.strip("{}() \t\n").split(",") if item.strip()]


def width(ptx_type):
    return 32 if ptx_type.endswith("x2") else int(re.sub(r"\D", "", ptx_type) or 8)


def number(text):
    """Return the bits of a literal, or None if it is something else."""
    if re.fullmatch(r"0[fFdD][0-9a-fA-F]+", text):
        return int(text[2:], 16)
    if re.fullmatch(r"-?(0[xX][0-9a-fA-F]+|0|[1-9]\d*)U?", text):
        return int(text.rstrip("U"), 0) % 2**64
    return None


def parse_variable(text):
    if not (found := _DECLARATION.fullmatch(text.strip())):
        raise LackingError
    item_size = width(found["type"]) // 8
    size = None if found["count"] == "" else int(found["count"] or 1) * item_size
    alignment, values = int(found["alignment"] or item_size), items(found["values"] or "")
    return Variable(found["space"], found["name"], alignment, item_size, size, values)


class Module:
    def __init__(self, text):
        self._text = text
        target = re.search(r"^\.target sm_(\d+)", text, re.MULTILINE)
        self.architecture = int(target[1]) if target else 0

    def function(self, name):
        """Return None if the module only declares it."""
        head = (
            rf"\.(?:entry|func)\s*(?:\.attribute\(.*?\)\)\s*)?(\([^)]*\))?\s*{re.escape(name)}"
            r"(?![\w$])\s*(\([^)]*\))?[^{;]*\{"
        )
        if not (found := re.search(head, self._text)):
            return None
        depth = 1
        for token in re.compile(rf"{_COMMENT}|[{{}}]").finditer(self._text, found.end()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                break
        body = self._text[found.end() : token.start()]
        body = re.sub(rf"{_COMMENT}|^\s*\.loc\s.*|\.pragma[^;]*;", "", body, flags=re.MULTILINE)
        parameters = [*items(found[1] or ""), *items(found[2] or "")]
        bounds = re.search(r"\.(?:max|req)ntid ([\d, ]+)", found[0])
        max_threads = math.prod(map(int, items(bounds[1]))) if bounds else 1024
        return Function(list(map(parse_variable, parameters)), body, max_threads)

    @functools.cached_property
    def variables(self):
        lines = re.findall(r"^(?:\.\w+ +)?\.(?:global|const|shared) [^;]*", self._text, re.M)
        known = (parse_variable(line) for line in lines if _DECLARATION.fullmatch(line))
        return {variable.name: variable for variable in known}

    def list_variables(self):
        """Return a line for each variable in a GPU's memory: its name, its size and its bytes."""
        lines = []
        for variable in self.variables.values():
            words = [variable.name, variable.size]
            for value in variable.values:
                bits = number(value)
                is_address = bits is None
                words += ["?"] if is_address else bits.to_bytes(8, "little")[: variable.item_size]
            if variable.space != "shared":
                lines.append(" ".join(map(str, words)) + "\n")
        return "".join(lines)
