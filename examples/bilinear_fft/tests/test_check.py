"""The plugin's checks, for each op. They run on each device by themselves."""

import numpy as np
import pytest
from bilinear_fft import _ops

from tf_build_ext.testing import check_op


@pytest.fixture(scope="module")
def _device():
    """This replaces the one that would repeat each test."""


def test_the_transforms():
    rows = np.random.default_rng(0).normal(size=(5, 6, 2)) @ [1, 1j]
    check_op(
        lambda x: _ops.sequential_batch_ifft(_ops.sequential_batch_fft(x, compute_size=2)),
        rows,
        reference=lambda x: x,
    )


@pytest.mark.parametrize(("method", "sum_pool"), [("direct", True), ("fft", False)])
def test_the_pooling_and_its_gradient_op(method, sum_pool):
    random = np.random.default_rng(0)
    inputs = [random.normal(size=(2, 3, 2, n)).astype(np.float32) for n in (5, 3)]
    for n in (5, 3):
        inputs += [random.integers(0, 7, n), random.choice([-1, 1], n).astype(np.float32)]
    attrs = {"output_dim": 7, "method": method, "sum_pool": sum_pool}

    def both(*inputs):
        top = _ops.compact_bilinear_pool(*inputs, **attrs)
        return _ops.compact_bilinear_pool_grad(*inputs, top, **attrs)

    check_op(both, *inputs)
