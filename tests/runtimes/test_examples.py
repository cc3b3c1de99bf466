"""The examples' Keras layers on each backend, and in LiteRT."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import environments
from support.examples import EXAMPLES
from support.projects import PROJECTS, Project
from support.runtimes import run_in
from support.shell import run
from support.venvs import python_with

pytestmark = [pytest.mark.compiler, pytest.mark.suite(name="runtimes")]

NAMES = ["bilinear_fft", "selective_scan"]
BACKENDS = ["tensorflow", "jax", "torch"]


@pytest.fixture(scope="module")
def built(once):
    """A folder with both packages, and the scripts of tests/projects/layers."""

    def fill(folder):
        Project.copy(PROJECTS / "layers", folder)
        for name in NAMES:
            example = Project.copy(EXAMPLES / name, folder / "sources" / name)
            example.build(env={"TF_NEED_CUDA": 0})
            shutil.copytree(example.root / name, folder / name)

    return Project(once("layers", fill))


def on_backend(backend, built, step):
    prefix = Path(sys.prefix) if backend == "tensorflow" else environments.frameworks()
    command = (environments.program(prefix), "models.py", step)
    run(*command, cwd=built.root, env={"KERAS_BACKEND": backend})


@pytest.fixture(scope="module")
def trained(once, built):
    once("trained", lambda folder: [on_backend(backend, built, "train") for backend in BACKENDS])
    return built


@pytest.mark.parametrize("backend", ["jax", "torch"])
@pytest.mark.parametrize("name", NAMES)
def test_training_gives_tensorflows_numbers(trained, name, backend):
    expected, found = (np.load(trained.root / f"{name}-{x}.npz") for x in ("tensorflow", backend))
    assert expected["losses"][-1] < expected["losses"][0] * 0.95
    assert expected["changes"].min() > 1e-4  # So each weight has had a gradient.
    for key in ("losses", "weights", "outputs"):
        np.testing.assert_allclose(found[key], expected[key], rtol=1e-4, atol=1e-5, err_msg=key)


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_backends_models_load(trained, backend):
    on_backend(backend, trained, "load")


def test_litert(trained):
    on_backend("tensorflow", trained, "convert")
    run_in(environments.jax(), trained, "test_litert.py")


def test_the_pooling_function_and_its_derivatives(built):
    run_in(environments.frameworks(), built, "test_pooling.py")


def test_the_pooling_layer_in_keras_2(built):
    code = """
        import keras, numpy as np
        from bilinear_fft.layers import CompactBilinearPooling
        assert keras.__version__.startswith("2.")
        x = np.ones((1, 2, 2, 1), "float32")
        model = keras.Sequential([keras.layers.Dense(3), CompactBilinearPooling(4)])
        model.compile(keras.optimizers.SGD(1e-4), "mse")
        first, second = (model.train_on_batch(x, np.ones((1, 4))) for _ in range(2))
        assert second < first
    """
    built.python(code, python_with("2.15"))
