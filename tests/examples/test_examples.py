"""The examples, as a user installs them."""

import pytest

import environments
from support.binaries import CUDA13
from support.compilers import WITH_CUDA
from support.examples import EXAMPLES, check_example
from support.shell import run
from support.suites import in_full
from support.venvs import Venv

pytestmark = [pytest.mark.compiler, pytest.mark.nvcc]

PORTABLE = ["bilinear_fft", "sparse_conv"]


@pytest.mark.long
@pytest.mark.pip
@pytest.mark.parametrize("name", PORTABLE)
@pytest.mark.parametrize("selection", [["-mnot slow"], in_full([])], ids=["quick", "all"])
def test_installs_and_passes_its_tests(tmp_path, wheelhouse, name, selection):
    venv, devices = Venv(tmp_path / "venv"), {"CPU", "GPU"}
    check_example(name, venv, wheelhouse, WITH_CUDA, devices, *selection, cpu_fallback=False)


@pytest.mark.long
@pytest.mark.pip
def test_the_scan_installs_and_passes_its_tests(tmp_path, wheelhouse):
    """`dev.py gpu` has nvcc compile it."""
    venv = Venv(tmp_path / "venv")
    check_example("selective_scan", venv, wheelhouse, {"TF_NEED_CUDA": 0}, {"CPU"}, "-mnot slow")


def check_without_a_gpu(name):
    env = {"CUDA_HOME": CUDA13, "PYTHON": environments.program(environments.jax())}
    log = run(EXAMPLES / "cuda_check/run.sh", "--cpu", name, env=env)
    assert "warning" not in log
    return log


@pytest.mark.suite(name="gpu")
@pytest.mark.parametrize("name", PORTABLE)
def test_the_check_of_the_cuda_kernels_passes_on_the_cpu(name):
    log = check_without_a_gpu(name)
    assert " ok, 0 wrong" in log
    assert "\ntime " in log


@pytest.mark.suite(name="gpu")
def test_the_check_of_a_classic_op_is_only_built_on_the_cpu():
    log = check_without_a_gpu("zero_out")
    assert "compiled and linked, but not run" in log
    assert "ok" not in log.split()
