import numpy as np
import pytest
import tensorflow as tf
from bilinear_fft import sequential_batch_fft, sequential_batch_ifft
from hypothesis import example, given
from hypothesis import strategies as st

BOTH = pytest.mark.parametrize("transform", [sequential_batch_fft, sequential_batch_ifft])


def signal(rows, length, dtype=np.complex128):
    parts = np.random.default_rng(length).normal(size=(2, rows, length))
    return (parts[0] + 1j * parts[1]).astype(dtype)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.complex64, 2e-6), (np.complex128, 1e-14)])
@given(rows=st.integers(1, 40), length=st.integers(1, 300), compute_size=st.integers(1, 50))
@example(rows=3, length=1, compute_size=2)
@example(rows=3, length=2, compute_size=2**62)
@example(rows=2, length=2 * 7 * 11 * 31, compute_size=1)  # the largest radix
@example(rows=19, length=8000, compute_size=128)
@example(rows=2, length=100_003, compute_size=1)  # a prime
def test_against_numpy(dtype, tolerance, rows, length, compute_size):
    values = signal(rows, length, dtype)
    for ours, theirs in [(sequential_batch_fft, np.fft.fft), (sequential_batch_ifft, np.fft.ifft)]:
        result, expected = ours(values, compute_size).numpy(), theirs(values.astype(complex))
        assert result.dtype == dtype
        np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance * abs(expected).max())


@BOTH
@pytest.mark.parametrize("length", [1, 6, 29])
def test_gradient(transform, length):
    (exact,), (numeric,) = tf.test.compute_gradient(transform, [tf.constant(signal(2, length))])
    np.testing.assert_allclose(exact, numeric, atol=1e-9)


@BOTH
@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (0, 0)])
def test_empty(transform, shape):
    values = tf.zeros(shape, tf.complex64)
    with tf.GradientTape() as tape:
        tape.watch(values)
        result = transform(values)
    assert result.shape == tape.gradient(result, values).shape == shape


@BOTH
@pytest.mark.parametrize(
    ("shape", "compute_size", "message"),
    [((), 1, "rank 2"), ((4,), 1, "rank 2"), ((1, 2, 3), 1, "rank 2"), ((2, 2), 0, "compute_size")],
)
def test_bad_input(transform, shape, compute_size, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        transform(tf.zeros(shape, tf.complex64), compute_size)


@BOTH
def test_graph_with_unknown_sizes(transform):
    traced = tf.function(transform, input_signature=[tf.TensorSpec(None, tf.complex128)])
    assert traced.get_concrete_function().output_shapes.as_list() == [None, None]
    np.testing.assert_array_equal(traced(signal(3, 5)), transform(signal(3, 5)))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.complex64, 2e-6), (np.complex128, 1e-14)])
def test_each_radix(dtype, tolerance):
    for length in (1, 6, 37, 2 * 3 * 4 * 5 * 7, 1024):
        expected = np.fft.fft(signal(2, length))
        result = sequential_batch_fft(signal(2, length, dtype))
        np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance * abs(expected).max())
