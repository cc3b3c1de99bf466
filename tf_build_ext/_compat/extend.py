"""Add to the text of an installed header what it lacks.

Members are never virtual and never data, so a class keeps the layout that TensorFlow's library has.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from .shims import Addition

_COMMENT = re.compile(r"//.*|(?s:/\*.*?\*/)")


def extend(text: str, additions: Iterable[Addition]) -> str:
    """Return the header with those additions that it has no counterpart of."""
    code = _COMMENT.sub(lambda comment: " " * len(comment[0]), text)  # at the same offsets
    # Inside the include guard.
    guard = code.rfind("#endif") if re.match(r"\s*#ifndef", code) else len(code)
    inserted: dict[int, str] = {}
    for addition in additions:
        span = _class_body(code, addition.owner) if addition.owner else (0, guard)
        if span is not None and not _is_present(addition, code[span[0] : span[1]]):
            inserted[span[1]] = inserted.get(span[1], "") + _wrap(addition)
    for offset in sorted(inserted, reverse=True):
        text = text[:offset] + inserted[offset] + text[offset:]
    return text


def _class_body(code: str, name: str) -> tuple[int, int] | None:
    head = re.search(rf"\nclass (?:[A-Z_]+ )*{name}\b[^;{{]*\{{", code)
    end = code.find("\n};", head.end()) if head else -1
    return (head.end(), end) if head and end >= 0 else None


def _is_present(addition: Addition, code: str) -> bool:
    if addition.kind not in ("member", "name") or addition.word not in code:
        return False
    # A class may use a namesake from elsewhere. A namespace may take one in, with `using`.
    before = r"[\w.>:]" if addition.owner else r"[\w.>]"
    return re.search(rf"(?<!{before}){addition.word}\b", code) is not None


def _wrap(addition: Addition) -> str:
    if addition.owner:
        return f"\n public:\n{addition.code}"
    if addition.kind == "macro":
        return f"\n#ifndef {addition.name}\n{addition.code}#endif\n"
    return f"\n{addition.code}"
