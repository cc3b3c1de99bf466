import numpy as np
import pytest
import tensorflow as tf
from sparse_conv import average_pool, max_pool, unpool

pytestmark = pytest.mark.usefixtures("device")
INT32 = np.iinfo(np.int32)


def make_case(seed):
    """The sites have duplicates, and ignored rows hold NaN."""
    rng = np.random.default_rng(seed)
    dimensions, batch, rows = rng.integers(2, 4), rng.integers(1, 5), rng.choice([1, 9, 400])
    coordinates = rng.integers(-7, 7, (batch, rows, dimensions), np.int32)
    counts = rng.integers(0, rows + 1, batch, np.int32)
    floats = rng.standard_normal((2, batch, rows, rng.integers(1, 20)), np.float32)
    floats[0, np.arange(rows) >= counts[:, None]] = np.nan
    return coordinates, counts, *floats, rng.integers(1, 5, dimensions)


def with_gradient(function, features, gradient):
    features = tf.constant(features)
    with tf.GradientTape() as tape:
        tape.watch(features)
        results = tf.nest.flatten(function(features))
    return *results, tape.gradient(results[-1], features, tf.constant(gradient))


@pytest.mark.parametrize("pool", [max_pool, average_pool])
@pytest.mark.parametrize("seed", range(12))
def test_pooling_against_numpy(pool, seed):
    coordinates, counts, features, gradient, stride = make_case(seed)
    expected = list(map(np.zeros_like, (coordinates, counts, features, features)))
    for item, count in enumerate(counts):
        cells, cell_of = np.unique(coordinates[item, :count] // stride, return_inverse=True, axis=0)
        expected[0][item, : len(cells)], expected[1][item] = cells, len(cells)
        for cell in range(len(cells)):
            rows = np.flatnonzero(cell_of == cell)
            values = features[item, rows]
            weights = values == values.max(0) if pool is max_pool else 1 / len(rows)
            expected[2][item, cell] = (weights * values).sum(0)
            expected[3][item, rows] = weights * gradient[item, cell]
    results = with_gradient(lambda x: pool(coordinates, counts, x, stride), features, gradient)
    for result, exact in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, exact, atol=1e-6, equal_nan=False)


@pytest.mark.parametrize("seed", range(12))
def test_unpooling_against_numpy(seed):
    """Some cells are missing, and of equal ones the last is read."""
    cells, cell_counts, pooled, _, stride = make_case(seed)
    rng = np.random.default_rng(seed)
    coordinates = rng.integers(-9, 9, (len(cells), 50, cells.shape[2]), np.int32)
    counts = rng.integers(0, 51, len(cells), np.int32)
    gradient = rng.standard_normal((len(cells), 50, pooled.shape[2]), np.float32)
    expected = np.zeros_like(gradient), np.zeros_like(pooled)
    for item, count in enumerate(counts):
        last_row = {tuple(cell): row for row, cell in enumerate(cells[item, : cell_counts[item]])}
        for row, cell in enumerate(map(tuple, coordinates[item, :count] // stride)):
            if cell in last_row:
                expected[0][item, row] = pooled[item, last_row[cell]]
                expected[1][item, last_row[cell]] += gradient[item, row]
    sites = coordinates, counts, cells, cell_counts
    results = with_gradient(lambda x: unpool(*sites, x, stride), pooled, gradient)
    for result, exact in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, exact, atol=1e-5, equal_nan=False)


def test_ties_nan_and_the_limits_of_int32():
    coordinates = [[[INT32.max, -1]] * 3 + [[INT32.min, 0]]]
    features = np.float32([[[2, 1], [2, np.nan], [1, 3], [-5, -np.inf]]])
    cells, counts, pooled, gradient = with_gradient(
        lambda x: max_pool(coordinates, [4], x, INT32.max), features, np.ones_like(features)
    )
    assert (cells[0, :2].numpy().tolist(), int(counts[0])) == ([[-2, 0], [1, -1]], 2)
    np.testing.assert_array_equal(pooled[0, :2], [[-5, -np.inf], [2, np.nan]])
    assert gradient[0].numpy().tolist() == [[1, 0], [0, 1], [0, 0], [1, 1]]


@pytest.mark.parametrize(("batch", "rows", "channels"), [(0, 3, 2), (2, 0, 2), (2, 3, 0)])
def test_empty_inputs(batch, rows, channels):
    sites = np.zeros((batch, rows, 3), np.int32), np.full(batch, rows, np.int32)
    features = np.ones((batch, rows, channels), np.float32)
    results = with_gradient(lambda x: unpool(*sites, *max_pool(*sites, x)), features, features)
    assert [result.shape for result in results] == [features.shape] * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stride": 0}, "A stride is 0. Pass 1 or more"),
        ({"stride": 2**31}, "stride has 2147483648"),
        ({"stride": 1.5}, "stride has 1.5. Pass whole numbers"),
        ({"stride": (2, 2)}, "There are 2 strides. Pass one, or one for each of the 3"),
        ({"num_valid_coordinates": [5]}, "Pass a count from 0 to 4"),
        ({"coordinates": np.zeros((1, 4, 4), np.int32)}, "Pass 2 or 3 dimensions"),
        ({"features": tf.ones([1, 3, 2])}, r"features has the shape \[1,3,2\]"),
    ],
)
def test_bad_input(change, message):
    good = {"coordinates": np.zeros((1, 4, 3), np.int32), "num_valid_coordinates": [4]}
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        max_pool(**good | {"features": tf.ones([1, 4, 2])} | change)
