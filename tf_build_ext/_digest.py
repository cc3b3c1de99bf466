"""Short stable names for values."""

from __future__ import annotations

import hashlib


def digest(*values: object) -> str:
    """Hash strings, numbers, paths and tuples or lists of them."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]
