"""A change rebuilds what it touches, and nothing else."""

import os

import pytest

from support.projects import compiled, quick_op
from support.shell import script
from support.venvs import python_with

pytestmark = pytest.mark.compiler


@pytest.mark.nvcc
def test_sources_headers_and_flags(project):
    project.write("op.cc", quick_op(value="VALUE", before='#include "value.h"'))
    header = project.write("value.h", "#define VALUE 1\n")
    project.write("other.c", "int other;\n")
    project.write("kernel.cu", '#include "kernel.h"\n__global__ void Kernel() {}\n')
    project.write("kernel.h", "")
    sources = ["kernel.cu", "op.cc", "other.c"]
    project.declare(sources, cuda_archs=["8.0"])
    assert compiled(project.build()) == sources

    library = project.root / "demo/_ops.so"
    before = library.stat()
    assert "[1/" not in project.build()
    assert library.stat().st_mtime_ns == before.st_mtime_ns

    project.write("other.c", "int another;\n")
    project.write("kernel.h", "// changed\n")
    assert compiled(project.build()) == ["kernel.cu", "other.c"]

    # As after unpacking an archive: new content with an old date.
    header.write_text("#define VALUE 2\n")
    os.utime(header, (1, 1))
    assert compiled(project.build()) == ["op.cc"]
    assert project.answer() == 2
    assert library.stat().st_ino != before.st_ino  # a running process keeps the old file

    project.declare(sources, cuda_archs=["8.0"], extra_nvcc_args=["-lineinfo"])
    assert compiled(project.build()) == ["kernel.cu"]
    assert compiled(project.build(env={"CXXFLAGS": "-O1"})) == ["op.cc"]
    assert compiled(project.build("--force", "-j", "2")) == sources


@pytest.mark.pip
def test_compiler_tensorflow_and_depends(project, tmp_path):
    project.declare(depends=[project.write("table.txt", "1").name])
    env = {"CXX": script(tmp_path / "cxx", 'exec g++ "$@"')}
    project.build(env=env)
    script(tmp_path / "cxx", 'exec g++ "$@" # upgraded')
    assert compiled(project.build(env=env)) == ["op.cc"]
    project.write("table.txt", "2")
    assert compiled(project.build(env=env)) == ["op.cc"]
    assert compiled(project.build(env={**env, "TF_BUILD_EXT_PYTHON": python_with("2.15")})) == [
        "op.cc"
    ]
    assert project.library()["tensorflow"]["version"].startswith("2.15")


def test_a_source_edited_while_it_compiles_is_compiled_again(project, tmp_path):
    project.write("next.cc", quick_op(value=7))
    edit = 'case "$*" in *op.cc*) [ -f next.cc ] && cat next.cc > op.cc && rm next.cc;; esac'
    env = {"CXX": script(tmp_path / "cxx", f'g++ "$@" || exit\n{edit}\nexit 0')}
    project.build(env=env)
    assert project.answer() == 42
    project.build(env=env)
    assert project.answer() == 7


def test_jobs_run_side_by_side_up_to_the_limit(project, tmp_path):
    sources = ["op.cc", *(project.write(f"{name}.c", "").name for name in "abc")]
    project.declare(sources)
    events = tmp_path / "events"
    body = f'echo + >> {events}; sleep 0.2; g++ "$@" || exit; echo - >> {events}'
    env = {"CXX": script(tmp_path / "cxx", body)}
    for limit, arguments in [(3, ()), (1, ("-j", "1"))]:
        events.write_text("")
        project.build("--force", *arguments, env={**env, "MAX_JOBS": 3})
        marks = events.read_text().split()
        assert max(marks[:n].count("+") - marks[:n].count("-") for n in range(len(marks))) == limit
