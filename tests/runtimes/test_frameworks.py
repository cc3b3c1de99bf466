"""One build of two libraries, in each runtime other than TensorFlow's own."""

import sys
from pathlib import Path

import pytest

import environments
from support.projects import Project
from support.runtimes import build_runtimes, run_in

pytestmark = pytest.mark.compiler
in_suite = pytest.mark.suite(name="runtimes")


@pytest.fixture(scope="module")
def built(once):
    return Project(once("runtimes", build_runtimes))


@pytest.fixture(scope="module")
def converted(once, built):
    code = "import sys; sys.path.append('tests'); import convert"
    once("converted", lambda folder: built.python(code))
    return built


@pytest.mark.long
def test_jax(built):
    run_in(environments.jax(), built, "tests/test_jax.py")


def test_litert(converted):
    run_in(environments.jax(), converted, "tests/test_litert.py")


def test_tf_lite(converted):
    run_in(Path(sys.prefix), converted, "tests/test_litert.py")


@in_suite
def test_torch(built):
    run_in(environments.frameworks(), built, "tests/test_torch.py")


@pytest.mark.parametrize(
    "backend", ["tensorflow", *(pytest.param(x, marks=in_suite) for x in ("jax", "torch"))]
)
def test_keras(built, backend):
    prefix = Path(sys.prefix) if backend == "tensorflow" else environments.frameworks()
    run_in(prefix, built, "tests/test_keras.py", KERAS_BACKEND=backend)
