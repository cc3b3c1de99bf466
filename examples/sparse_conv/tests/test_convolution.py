import subprocess
import sys

import numpy as np
import pytest
import sparse_conv
import tensorflow as tf

CONVOLVE = {2: sparse_conv.submanifold_sparse_conv2d, 3: sparse_conv.submanifold_sparse_conv3d}
INT32 = np.iinfo(np.int32)


def three_passes(coordinates, counts, features, weights, gradient):
    """Return the output, and the gradients of the features and the weights."""
    features, weights = tf.convert_to_tensor(features), tf.convert_to_tensor(weights)
    with tf.GradientTape() as tape:
        tape.watch([features, weights])
        output = CONVOLVE[coordinates.shape[-1]](coordinates, counts, features, weights)
    return [output, *tape.gradient(output, [features, weights], tf.convert_to_tensor(gradient))]


def reference(coordinates, counts, features, weights, gradient):
    """Compute the three passes in float64, with Python integers so that nothing overflows."""
    features, weights, gradient = (array.astype(float) for array in (features, weights, gradient))
    output, to_features, to_weights = map(np.zeros_like, (gradient, features, weights))
    centre = np.array(weights.shape[:-2]) // 2
    for item, count in enumerate(counts):
        sites = coordinates[item, :count].astype(np.int64)
        last_row = {tuple(site): row for row, site in enumerate(sites.tolist())}
        for tap in np.ndindex(weights.shape[:-2]):
            found = [last_row.get(tuple(site), -1) for site in (sites + tap - centre).tolist()]
            rows = np.flatnonzero(np.array(found) >= 0)
            read = np.array(found, int)[rows]
            output[item, rows] += features[item, read] @ weights[tap]
            np.add.at(to_features[item], read, gradient[item, rows] @ weights[tap].T)
            to_weights[tap] += features[item, read].T @ gradient[item, rows]
    return output, to_features, to_weights


def make_case(rng, coordinates, sizes, channels=(3, 5), counts=None):
    coordinates = np.asarray(coordinates, np.int32)
    batch, rows, _ = coordinates.shape
    counts = np.array([rows] * batch if counts is None else counts, np.int32)
    shapes = [(batch, rows, channels[0]), (*sizes, *channels), (batch, rows, channels[1])]
    return coordinates, counts, *(rng.standard_normal(shape, np.float32) for shape in shapes)


def assert_close(results, expected):
    for result, exact in zip(results, expected, strict=True):
        assert result.shape == exact.shape
        tolerance = 1e-5 * np.abs(exact).max(initial=0)
        np.testing.assert_allclose(result, exact, rtol=0, atol=tolerance, equal_nan=False)


def assert_matches_reference(case):
    assert_close(three_passes(*case), reference(*case))


@pytest.mark.usefixtures("device")
class TestResults:
    @pytest.mark.parametrize("sizes", [(3, 3), (1, 5), (3, 3, 3), (5, 1, 3)])
    def test_equals_a_dense_convolution(self, sizes):
        rng = np.random.default_rng(0)
        grid = (7, 8, 9)[: len(sizes)]
        sites = rng.permutation(np.argwhere(rng.random(grid) < 0.4))
        case = _, _, features, weights, gradient = make_case(rng, [sites - 4], sizes)
        features, weights = tf.constant(features), tf.constant(weights)
        # This runs on the CPU, because a GPU's dense convolution rounds to TensorFloat-32.
        with tf.device("CPU:0"), tf.GradientTape() as tape:
            tape.watch([features, weights])
            dense = tf.scatter_nd(sites, features[0], (*grid, 3))
            convolve = tf.nn.conv2d if len(sizes) == 2 else tf.nn.conv3d
            dense = convolve(dense[None], weights, [1] * len(weights.shape), "SAME")
            output = tf.gather_nd(dense[0], sites)[None]
            gradients = tape.gradient(output, [features, weights], tf.constant(gradient))
        assert_close(three_passes(*case), [tensor.numpy() for tensor in (output, *gradients)])

    @pytest.mark.parametrize("seed", range(60))
    def test_random_cases(self, seed):
        """The sites are dense enough to have duplicates, and ignored rows hold NaN."""
        rng = np.random.default_rng(seed)
        dimensions, batch = rng.integers(2, 4), rng.integers(1, 5)
        rows, reach = rng.choice([1, 9, 70, 700]), rng.integers(1, 9)
        case = _, counts, features, _, gradient = make_case(
            rng,
            rng.integers(-reach, reach, (batch, rows, dimensions)),
            rng.choice([1, 3, 3, 5], dimensions),
            rng.integers(1, 40, 2),
            rng.integers(0, rows + 1, batch),
        )
        ignored = np.arange(rows) >= counts[:, None]
        features[ignored] = gradient[ignored] = np.nan
        assert_matches_reference(case)

    def test_the_last_duplicate_wins_and_has_the_gradient(self):
        features, weights = np.float32([[[1], [10], [100]]]), np.float32([[[[2]], [[3]], [[5]]]])
        coordinates, gradient = np.int32([[[0, 0], [0, 1], [0, 0]]]), np.ones_like(features)
        results = three_passes(coordinates, [3], features, weights, gradient)
        flat = [result.numpy().ravel().tolist() for result in results]
        assert flat == [[350, 230, 350], [0, 13, 8], [100, 210, 20]]

    @pytest.mark.parametrize("sizes", [(5, 3), (3, 17), (3, 3, 3), (1, 3, 17)])
    def test_coordinates_at_the_limits_do_not_wrap(self, sizes):
        rng = np.random.default_rng(0)
        values = [INT32.min, INT32.min + 1, -1, 0, INT32.max - 1, INT32.max]
        assert_matches_reference(make_case(rng, rng.choice(values, (2, 300, len(sizes))), sizes))

    def test_clusters_all_over_the_grid(self):
        rng = np.random.default_rng(0)
        centres = rng.integers(INT32.min + 2, INT32.max - 2, (100, 1, 3))
        sites = (centres + rng.integers(-1, 2, (100, 12, 3))).reshape(-1, 3)
        assert_matches_reference(make_case(rng, [rng.permutation(sites)], (3, 3, 3)))

    @pytest.mark.parametrize("sizes", [(1, 31), (31, 1), (9, 9)])
    def test_long_filters_on_sorted_sites(self, sizes):
        rng = np.random.default_rng(0)
        assert_matches_reference(make_case(rng, [np.argwhere(rng.random((30, 30)) < 0.5)], sizes))

    def test_many_small_batch_items(self):
        rng = np.random.default_rng(0)
        coordinates, counts = rng.integers(0, 2, (300, 4, 2)), rng.integers(0, 5, 300)
        assert_matches_reference(make_case(rng, coordinates, (3, 3), counts=counts))

    def test_a_nan_reaches_only_its_neighbours(self):
        features, weights = np.float32([[[np.nan], [1], [1]]]), np.ones((3, 3, 1, 1), np.float32)
        output = CONVOLVE[2]([[[0, 0], [0, 1], [0, 2]]], [3], features, weights)
        np.testing.assert_array_equal(output[0, :, 0], [np.nan, np.nan, 2])

    @pytest.mark.parametrize(
        ("batch", "rows", "count", "channels"),
        [
            (0, 4, 0, (2, 3)),
            (2, 0, 0, (2, 3)),
            (2, 4, 0, (2, 3)),
            (2, 4, 4, (0, 3)),
            (2, 4, 4, (2, 0)),
        ],
    )
    def test_empty_inputs(self, batch, rows, count, channels):
        rng, coordinates = np.random.default_rng(0), np.zeros((batch, rows, 3))
        assert_matches_reference(make_case(rng, coordinates, (3, 3, 3), channels, [count] * batch))

    @pytest.mark.parametrize("dimensions", [2, 3])
    def test_second_derivatives(self, dimensions):
        rng = np.random.default_rng(0)
        sites = rng.integers(0, 2, (1, 6, dimensions))
        coordinates, counts, *floats = make_case(rng, sites, (3, 1, 3)[:dimensions], (1, 2), [5])

        def gradients(*floats):
            results = three_passes(coordinates, counts, *floats)
            return tf.concat([tf.reshape(result, [-1]) for result in results[1:]], 0)

        # The gradients are linear in each argument, so a large finite difference is exact.
        exact, numeric = tf.test.compute_gradient(gradients, floats, delta=1)
        assert_close(exact, numeric)


def large_case():
    rng = np.random.default_rng(0)
    return make_case(rng, rng.integers(0, 24, (2, 6000, 3)), (3, 3, 3), (19, 37), [6000, 4000])


@pytest.mark.usefixtures("device")
def test_results_repeat_exactly():
    case = large_case()
    first = three_passes(*case)
    assert_close(first, reference(*case))
    for _ in range(3):
        for result, expected in zip(three_passes(*case), first, strict=True):
            np.testing.assert_array_equal(result, expected)


LOAD = """
import sys
import numpy as np
import tensorflow as tf
import sparse_conv

folder, threads = sys.argv[1:]
tf.config.threading.set_intra_op_parallelism_threads(int(threads))
tf.config.set_visible_devices([], "GPU")
module = tf.saved_model.load(folder)
np.savez(f"{folder}/results", *module.run(*np.load(f"{folder}/case.npz").values()))
"""


@pytest.mark.parametrize("threads", [1, 7])
@pytest.mark.slow
def test_a_saved_model_gives_the_same_bits_with_other_threads(tmp_path, threads):
    case = large_case()
    specs = [tf.TensorSpec([None] * array.ndim, array.dtype) for array in case]
    specs[0] = tf.TensorSpec([None, None, 3], tf.int32)
    module = tf.Module()
    module.run = tf.function(three_passes, input_signature=specs, autograph=False)
    tf.saved_model.save(module, str(tmp_path))
    np.savez(tmp_path / "case", *case)
    subprocess.run([sys.executable, "-c", LOAD, tmp_path, str(threads)], check=True)
    with tf.device("CPU:0"), np.load(tmp_path / "results.npz") as results:
        for result, expected in zip(results.values(), three_passes(*case), strict=True):
            np.testing.assert_array_equal(result, expected)


def test_each_block_width():
    rng = np.random.default_rng(0)
    # Together these cover every block width and every number of leftover rows.
    for channels in [(1, 15), (23, 32), (47, 45), (11, 70), (133, 7), (5, 3)]:
        with tf.device("CPU:0"):
            assert_matches_reference(
                make_case(rng, rng.integers(0, 20, (1, 400, 2)), (3, 3), channels)
            )


@pytest.mark.parametrize("isa", ["avx2", "baseline"])
@pytest.mark.slow
def test_each_instruction_set(monkeypatch, isa):
    """A process chooses its instruction set once."""
    monkeypatch.setenv("TFOP_MAX_ISA", isa)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    code = "import runpy, sys; runpy.run_path(sys.argv[1])['test_each_block_width']()"
    subprocess.run([sys.executable, "-c", code, __file__], check=True)
