import inspect
import math

import dual
import numpy as np
import pytest
import tensorflow as tf


@pytest.mark.parametrize(("dtype", "ulps"), [("f2", 1), ("f4", 3), ("f8", 4)])
def test_the_functions(dtype, ulps):
    x = np.array([*np.linspace(-10, 10, 5001), np.inf, -np.inf, np.nan], dtype)
    with np.errstate(all="ignore"):
        functions = (np.exp, np.log, np.sqrt, np.tanh, np.vectorize(math.erf))
        expected = np.array([function(x.astype("f8")) for function in functions], dtype)
    actual, is_finite = dual.functions(x).numpy(), np.isfinite(expected)
    np.testing.assert_array_max_ulp(actual[is_finite], expected[is_finite], ulps)
    np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])


@pytest.mark.parametrize("shape", [(2, 3), (4, 1, 2, 3), (0, 2, 3), (3, 100, 301)])
def test_indices_count_through_the_leading_axes(shape):
    x = np.arange(math.prod(shape)).reshape(shape)
    np.testing.assert_array_equal(dual.swap(x), x.swapaxes(-1, -2) + 100 * x.ndim + shape[0])


def test_optional_inputs_and_their_gradients(mode):
    def both(x, **optional):
        with tf.GradientTape() as tape:
            tape.watch([x, optional])
            y = dual.affine(x, -1.0, **optional)
        assert y.shape == [1, 2]
        return y, tape.gradient(y, [x, *optional.values()])

    def run(**optional):
        given = {name: tf.constant(value) for name, value in optional.items()}
        results = mode(both)(tf.constant([[1.0, 2]]), **given)
        return [result.numpy().tolist() for result in tf.nest.flatten(results)]

    assert run() == [[[-1, -2]], [[-1, -1]]]
    assert run(gain=[3.0, 4]) == [[[-3, -8]], [[-3, -4]], [-1, -2]]
    assert run(offsets=[1.0, 2, 3]) == [[[5, 4]], [[-1, -1]], [2, 2, 2]]


def test_the_signature_with_optional_inputs():
    signature = "(x, sign, gain=None, offsets=None, extra=0, name=None)"
    assert str(inspect.signature(dual.affine)) == signature
    assert dual.Affine(x=[1.0], sign=1, gain=[3], offsets=None).numpy().tolist() == [3]
    assert "gain: T[d], optional." in dual.affine.__doc__
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"gain has the shape \[2\]"):
        dual.affine([1.0], 1, [1, 2])
    rows = tf.vectorized_map(lambda x: dual.affine(x, 1, [2.0]), tf.constant([[1.0], [2]]))
    assert rows.numpy().tolist() == [[2], [4]]


def test_random_numbers_are_philoxs_on_each_device(mode):
    drawn = mode(lambda seed: dual.draw(seed, n=20000))(tf.constant([0, 0], tf.int64))
    uniform, precise, normal = (x.numpy() for x in drawn)
    assert (uniform[0], precise[0]) == (
        (0xE169C58D >> 9) / 2**23,
        (0xE169C58D6627E8D5 >> 12) / 2**52,
    )
    with tf.device("CPU:0"):
        for ours, on_cpu in zip(drawn, dual.draw([0, 0], n=333), strict=True):
            np.testing.assert_array_equal(ours[:333], on_cpu)
        others = [dual.draw(seed, n=20000).uniform for seed in ([1, 0], [0, 1])]
    shares = np.sort([uniform, [(1 + math.erf(x / 2**0.5)) / 2 for x in normal]])
    assert abs(shares - np.linspace(0, 1, 20000)).max() < 0.012  # Kolmogorov's bound at 1%
    assert abs(np.corrcoef([uniform, normal, abs(normal), *others]) - np.eye(5)).max() < 0.03
