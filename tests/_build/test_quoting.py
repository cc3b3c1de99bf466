"""Any word reaches its program unchanged, through the runner and through real nvcc."""

import json
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.binaries import CUDA13
from support.shell import run
from support.toolchains import plan
from tf_build_ext._build.execute import Executor
from tf_build_ext._commands.nvcc import for_host
from tf_build_ext._config.settings import read_settings
from tf_build_ext._util.step import Step

AWKWARD = st.text(" \t$(){}[]`'\"\\,;:|&<>*?#!~%=@-aé字", max_size=12)


@settings(max_examples=15)
@given(st.lists(AWKWARD, min_size=5, max_size=20))
def test_through_the_runner(tmp_path_factory, words):
    folder = tmp_path_factory.mktemp("runner")
    code = "import json, sys; json.dump(sys.argv[1:], open('out', 'w'))"
    step = Step(words[0], (sys.executable, "-c", code, *words), folder / "out")
    Executor(folder, read_settings(folder), folder).run([(plan(["a.cc"]).target, [step])])
    assert json.loads(step.output.read_text()) == words


@pytest.mark.nvcc
@settings(max_examples=10)
@given(st.lists(AWKWARD, min_size=5, max_size=20))
def test_through_nvcc(tmp_path_factory, words):
    literals = [json.dumps(word, ensure_ascii=False) for word in words]
    source = tmp_path_factory.mktemp("nvcc") / "macros.cu"
    source.write_text("".join(f"BEGIN M{i} END\n" for i in range(len(words))))
    flags = for_host(f"-DM{i}={literal}" for i, literal in enumerate(literals))
    assert re.findall("BEGIN (.*) END", run(CUDA13 / "bin/nvcc", "-E", source, *flags)) == literals
