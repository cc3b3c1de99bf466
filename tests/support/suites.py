"""Leaving a case of a test to a slow suite."""

import pytest


def in_full(*values, id=None):
    """Return a case of `parametrize` that only `dev.py full` runs."""
    return pytest.param(*values, id=id, marks=pytest.mark.suite(name="full"))
