import jax
import numpy as np
import ops
import pytest
from cases import CASES, X
from numpy.testing import assert_allclose

pytestmark = pytest.mark.parametrize("gpu", jax.devices("cuda"), ids=str)


@pytest.mark.parametrize("name", CASES)
def test_values(gpu, name):
    function, expected = CASES[name]
    x = jax.device_put(X, gpu)
    assert function(x).device == gpu
    assert_allclose(function(x), expected)
    assert_allclose(jax.jit(lambda x: function(x + 0) * 2)(x), expected * 2)


def test_the_device_and_its_stream(gpu):
    assert ops.devices(jax.device_put(X, gpu)).tolist() == [gpu.id, gpu.id]


def test_cufft(gpu):
    assert_allclose(ops.fourier(jax.device_put(X + 1j, gpu)), np.fft.fft(X + 1j), 1e-6)


def test_the_gradient_under_vmap(gpu):
    gradient = jax.vmap(jax.grad(lambda x: ops.affine(x, gain=x, sign=2).sum()))
    assert_allclose(gradient(jax.device_put(np.stack([X, -X]), gpu)), [4 * X, -4 * X])


def test_a_failed_launch(gpu):
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"Misuse.*InvalidConfiguration"):
        ops.misuse(jax.device_put(X, gpu), "launch").block_until_ready()
