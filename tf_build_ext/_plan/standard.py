"""Raise a C++ standard that is too old for TensorFlow's headers."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

_DRAFTS = {"0x": "11", "1y": "14", "1z": "17", "2a": "20", "2b": "23", "2c": "26"}
_STANDARD = re.compile(r"(?<![\w-])(--?std[= ]|[/-]std:)(c|gnu)\+\+(\d[\dxyzabc])\b")


def at_least(standard: str, flags: Sequence[str]) -> list[str]:
    """Return the flags, with each older standard replaced by this one, such as c++17."""

    def raised(found: re.Match[str]) -> str:
        too_old = _year(found[3]) < _year(standard[-2:])
        return f"{found[1]}{found[2]}++{standard[-2:]}" if too_old else found[0]

    # nvcc also takes `-std c++11`, in two words.
    return [
        _STANDARD.sub(raised, f"-std {flag}")[5:]
        if previous in ("-std", "--std")
        else _STANDARD.sub(raised, flag)
        for previous, flag in itertools.pairwise(["", *flags])
    ]


def _year(digits: str) -> int:
    return (int(_DRAFTS.get(digits, digits)) + 2) % 100  # so that 98 comes first
