"""tf-build-ext build and flags, for people with no package."""

import os
import pty
import re
import shutil
import subprocess
import sys

import pytest

from support.binaries import CUDA13, device_code, dynamic, imported
from support.projects import compiled, quick_op
from support.shell import cli, environment, run, script
from support.venvs import python_with
from tf_build_ext._util.files import MARKER

pytestmark = pytest.mark.compiler

CALL = "import tensorflow as tf; print('answer', int(tf.load_op_library('./{}').answer()))"
PLAN = """#include <cufft.h>
__global__ void Kernel() {}
int Plan() { cufftHandle p; return cufftPlan1d(&p, 8, CUFFT_C2C, 1); }
"""


@pytest.mark.nvcc
@pytest.mark.pip
def test_a_papers_compile_script_for_another_python(project):
    project.write("inc/value.h", 'extern "C" int helper();\n#define VALUE (helper() + MORE)\n')
    project.write("op.cc", quick_op(value="VALUE", before='#include "value.h"'))
    project.write("plan.cu", PLAN)
    project.write("lib/dep.c", "int helper(void) { return 40; }")
    run("g++", "-shared", "-x", "c", "dep.c", "-o", "libdep.so", cwd=project.root / "lib")
    line = "op.cc -std=c++11 -shared -fPIC -O3 -I inc plan.cu -DMORE=2 -Llib -ldep -lcudart -lcufft"
    line += " -ltensorflow_framework --cuda-arch 8.0 -o out/my-op_so.so --python"
    python = python_with("2.15")
    log = cli("build", *line.split(), python, cwd=project.root, env={"CUDA_HOME": CUDA13})
    assert "using TensorFlow 2.15" in log
    assert os.listdir(project.root / "out") == ["my-op_so.so"]
    assert device_code(project.root / "out/my-op_so.so") == {"sm_80"}
    assert "answer 42" in project.python(CALL.format("out/my-op_so.so"), python=python)
    again = cli("build", *line.split(), python, cwd=project.root, env={"CUDA_HOME": CUDA13})
    assert compiled(again) == []


def test_a_dry_run_prints_commands_that_work(project):
    command = (sys.executable, "-m", "tf_build_ext", "build", "op.cc", "-o", "op.so", "--dry-run")
    commands = subprocess.check_output(command, cwd=project.root, env=environment(), text=True)
    assert not (project.root / "op.so").exists()
    run("sh", "-ec", commands, cwd=project.root)
    assert "Answer  CPU      yes" in cli("inspect", project.root / "op.so")


def test_a_terminal_shows_the_running_steps(project, tmp_path):
    slow = script(tmp_path / "cxx", 'case "$*" in *op.cc*) sleep 2.5;; esac\nexec g++ "$@"')
    screen, terminal = pty.openpty()
    command = (sys.executable, "-m", "tf_build_ext", "build", "op.cc", "-o", "op.so")
    subprocess.run(
        command, cwd=project.root, env=environment({"CXX": slow}), stderr=terminal, check=True
    )
    shown = re.findall(
        r"\r\x1b\[Kcompiling op\.cc \((\d+) s\)\r", os.read(screen, 1 << 16).decode()
    )
    assert max(map(int, shown)) >= 1
    assert "\x1b" not in cli("build", "op.cc", "-O1", "-o", "op.so", cwd=project.root)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("build op.cc -o op.cc", "would replace op.cc"),
        ("build op.cc -o setup.py", "would replace setup.py, which is not a shared library"),
        ("build op.cc -o setup.py --dry-run", "would replace setup.py"),
        ("build op.cc -o notes.so", "would replace notes.so"),
        ("build op.cc -o program", "would replace program"),
        ("build op.cc -o demo", "would replace demo"),
        ("build op.cc -o pipe", "would replace pipe"),
        ("build --nvcc-arg -O3 absent.cc -X -H op.cc -o op.so", "absent.cc does not exist"),
        ("build opp.cc -o op.so", "Did you mean 'op.cc'"),
        ("build op.cc -o op.so --python absent", "--python names absent"),
        ("build op.cc", "Give it with -o"),
        ("biuld", "invalid choice"),
        ("", "required: COMMAND"),
    ],
)
def test_mistakes(project, arguments, words):
    os.mkfifo(project.root / "pipe")
    project.write("notes.so", f"Text that quotes {MARKER}")
    shutil.copy("/bin/sh", project.root / "program")
    output = cli(*arguments.split(), cwd=project.root, fails=True)
    assert words in output
    assert "Traceback" not in output


def test_a_library_that_something_else_built_is_kept(project):
    run("g++", "-shared", "-x", "c", os.devnull, "-o", "op.so", cwd=project.root)
    earlier = (project.root / "op.so").read_bytes()
    (project.root / "op.so.orig").symlink_to("absent")
    for value in (1, 2):
        project.write("op.cc", quick_op(value=value))
        cli("build", "op.cc", "-o", "op.so", cwd=project.root)
        assert project.answer("op.so") == value
    kept = [path for path in project.root.glob("op.so.*") if path.exists()]
    assert [(path.name, path.read_bytes()) for path in kept] == [("op.so.orig1", earlier)]


def test_flags_in_a_shell(project):
    flags = f"$({sys.executable} -m tf_build_ext flags)"
    run("sh", "-ec", f"g++ -fuse-ld=gold op.cc {flags} -o op.so", cwd=project.root)
    assert "libtensorflow_framework.so.2" in dynamic(project.root / "op.so", "NEEDED")
    assert "Answer  CPU      yes" in cli("inspect", project.root / "op.so")


@pytest.mark.nvcc
def test_flags_in_a_makefile_with_cuda(project):
    project.write("plan.cu", PLAN)
    flags = f"{sys.executable} -m tf_build_ext flags --cuda-library cufft --cuda-arch 8.0"
    project.write(
        "Makefile",
        f"op.so: op.o plan.o\n\tg++ -fuse-ld=gold $^ $(shell {flags} --libs) -o $@\n"
        f"op.o: op.cc\n\tg++ $(shell {flags} --cflags) -c $<\n"
        f"plan.o: plan.cu\n\t{CUDA13}/bin/nvcc $(shell {flags} --nvccflags) -c $<\n",
    )
    assert "-DGOOGLE_CUDA=1" in run("make", cwd=project.root)
    assert "cufftPlan1d@libcufft.so.12" in imported(project.root / "op.so")
    assert device_code(project.root / "op.so") == {"sm_80"}
