"""The next TensorFlow: `python tools/dev.py nightly`."""

import pytest

import environments
from support.examples import install_example, run_example_tests
from support.portable import check_assumptions, install_portable, run_portable_tests
from support.venvs import Venv

pytestmark = pytest.mark.suite(name="nightly")


@pytest.fixture
def venv(tmp_path):
    return Venv(tmp_path / "venv", environments.ensure("tf-nightly", "tf-nightly", "pip"))


@pytest.fixture
def with_libcxx():
    """The variables for a build on the C++ API, because tf-nightly is built with libc++."""
    clang = environments.conda("libcxx", "clangxx=18", "libcxx-devel=18", "gxx_impl_linux-64=12")
    # What it deprecates may have no replacement in the oldest supported version.
    return {"CXX": clang / "bin/clang++", "CXXFLAGS": "-Wno-deprecated-declarations"}


@pytest.mark.parametrize("name", ["zero_out", "bilinear_fft", "sparse_conv", "selective_scan"])
def test_example(venv, with_libcxx, wheelhouse, name):
    run_example_tests(install_example(name, venv, wheelhouse, with_libcxx), venv)


def test_the_portable_wheel_that_a_release_built(venv, portable_wheel):
    install_portable(portable_wheel, venv)
    run_portable_tests(venv)


def test_the_headers_assumptions_hold(venv, with_libcxx, project):
    # It does not export its pool's Schedule, so that cannot be confirmed by name.
    check_assumptions(project, venv.python, with_libcxx, reaches_pool=False)
