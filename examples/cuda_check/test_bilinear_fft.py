"""bilinear_fft's ops beside NumPy."""

import example_ops as ops
import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
POOLINGS = {
    "a row in several steps": ((3, 7, 1), (9, 20), 33, True, 3),
    "several rows in a step": ((5, 1, 3), (40, 300), 64, True, 7),
    "not pooled": ((1, 11, 1), (6, 5), 300, False, 4),
    "more rows than the grid has": ((70_000, 1, 1), (2, 3), 2, True, 1 << 20),
    "no channels": ((2, 1, 1), (0, 3), 4, True, 1),
}


def make_inputs(pixels, channels, length):
    inputs = [RANDOM.standard_normal((*pixels, n), np.float32) for n in channels]
    for n in channels:
        inputs += [RANDOM.integers(length, size=n), RANDOM.standard_normal(n, np.float32)]
    return inputs


def reference(inputs, length, sum_pool):
    """Return the pooled tensor, a gradient for it, and the gradients of both bottoms."""
    x, y, h1, s1, h2, s2 = inputs
    buckets, signs = np.add.outer(h1, h2) % length, np.outer(s1, s2).astype(float)
    top = np.zeros((*x.shape[:3], length))
    np.add.at(top.T, buckets.T, (x[..., :, None] * y[..., None, :] * signs).T)
    top = top.sum((1, 2)) if sum_pool else top
    gradient = RANDOM.standard_normal(top.shape, np.float32)
    weights = (gradient[:, None, None] if sum_pool else gradient)[..., buckets] * signs
    bottoms = (weights * y[..., None, :]).sum(-1), (weights * x[..., :, None]).sum(-2)
    return [array.astype(np.float32) for array in (top, gradient, *bottoms)]


@pytest.mark.parametrize("length", [1, 45, 257])
@pytest.mark.parametrize(("dtype", "tolerance"), [("complex64", 1e-5), ("complex128", 1e-13)])
def test_transforms(framework, length, dtype, tolerance):
    x = RANDOM.normal(size=(7, 2 * length)).view(complex).astype(dtype)
    for op, exact in (
        (ops.sequential_batch_fft, np.fft.fft),
        (ops.sequential_batch_ifft, np.fft.ifft),
    ):
        framework.expect(op, [x], [exact(x.astype(complex))], tolerance, compute_size=3)


@pytest.mark.parametrize("method", ["direct", "fft", "auto"])
@pytest.mark.parametrize("case", POOLINGS)
def test_pooling(framework, case, method):
    pixels, channels, length, sum_pool, size = POOLINGS[case]
    inputs = make_inputs(pixels, channels, length)
    top, gradient, *bottoms = reference(inputs, length, sum_pool)
    attrs = {"output_dim": length, "sum_pool": sum_pool, "compute_size": size, "method": method}
    framework.expect(ops.compact_bilinear_pool, inputs, [top], 2e-5, **attrs)
    framework.expect(ops.compact_bilinear_pool_grad, [*inputs, gradient], bottoms, 2e-5, **attrs)


def test_a_bad_bucket(framework):
    inputs = make_inputs((2, 1, 1), (2, 3), 4)
    inputs[4][2] = 4
    with pytest.raises(Exception, match=r"rand_h_2\[2\] is 4"):
        framework.call(lambda *given: ops.compact_bilinear_pool(*given, output_dim=4), inputs)
