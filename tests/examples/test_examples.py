"""The examples, as a user installs them."""

import os
import sys

import pytest

import environments
from emulated_gpu.build import environment_for_frameworks
from support.binaries import CUDA13
from support.compilers import WITH_CUDA
from support.examples import EXAMPLES, check_example
from support.gpu import with_gpus
from support.projects import Project, assert_none_skipped, compiler_warnings
from support.runtimes import frameworks_with_cuda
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


def install_cuda_check(folder, env):
    """Build its wheel from a copy of the examples. Return its folder, and where it is installed."""
    project = Project.copy(EXAMPLES, folder / "examples").root / "cuda_check"
    pip = (sys.executable, "-m", "pip")
    log = run(
        *pip, "wheel", "-v", "--no-build-isolation", "--no-deps", "-w", folder, project, env=env
    )
    assert compiler_warnings(log) == []
    run(*pip, "install", "--no-deps", "--target", folder / "site", *folder.glob("*.whl"))
    return project, folder / "site"


@pytest.mark.suite(name="gpu")
def test_the_check_for_hardware_without_a_gpu(tmp_path):
    env = {**WITH_CUDA, "TF_CUDA_COMPUTE_CAPABILITIES": "sm_90"}
    project, site = install_cuda_check(tmp_path, env)
    python = environments.program(environments.frameworks())
    options = {"cwd": project, "env": {"PYTHONPATH": site, "LD_LIBRARY_PATH": CUDA13 / "lib"}}
    assert "There is no GPU" in run(python, "-m", "pytest", fails=True, **options)
    assert "There is no GPU" in run(python, "measure.py", fails=True, **options)
    assert "no CUDA kernel ran" in run(python, "-m", "pytest", "--cpu", **options)
    assert " ms  scan_and_gradients" in run(python, "measure.py", "--cpu", **options)


@pytest.mark.suite(name="gpu")
def test_the_check_for_hardware_on_the_emulated_gpu(tmp_path):
    project, site = install_cuda_check(tmp_path, with_gpus())
    env = environment_for_frameworks()
    env["PYTHONPATH"] += f"{os.pathsep}{site}"
    python = environments.program(frameworks_with_cuda())
    # The sphere has 100,000 sites. The usual traceback would print tensors, which PyTorch cannot.
    log = run(python, "-m", "pytest", "-q", "-knot sphere", "--tb=native", cwd=project, env=env)
    assert "on Emulated GPU" in log
    assert_none_skipped(log)
