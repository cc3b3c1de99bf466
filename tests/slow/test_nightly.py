"""The next TensorFlow: `python tools/dev.py nightly`."""

import pytest

import environments
from support.binaries import CUDA13
from support.examples import install_example, run_example_tests
from support.venvs import Venv


@pytest.mark.parametrize("name", ["zero_out", "bilinear_fft", "sparse_conv"])
def test_example(tmp_path, wheelhouse, name):
    venv = Venv(tmp_path / "venv", environments.ensure("tf-nightly", "tf-nightly", "pip"))
    env = {"CUDA_HOME": CUDA13, "TF_CUDA_COMPUTE_CAPABILITIES": "8.0"}
    run_example_tests(install_example(name, venv, wheelhouse, env), venv)
