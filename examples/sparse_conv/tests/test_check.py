"""The plugin's checks, for each op. They run on each device by themselves."""

import numpy as np
import pytest
from sparse_conv import _ops

from tf_build_ext.testing import check_op


def sites(dimensions):
    random = np.random.default_rng(0)
    coordinates = random.integers(0, 4, (2, 7, dimensions), np.int32)
    return coordinates, np.int32([7, 4]), random.normal(size=(2, 7, 3)).astype(np.float32)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_convolution_and_its_gradient_ops(dimensions):
    name = f"submanifold_sparse_conv{dimensions}d"
    weights = np.random.default_rng(1).normal(size=[3] * dimensions + [3, 2]).astype(np.float32)

    def all_three(*inputs):
        output = getattr(_ops, name)(*inputs)
        return [getattr(_ops, f"{name}_backprop_{x}")(*inputs, output) for x in ("input", "filter")]

    check_op(all_three, *sites(dimensions), weights)


@pytest.mark.parametrize("reduction", ["max", "average"])
def test_pooling_and_unpooling(reduction):
    def both(coordinates, counts, features):
        pooled = _ops.sparse_site_pool(coordinates, counts, features, [2, 2], reduction)
        return _ops.sparse_site_unpool(coordinates, counts, *pooled, [2, 2])

    check_op(both, *sites(2))
