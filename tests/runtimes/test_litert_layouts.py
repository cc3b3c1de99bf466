"""The delegate under a LiteRT whose structs have changed, which no release has yet."""

import pytest

from support.portable import CHECKS
from support.shell import run
from tf_build_ext import get_include


@pytest.mark.compiler
def test_it_refuses_other_layouts(tmp_path):
    flags = (
        "-std=c++17",
        "-fvisibility=hidden",
        "-DTFOP_SEPARATE_RUNTIME",
        f"-I{get_include()}",
        "-ldl",
    )
    run("g++", CHECKS / "litert_layouts.cc", *flags, cwd=tmp_path)
    log = run(tmp_path / "a.out")
    assert log.count("Rebuild it with a later tf-build-ext") == 3
    assert log.endswith("known: 0, longer tensors: 1, shifted context: 1, shifted name: 1\n")
