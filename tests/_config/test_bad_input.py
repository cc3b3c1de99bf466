"""Mistakes get one short message before any compile, and odd names are not mistakes."""

import shutil
import sys
from pathlib import Path

import pytest

import environments
from support.binaries import device_code
from support.projects import Project, compiled, quick_op
from support.shell import run
from support.suites import in_full
from support.venvs import Venv, site_packages
from tf_build_ext._util.files import MARKER

pytestmark = pytest.mark.compiler


def refusal(project, **options):
    output = project.build(fails=True, **options)
    assert "Traceback" not in output
    assert not compiled(output)
    message = output[output.index("error: ") :]
    assert len(message.splitlines()) == 2, message
    return message


def copy_bytecode(source, prefix):
    """Without it, the first import of TensorFlow takes three times as long."""
    source, destination = site_packages(source), site_packages(prefix)
    unfinished = shutil.ignore_patterns("*.pyc.*")  # Another test may be writing one.
    for folder in source.rglob("__pycache__"):
        copy = destination / folder.relative_to(source)
        if copy.parent.is_dir():
            shutil.copytree(folder, copy, ignore=unfinished, dirs_exist_ok=True)


def install_toolchain(prefix):
    """uv makes hard links, so TensorFlow and nvcc really are under that name."""
    run(sys.executable, "-m", "venv", "--without-pip", prefix)
    wanted = ("tensorflow==2.22.*", "cuda-toolkit[nvcc,cudart,cccl,cufft]==13.0.*")
    run(environments.uv(), "pip", "install", "--python", environments.program(prefix), *wanted)
    copy_bytecode(environments.tensorflow("2.22"), prefix)
    return prefix


def test_a_missing_source(project):
    project.declare(["ops.cc"])
    assert "ops.cc does not exist.\nDid you mean 'op.cc'?" in refusal(project)


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"CXX": "absent++"}, "CXX names absent++, which was not found"),
        ({"CXX": "true"}, "neither GCC nor Clang"),
        ({"PATH": "/absent"}, "apt install g++"),
        ({"TF_BUILD_EXT_PYTHON": "/absent"}, "not a program"),
        ({"TF_BUILD_EXT_PYTHON": environments.ENVS / "uv"}, "has no TensorFlow"),
        ({"MAX_JOBS": "-1"}, "MAX_JOBS"),
    ],
)
def test_a_bad_environment(project, env, words):
    assert words in refusal(project, env=env)


@pytest.mark.pip
def test_no_tensorflow(project, tmp_path, wheelhouse):
    venv = Venv(tmp_path / "venv", tensorflow=None)
    venv.uv_install("--no-index", "--find-links", wheelhouse, "tf-build-ext")
    assert "pip install 'tensorflow >=2.15'" in refusal(project, python=venv.python)


@pytest.mark.parametrize(
    "arguments",
    [
        ["setup.py", "build_ext", "--inplace"],
        ["-c", "import setuptools.build_meta as b; b.build_wheel('dist')"],
        ["-c", "import tf_build_ext.backend as b; b.build_sdist('dist')"],
    ],
    ids=["setup.py", "setuptools' backend", "our backend"],
)
def test_a_mistyped_option_has_no_traceback(project, arguments):
    project.declare(cuda_library=["cufft"])
    output = run(sys.executable, *arguments, cwd=project.root, fails=True)
    assert (
        output
        == "error: demo._ops: there is no option 'cuda_library'.\nDid you mean 'cuda_libraries'?\n"
    )


@pytest.mark.parametrize(
    "name", ["_ops.py", "_ops.so", "_ops/__init__.py", "_ops/manifest.json", "_ops/util.py"]
)
def test_a_users_file_is_neither_overwritten_nor_hidden(project, name):
    text = f"mine = {MARKER!r}" if name.endswith(".py") else "mine"
    path = project.write(f"demo/{name}", text)
    assert f"would replace or hide {path}" in refusal(project)
    assert path.read_text() == text


def test_the_source_tree_as_the_build_folder(project):
    path = project.write("demo/_ops.so", "mine")
    assert "would replace or hide" in project.run_setup("build_ext", "-b", ".", fails=True)
    project.declare(output="demo/_ops.so", optional=True, extra_compile_args=["-no-such-flag"])
    project.run_setup("build_ext", "-b", ".")
    assert path.read_text() == "mine"
    project.declare(output="demo/_ops.so")
    project.run_setup("build_ext", "-b", ".")
    assert (project.answer(), path.with_suffix(".so.orig").read_text()) == (42, "mine")


def test_a_users_gitignore_and_copies_of_generated_files_are_left_alone(project):
    demo = project.write("demo/.gitignore", "mine\n").parent
    project.build()
    for name in ("_ops.so.bak", "_ops.good.so", "_ops.tar", "_ops/manifest.json.old"):
        shutil.copy(demo / "_ops.so", demo / name)
    shutil.copytree(demo / "_ops", demo / "_ops_backup")
    (demo / "loader").mkdir()
    shutil.copy(demo / "_ops/__init__.py", demo / "loader")
    before = set(demo.rglob("*"))
    for name in ("_ops.cpu.so", "_ops.tf2.19.lts_20230802.cpu.so", "_ops.tf2.23.0-rc1.so"):
        shutil.copy(demo / "_ops.so", demo / name)  # as an earlier build would have left them
    project.build()
    assert set(demo.rglob("*")) == before
    assert (demo / ".gitignore").read_text() == "mine\n"


@pytest.mark.nvcc
@pytest.mark.pip
@pytest.mark.parametrize("has_toolchain", [False, in_full(True)], ids=["project", "toolchain too"])
def test_awkward_paths_and_macro_values(tmp_path, has_toolchain):
    awkward = tmp_path / "my $HOME (é字), $(touch ran) `touch ran` it's"
    prefix = install_toolchain(awkward / "env") if has_toolchain else Path(sys.prefix)
    python = environments.program(prefix)

    project = Project.new(awkward / "project")
    text = '"a, \\"b\\" $c `d` \'e\' \\\\"'
    check = f"static_assert(sizeof(TEXT) == sizeof({text}) && sizeof((int[]){{LIST}}) == 12);\n"
    check += "extern const char NAME[] = TEXT;\n"
    project.write("in (c), $d/check.h", check)
    project.write("my $op (1).cc", quick_op(before='#define NAME host\n#include "check.h"'))
    project.write("a,$b.cu", '#define NAME device\n#include "check.h"\n__global__ void K() {}\n')
    project.declare(
        ["my $op (1).cc", "a,$b.cu"],
        include_dirs=["in (c), $d"],
        define_macros=[("TEXT", text), ("LIST", "1,2,3")],
        cuda="required",
        cuda_libraries=["cufft"],
        cuda_archs=["8.0"],
        rdc=True,
    )
    (awkward / "tmp").mkdir()
    env = {"TF_BUILD_EXT_PYTHON": python, "TMPDIR": awkward / "tmp"}
    assert f"using CUDA 13.0.88 from {prefix}" in project.build(env=env)

    library = project.root / "demo/_ops.so"
    assert library.read_bytes().count(b"a, \"b\" $c `d` 'e' \\\0") == 2
    assert device_code(library) >= {"sm_80"}
    assert not list(project.root.rglob("ran"))
    assert compiled(project.build(env=env)) == []
    project.write("in (c), $d/check.h", check + "\n")
    assert compiled(project.build(env=env)) == ["a,$b.cu", "my $op (1).cc"]
    project.python("from demo import _ops; assert _ops.answer() == 42", python=python)
    shutil.rmtree(awkward)
