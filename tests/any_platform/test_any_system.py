"""The path from source to a repaired wheel. These tests also run on macOS and Windows."""

import sys

import pytest

from support.examples import install_example, run_example_tests
from support.projects import PROJECTS, Project, compiled, quick_op
from support.shell import cli
from support.suites import in_full
from support.venvs import Venv, python_with
from support.wheels import contents, requirements, unpack

pytestmark = pytest.mark.compiler

# On Windows the C API went to another DLL in 2.20.
BUILT_ON = ["2.15", "2.22"] if sys.platform == "win32" else ["2.15"]
MIDDLE = in_full("2.19") if sys.platform == "linux" else "2.19"


@pytest.mark.pip
@pytest.mark.parametrize("version", [MIDDLE])
def test_zero_out_without_cuda(tmp_path, wheelhouse, version):
    # From 2.20 Windows' DLL does not export allocate_output, which the example calls.
    venv = Venv(tmp_path / "venv", version)
    run_example_tests(install_example("zero_out", venv, wheelhouse, {"TF_NEED_CUDA": 0}), venv)
    assert "TensorFlow: 2.19" in cli("inspect", venv.site_packages / "zero_out/_ops")


def test_an_edited_header_is_compiled_again(project):
    project.write("op.cc", quick_op(value="VALUE", before='#include "a folder/value.h"'))
    for value in (1, 2):
        project.write("a folder/value.h", f"#define VALUE {value}\n")
        assert compiled(project.build()) == ["op.cc"]
    assert compiled(project.build()) == []
    project.python("from demo import _ops; assert _ops.answer() == 2")


@pytest.fixture(scope="module")
def stable(once):
    """The repaired wheel of an op on the C API, built on the oldest TensorFlow."""

    def fill(folder):
        project = Project.copy(PROJECTS / "stable", folder.with_name("stable-source"))
        cli("repair", project.publish(*map(python_with, BUILT_ON)), "-w", folder)

    (wheel,) = once("stable", fill).iterdir()
    return wheel


def test_a_stable_wheel_is_for_every_python_and_later_tensorflow(stable):
    assert (
        "-py3-none-" + {"linux": "manylinux", "darwin": "macosx", "win32": "win"}[sys.platform]
        in stable.name
    )
    assert list(map(str, requirements(stable))) == ["tensorflow>=2.15"]
    assert sum(name.endswith((".so", ".dll")) for name in contents(stable)) == len(BUILT_ON)
    assert "TensorFlow: 2.15 and later" in cli("inspect", stable)


@pytest.mark.pip
@pytest.mark.parametrize("version", ["2.15", MIDDLE, "2.22"])
def test_one_stable_binary_runs_on(stable, tmp_path, version):
    code = """
        import tensorflow as tf
        from stable import _ops
        assert _ops.twice([[1.0, -2.5]]).numpy().tolist() == [[2, -5]]
        assert _ops.twice(tf.zeros([0, 3])).shape == (0, 3)
        traced = tf.function(_ops.twice).get_concrete_function(tf.TensorSpec([None, 2]))
        assert traced.output_shapes.as_list() == [None, 2]
    """
    Project(unpack(stable, tmp_path)).python(code, python=python_with(version))
