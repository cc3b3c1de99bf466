import numpy as np
import pytest
import tensorflow as tf
from bilinear_fft import _ops, compact_bilinear_pooling_layer
from hypothesis import example, given, settings
from hypothesis import strategies as st


def reference(x, y, h1, s1, h2, s2, output_dim, sum_pool, gradient=None):
    """Return the pooled tensor, or with `gradient` those of x and y, by NumPy's FFT in float64."""
    matrices = [np.eye(output_dim)[h] * np.reshape(s, (-1, 1)) for h, s in [(h1, s1), (h2, s2)]]
    first, second = np.fft.fft(x @ matrices[0]), np.fft.fft(y @ matrices[1])
    if gradient is None:
        top = np.fft.ifft(first * second).real
        return top.sum((1, 2)) if sum_pool else top
    spectrum = np.fft.fft((gradient[:, None, None] if sum_pool else gradient).astype(float))
    return [
        np.fft.ifft(spectrum * other.conj()).real @ matrix.T
        for other, matrix in zip([second, first], matrices, strict=True)
    ]


def problem(pixels=(2, 3, 2), channels=(5, 7), output_dim=11):
    random = np.random.default_rng([*pixels, *channels, output_dim])
    bottoms = [random.standard_normal((*pixels, n), np.float32) for n in channels]
    tables = []
    for n in channels:
        tables += [random.integers(output_dim, size=n), random.standard_normal(n, np.float32)]
    return *bottoms, *tables


def assert_close(result, expected):
    assert result.shape == expected.shape
    np.testing.assert_allclose(result, expected, rtol=0, atol=2e-5 * max(1, abs(expected).max()))


@pytest.mark.parametrize("method", ["direct", "fft"])
@pytest.mark.parametrize("sum_pool", [True, False])
@settings(max_examples=40)
@given(
    pixels=st.tuples(st.integers(1, 5), st.integers(1, 5), st.integers(1, 4)),
    channels=st.tuples(st.integers(1, 140), st.integers(1, 140)),
    output_dim=st.integers(1, 130),
    compute_size=st.integers(1, 70),
)
@example(pixels=(1, 23, 23), channels=(7, 65), output_dim=64, compute_size=128)  # two panels deep
@example(pixels=(2, 3, 3), channels=(515, 530), output_dim=1009, compute_size=2**62)
@example(pixels=(70, 1, 1), channels=(64, 128), output_dim=1, compute_size=128)
def test_against_numpy(method, sum_pool, pixels, channels, output_dim, compute_size):
    x, y, *tables = inputs = problem(pixels, channels, output_dim)
    expected = reference(*inputs, output_dim, sum_pool)
    gradient = np.random.default_rng(0).standard_normal(expected.shape, np.float32)
    bottoms = [tf.constant(x), tf.constant(y)]
    with tf.GradientTape() as tape:
        tape.watch(bottoms)
        top = _ops.compact_bilinear_pool(
            *bottoms, *tables, output_dim, sum_pool, compute_size, method
        )
    gradients = tape.gradient(top, bottoms, tf.constant(gradient))
    assert_close(top, expected)
    wanted = reference(*inputs, output_dim, sum_pool, gradient)
    for pair in zip(gradients, wanted, strict=True):
        assert_close(*pair)


def test_the_default_sketches_are_the_originals():
    # Alone, channel i of the first input lands in bucket h1[i] with sign s1[i].
    np.random.seed(0)
    top = compact_bilinear_pooling_layer(
        np.eye(4).reshape(4, 1, 1, 4), np.ones((4, 1, 1, 1)), 8000, rand_h_2=[0], rand_s_2=[1]
    ).numpy()
    assert abs(top).argmax(1).tolist() == [5157, 235, 3980, 5192]
    assert top.sum(1).round().tolist() == [-1, -1, 1, 1]
    assert np.random.random() == np.random.RandomState(0).random()


@pytest.mark.parametrize("sequential", [True, False])
@pytest.mark.parametrize(
    "seeds", [{}, {"seed_h_1": 9, "seed_s_1": 8, "seed_h_2": 2, "seed_s_2": 4}]
)
def test_seeds(sequential, seeds):
    x, y, *_ = problem()
    h1, s1, h2, s2 = map(np.random.RandomState, seeds.values() or (1, 3, 5, 7))
    tables = h1.randint(11, size=5), 2 * s1.randint(2, size=5) - 1
    tables += h2.randint(11, size=7), 2 * s2.randint(2, size=7) - 1
    top = compact_bilinear_pooling_layer(x, y, 11, sequential=sequential, **seeds)
    assert_close(top, reference(x, y, *tables, 11, True))


@pytest.mark.parametrize("sum_pool", [True, False])
def test_first_and_second_gradients_against_differences(sum_pool):
    x, y, *tables = problem((1, 2, 1), (2, 3), 4)

    def pool(x, y):
        return compact_bilinear_pooling_layer(x, y, 4, sum_pool, *tables)

    def slopes(x, y, weights):
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            top = pool(x, y)
        return tf.concat(tape.gradient(top, [x, y], weights), -1)

    for function, arguments in [(pool, [x, y]), (slopes, [x, y, pool(x, y).numpy()])]:
        # The function is linear in each argument, so a large finite difference is exact.
        for pair in zip(*tf.test.compute_gradient(function, arguments, delta=1), strict=True):
            assert_close(*pair)


@pytest.mark.parametrize("sum_pool", [True, False])
@pytest.mark.parametrize(
    ("pixels", "channels"), [((0, 2, 2), (3, 4)), ((2, 0, 2), (3, 4)), ((2, 2, 2), (0, 4))]
)
def test_empty(sum_pool, pixels, channels):
    bottoms = [tf.ones((*pixels, n)) for n in channels]
    with tf.GradientTape() as tape:
        tape.watch(bottoms)
        top = compact_bilinear_pooling_layer(*bottoms, 5, sum_pool)
    np.testing.assert_array_equal(top, np.zeros((*pixels[: 1 if sum_pool else 3], 5)))
    for gradient, bottom in zip(tape.gradient(top, bottoms), bottoms, strict=True):
        np.testing.assert_array_equal(gradient, np.zeros(bottom.shape))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bottom1": np.ones((2, 3, 5))}, "bottom1 must have rank 4"),
        ({"bottom2": 1.0}, "bottom2 must have rank 4"),
        ({"bottom2": np.ones((2, 2, 3, 7))}, "may differ only in their channels"),
        ({"rand_h_1": [0, 1]}, "one entry for each channel of bottom1"),
        ({"rand_s_2": np.ones((7, 1))}, "one entry for each channel of bottom2"),
        ({"rand_h_1": [0, 1, 2, 3, 11]}, r"rand_h_1\[4\] is 11"),
        ({"rand_h_1": [0, -1, 2, 3, 4]}, r"rand_h_1\[1\] is -1"),
        ({"rand_h_2": np.full(7, 2**32)}, r"rand_h_2\[0\] is 4294967296"),
        ({"output_dim": 0}, "output_dim must be at least 1"),
        ({"output_dim": 2**31}, "output_dim is 2147483648; the limit"),
        ({"compute_size": 0}, "compute_size"),
    ],
)
def test_bad_input(change, message):
    x, y, *_ = problem()
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        compact_bilinear_pooling_layer(**{"bottom1": x, "bottom2": y, "output_dim": 11, **change})


def test_a_gradient_of_the_wrong_shape():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"pooled result, \[2,11\]"):
        _ops.compact_bilinear_pool_grad(*problem(), tf.ones([2, 10]), 11)


@pytest.mark.parametrize(("sum_pool", "shape"), [(True, [2, 11]), (False, [2, 3, None, 11])])
def test_graph_with_unknown_sizes(sum_pool, shape):
    x, y, *tables = inputs = problem()
    pool = tf.function(lambda x, y: compact_bilinear_pooling_layer(x, y, 11, sum_pool, *tables))
    specs = tf.TensorSpec([2, None, None, None]), tf.TensorSpec([None, 3, None, None])
    traced = pool.get_concrete_function(*specs)
    assert traced.output_shapes.as_list() == shape
    assert_close(traced(x, y), reference(*inputs, 11, sum_pool))
    with pytest.raises(ValueError, match="must be equal"):
        pool.get_concrete_function(specs[0], tf.TensorSpec([3, None, None, None]))


def test_a_drawn_sketch_needs_the_number_of_channels():
    pool = tf.function(lambda x: compact_bilinear_pooling_layer(x, x, 4))
    with pytest.raises(ValueError, match="known number of channels"):
        pool.get_concrete_function(tf.TensorSpec([1, 1, 1, None]))
