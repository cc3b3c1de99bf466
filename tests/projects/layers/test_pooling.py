"""bilinear_fft's functions on JAX's and PyTorch's tensors, against those frameworks' own ops."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from bilinear_fft import compact_bilinear_pooling_layer, sequential_batch_fft

random = np.random.default_rng(0)
X = random.standard_normal((2, 3, 2, 5), np.float32)
TABLES = [0, 3, 3, 1, 2], [1, -1, 0.5, 1, 2], [2, 1, 0], [-1, 1, 1]
# For each pair of channels, this has the product of their signs in the sum of their buckets.
PAIRS = (
    np.eye(4)[np.add.outer(TABLES[0], TABLES[2]) % 4] * np.outer(TABLES[1], TABLES[3])[..., None]
)


def pool(x, sum_pool=True, tables=TABLES):
    return compact_bilinear_pooling_layer(x, x[..., :3] ** 2, 4, sum_pool, *tables)


def plain(x, sum_pool=True):
    top = jnp.einsum("...i,...j,ijk->...k", x, x[..., :3] ** 2, PAIRS)
    return top.sum((1, 2)) if sum_pool else top


def derivatives(function):
    slope = jax.grad(lambda x: jnp.sin(function(x) / 10).sum())
    x = jnp.asarray(X)
    return function(x), slope(x), jax.grad(lambda x: (slope(x) ** 2).sum())(x)


def assert_close(results, expected):
    for pair in zip(results, expected, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("sum_pool", [True, False])
def test_two_derivatives(sum_pool):
    expected = derivatives(lambda x: plain(x, sum_pool))
    assert_close(derivatives(lambda x: pool(x, sum_pool)), expected)
    x = torch.tensor(X, requires_grad=True)
    top = pool(x, sum_pool)
    (slope,) = torch.autograd.grad((top / 10).sin().sum(), x, create_graph=True)
    (second,) = torch.autograd.grad((slope**2).sum(), x)
    assert_close([result.detach() for result in (top, slope, second)], expected)


def test_traced_tables():
    compiled = jax.jit(lambda x, tables: pool(x, tables=tables))
    assert_close(
        derivatives(lambda x: compiled(x, list(map(np.array, TABLES)))), derivatives(plain)
    )


@pytest.mark.parametrize("tensor", [jnp.asarray, torch.tensor])
def test_the_transform(tensor):
    rows = X[0, 0].astype("complex64")
    assert_close([sequential_batch_fft(tensor(rows))], [np.fft.fft(rows)])


@pytest.mark.parametrize("tensor", [jnp.asarray, torch.tensor])
def test_bad_input(tensor):
    with pytest.raises(ValueError, match="output_dim must be at least 1"):
        compact_bilinear_pooling_layer(tensor(X), X, 0)
    with pytest.raises(ValueError, match="bottom2 must have rank 4"):
        compact_bilinear_pooling_layer(tensor(X), 1.0, 4)
    # Narrowed to 32 bits, this bucket would be a valid one.
    with pytest.raises((ValueError, OverflowError), match="4294967296"):
        compact_bilinear_pooling_layer(tensor(X), X, 4, rand_h_1=np.full(5, 2**32))


def test_arrays_need_tensorflow():
    with pytest.raises(TypeError, match="or install TensorFlow"):
        pool(X)
