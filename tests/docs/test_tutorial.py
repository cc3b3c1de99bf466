"""The tutorial's files and commands, taken from the page."""

import re

import pytest

from support.projects import compiled, compiler_warnings
from support.wheels import contents

pytestmark = [pytest.mark.compiler, pytest.mark.pip]


def test_the_tutorial_ends_with_a_tested_wheel(reader):
    reader.venv.uv_install("pytest")
    reader.follow("docs/tutorial.md")

    assert compiled(reader.log) == ["csrc/huber.cc", "csrc/huber_grad.cc"]
    assert compiler_warnings(reader.log) == []
    assert len(re.findall(r"\b4 passed", reader.log)) == 2
    (wheel,) = (reader.cwd / "dist").iterdir()
    assert "huber/_ops.so" in contents(wheel)
    # The second run of the tests imported the wheel, and not the source tree.
    assert (reader.venv.site_packages / "huber/_ops.so").is_file()
    assert not list(reader.venv.site_packages.glob("__editable__*"))
