"""The next TensorFlow: `python tools/dev.py nightly`."""

import pytest

import environments
from support.examples import install_example, run_example_tests
from support.venvs import Venv


@pytest.mark.parametrize("name", ["zero_out", "bilinear_fft", "sparse_conv"])
def test_example(tmp_path, wheelhouse, name):
    venv = Venv(tmp_path / "venv", environments.ensure("tf-nightly", "tf-nightly", "pip"))
    # It is built with libc++.
    clang = environments.conda("libcxx", "clangxx=18", "libcxx-devel=18", "gxx_impl_linux-64=12")
    # What it deprecates may have no replacement in the oldest supported version.
    env = {"CXX": clang / "bin/clang++", "CXXFLAGS": "-Wno-deprecated-declarations"}
    run_example_tests(install_example(name, venv, wheelhouse, env), venv)
