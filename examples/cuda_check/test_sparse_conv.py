"""sparse_conv's ops beside NumPy."""

import example_ops as ops
import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
LIMITS = [-(2**31), 1 - 2**31, 0, 2**31 - 2, 2**31 - 1]
CASES = {
    "3D": (3, 900, 300, range(-6, 7), (3, 3, 3, 16, 8)),
    "uneven sizes": (2, 301, 100, range(-4, 5), (5, 1, 3, 5, 7)),
    "2D": (2, 500, 200, range(-15, 16), (3, 7, 3, 13)),
    "one row": (1, 1, 1, [4], (3, 3, 3, 1, 1)),
    "one site": (1, 300, 300, [0], (3, 3, 2, 2)),
    "many batch items": (300, 4, 0, range(-1, 2), (3, 3, 2, 3)),
    "no rows": (2, 0, 0, [0], (3, 3, 2, 3)),
    "the limits of int32": (2, 200, 200, LIMITS, (3, 3, 3, 2, 3)),
}


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def last_rows(sites, wanted):
    """Return the last of the rows at each wanted site, or -1."""
    rows = {tuple(site): row for row, site in enumerate(sites.tolist())}
    return np.array([rows.get(tuple(site), -1) for site in wanted.tolist()], int)


def compare_convolution(framework, sites, weights):
    coordinates, counts = sites
    features, gradient = (floats(*coordinates.shape[:2], n) for n in weights.shape[-2:])
    output, to_features, to_weights = (np.zeros(x.shape) for x in (gradient, features, weights))
    centre = np.array(weights.shape[:-2]) // 2
    for item, count in enumerate(counts):
        own = coordinates[item, :count].astype(np.int64)
        for tap in np.ndindex(weights.shape[:-2]):
            found = last_rows(own, own + tap - centre)
            rows, read = np.flatnonzero(found >= 0), found[found >= 0]
            output[item, rows] += features[item, read] @ weights[tap]
            np.add.at(to_features[item], read, gradient[item, rows] @ weights[tap].T)
            to_weights[tap] += features[item, read].T @ gradient[item, rows]
    inputs = [*sites, features, weights]
    for suffix, given, expected in [
        ("", inputs, output),
        ("_backprop_input", [*inputs, gradient], to_features),
        ("_backprop_filter", [*inputs, gradient], to_weights),
    ]:
        op = getattr(ops, f"submanifold_sparse_conv{len(centre)}d{suffix}")
        framework.expect(op, given, [expected], 1e-5)


def compare_pooling(framework, sites, stride):
    coordinates, counts = sites
    features, gradient = floats(2, *coordinates.shape[:2], 5)
    cells, cell_counts = np.zeros_like(coordinates), np.zeros_like(counts)
    most, mean, to_most, to_mean, unpooled, to_pooled = np.zeros((6, *features.shape), np.float32)
    for item, count in enumerate(counts):
        found, cell_of = np.unique(coordinates[item, :count] // stride, return_inverse=True, axis=0)
        cells[item, : len(found)], cell_counts[item] = found, len(found)
        for cell in range(len(found)):
            rows = np.flatnonzero(cell_of == cell)
            values = features[item, rows]
            most[item, cell], mean[item, cell] = values.max(0), values.mean(0)
            to_most[item, rows] = (values == values.max(0)) * gradient[item, cell]
            to_mean[item, rows] = gradient[item, cell] / len(rows)
            unpooled[item, rows] = features[item, cell]
            to_pooled[item, cell] = gradient[item, rows].sum(0)
    for reduction, pooled, to_features in [("max", most, to_most), ("average", mean, to_mean)]:
        inputs, attrs = [*sites, features], {"strides": [stride], "reduction": reduction}
        framework.expect(ops.sparse_site_pool, inputs, [cells, cell_counts, pooled], 1e-5, **attrs)
        framework.expect(
            ops.sparse_site_pool_grad, [*inputs, gradient], [to_features], 1e-5, **attrs
        )
    inputs, attrs = [*sites, cells, cell_counts, features], {"strides": [stride]}
    framework.expect(ops.sparse_site_unpool, inputs, [unpooled], 0, **attrs)
    framework.expect(ops.sparse_site_unpool, inputs, [to_pooled], 1e-5, gradient, **attrs)


def sphere(radius):
    """Return the voxels that a sphere's surface passes through, in a random order."""
    grid = np.indices([2 * radius + 1] * 3).reshape(3, -1).T - radius
    near, far = (np.linalg.norm(np.maximum(abs(grid) + by, 0), axis=1) for by in (-0.5, 0.5))
    sites = RANDOM.permutation(grid[(near < radius) & (far > radius)])
    return [np.int32([sites]), np.int32([len(sites)])]


@pytest.mark.parametrize("case", CASES)
def test_random_sites(framework, case):
    batch, rows, fewest, values, filter_shape = CASES[case]
    coordinates = RANDOM.choice(np.int32(values), (batch, rows, len(filter_shape) - 2))
    sites = [coordinates, RANDOM.integers(fewest, rows + 1, batch, np.int32)]
    compare_convolution(framework, sites, floats(*filter_shape))
    compare_pooling(framework, sites, 3)


def test_a_sphere(framework):
    sites = sphere(73 if framework.device == "cuda" else 7)  # The reference is slow.
    compare_convolution(framework, sites, floats(3, 3, 3, 16, 16))


def test_a_bad_count(framework):
    sites = [np.zeros((2, 200, 2), np.int32), np.int32([0, 201])]
    with pytest.raises(Exception, match=r"\[1\] is 201"):
        framework.call(
            ops.submanifold_sparse_conv2d, [*sites, floats(2, 200, 2), floats(3, 3, 2, 2)]
        )
