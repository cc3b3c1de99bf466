import jax
import numpy as np
import ops
import pytest
from cases import CASES, X
from numpy.testing import assert_allclose


@pytest.fixture(params=[0, 1])
def gpu(request):
    return jax.devices("cuda")[request.param]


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


def test_export(gpu):
    exported = jax.export.export(jax.jit(lambda x: ops.add_in_steps(x, 2)), platforms=["cuda"])(X)
    assert_allclose(exported.call(jax.device_put(X, gpu)), X + 2)


def test_rows_on_two_gpus():
    """The emulator has no NCCL, so gathering them would fail."""
    mesh, rows = jax.sharding.Mesh(jax.devices("cuda"), "rows"), jax.P("rows")
    x = jax.device_put(np.stack([X, -X]), jax.NamedSharding(mesh, rows))

    def double(x):
        return ops.affine(x, sign=2)

    for function in (double, jax.shard_map(double, mesh=mesh, in_specs=rows, out_specs=rows)):
        assert_allclose(jax.jit(function)(x), [2 * X, -2 * X])
