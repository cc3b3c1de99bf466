"""One wheel on the first and the last TensorFlows. `dev.py matrix` has the others."""

import json
import sys

import pytest
from packaging.requirements import Requirement

from support import binaries
from support.portable import TESTS, check_assumptions, install_portable, run_portable_tests
from support.shell import run
from support.venvs import Venv
from support.wheels import contents, requirements, unpack

pytestmark = [pytest.mark.compiler, pytest.mark.nvcc, pytest.mark.pip]


@pytest.mark.long
def test_the_wheel_is_for_every_release(portable_wheel, tmp_path):
    assert requirements(portable_wheel) == {Requirement("tensorflow>=2.15; extra == 'tensorflow'")}
    (library,) = json.loads(contents(portable_wheel)["portable/_ops/manifest.json"])["libraries"]
    assert library["tensorflow"]["version"].startswith("2.22")
    on_gpu = {kernel["op"] for kernel in library["kernels"] if kernel["device"] == "GPU"}
    assert on_gpu == {"SquarePlusOne", "Fft64"}
    file = unpack(portable_wheel, tmp_path) / "portable/_ops.so"
    assert binaries.device_code(file) == {"sm_80"}
    imported = " ".join(binaries.imported(file))
    assert "cufftPlan1d" in imported
    assert not any(word in imported for word in ("TF_", "tensorflow", "absl", "omp"))


@pytest.mark.parametrize("version", ["2.15", "2.22"])
def test_the_wheel_passes_its_tests(portable_wheel, tmp_path, version):
    venv = Venv(tmp_path / "venv", version)
    install_portable(portable_wheel, venv)
    run_portable_tests(venv)


def test_inspect_says_where_each_op_runs(portable_wheel):
    lines = " ".join(run(sys.executable, "-m", "tf_build_ext", "inspect", portable_wheel).split())
    assert "op kernels TensorFlow XLA LiteRT JAX PyTorch " in lines
    assert "RmsNorm CPU yes yes yes yes yes " in lines
    assert "Positives CPU yes no yes no yes " in lines
    assert "Shout does not run in XLA, LiteRT, JAX, PyTorch, because text holds strings." in lines
    assert "Positives does not run in XLA, JAX, because the size of its output values" in lines


def test_the_headers_assumptions_hold(project):
    check_assumptions(project, sys.executable)


@pytest.mark.suite(name="full")
def test_a_tensorflow_without_the_names_that_it_does_not_promise(portable_wheel, tmp_path):
    venv = Venv(tmp_path / "venv")
    library = install_portable(portable_wheel, venv)
    renamed = library.read_bytes().replace(b"10tensorflow", b"10renamed___")
    library.unlink()  # It may be a hard link into uv's cache.
    library.write_bytes(renamed)

    log = venv.run("""
        import portable._ops
        from tensorflow.python.framework.kernels import get_registered_kernels_for_op as kernels
        assert "GPU" not in {kernel.device_type for kernel in kernels("SquarePlusOne").kernel}
        import pytest, tensorflow as tf
        with pytest.raises(tf.errors.UnimplementedError, match="Rebuild the op with a later"):
            tf.function(portable._ops.square_plus_one, jit_compile=True)(tf.ones([1]))
    """)

    assert "the GPU kernels of Fft64, SquarePlusOne are left out" in log
    assert " passed" in venv.pytest(TESTS / "test_resources.py", "-k", "not tensorflow_is_given")
