import numpy as np
import pytest
import sparse_conv
import tensorflow as tf

ONES = np.ones((1, 2, 1), np.float32)
SITES = [[[0, 0], [0, 1]]]
FUNCTIONS = [
    lambda *sites: sparse_conv.submanifold_sparse_conv2d(*sites, ONES, tf.ones([3, 3, 1, 1])),
    lambda coordinates, counts: sparse_conv.submanifold_sparse_conv3d(
        np.asarray(coordinates)[..., [0, 0, 1]], counts, ONES, tf.ones([3, 3, 3, 1, 1])
    ),
    lambda *sites: sparse_conv.max_pool(*sites, ONES).features,
    lambda *sites: sparse_conv.average_pool(*sites, ONES).features,
    lambda *sites: sparse_conv.unpool(*sites, SITES, [2], ONES),
    lambda *cells: sparse_conv.unpool(SITES, [2], *cells, ONES),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_no_number_changes_on_its_way_to_int32(function):
    for dtype in (np.int64, np.uint8, np.float64):
        result = function(np.array(SITES, dtype), np.array([2], dtype))
        np.testing.assert_array_equal(result, function(SITES, [tf.constant(2)]))
    for number in (2**32, -0.5, np.nan):
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"coordinates has {number}"):
            function([[[0, 0], [number, 1]]], [2])
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"num_.* has {number}"):
            function(SITES, np.array([number]))
