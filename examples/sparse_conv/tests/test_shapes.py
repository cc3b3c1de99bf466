import re

import numpy as np
import pytest
import tensorflow as tf
from sparse_conv import _ops

SUFFIXES = ["", "BackpropInput", "BackpropFilter"]
SHAPES = {
    "coordinates": (2, 4, 3),
    "num_valid_coordinates": (2,),
    "input_features": (2, 4, 5),
    "filter": (3, 1, 3, 5, 6),
    "out_backprop": (2, 4, 6),
}
WRONG_SHAPES = [
    ("coordinates", (4, 3)),
    ("coordinates", (2, 4, 2)),
    ("num_valid_coordinates", ()),
    ("num_valid_coordinates", (3,)),
    ("input_features", (2, 4)),
    ("input_features", (1, 4, 5)),
    ("input_features", (2, 3, 5)),
    ("filter", (3, 3, 5, 6)),
    ("filter", (3, 1, 3, 4, 6)),
    ("out_backprop", (2, 4)),
    ("out_backprop", (2, 3, 6)),
    ("out_backprop", (2, 4, 5)),
]
WRONG_CALLS = [
    (suffix, name, shape)
    for suffix in SUFFIXES
    for name, shape in WRONG_SHAPES
    if suffix or name != "out_backprop"
]


def dtype(name):
    return np.int32 if "coordinates" in name else np.float32


def call(suffix, **changes):
    inputs = {name: np.ones(shape, dtype(name)) for name, shape in SHAPES.items()} | changes
    if not suffix:
        del inputs["out_backprop"]
    return getattr(_ops, f"SubmanifoldSparseConv3D{suffix}")(**inputs)


def infer(suffix, shapes):
    with tf.Graph().as_default():
        inputs = {name: tf.compat.v1.placeholder(dtype(name), shapes.get(name)) for name in SHAPES}
        return call(suffix, **inputs).shape.as_list()


@pytest.mark.usefixtures("device")
class TestChecks:
    @pytest.mark.parametrize(("suffix", "name", "shape"), WRONG_CALLS)
    def test_a_wrong_shape(self, suffix, name, shape):
        message = f"{name} has the shape [{','.join(map(str, shape))}]. Pass ["
        with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(message)):
            call(suffix, **{name: np.ones(shape, dtype(name))})

    @pytest.mark.parametrize("suffix", SUFFIXES)
    @pytest.mark.parametrize("sizes", [(2, 1, 3), (3, 0, 3), (3, 1, 4)])
    def test_an_even_filter(self, suffix, sizes):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"even size .* Use odd sizes"):
            call(suffix, filter=np.ones((*sizes, 5, 6), np.float32))

    @pytest.mark.parametrize("suffix", SUFFIXES)
    @pytest.mark.parametrize("count", [-1, 5, -(2**31), 2**31 - 1])
    def test_a_count_out_of_range(self, suffix, count):
        message = rf"num_valid_coordinates\[1\] is {count}. Pass a count from 0 to 4"
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            call(suffix, num_valid_coordinates=[4, count])

    def test_an_empty_filter_of_huge_sizes(self):
        huge = tf.zeros([2**20 + 1, 2**20 + 1, 2**20 + 1, 0, 1])
        output = call("", input_features=tf.zeros([2, 4, 0]), filter=huge)
        np.testing.assert_array_equal(output, np.zeros((2, 4, 1), np.float32), strict=True)

    def test_an_output_too_large_to_count(self):
        with pytest.raises(tf.errors.InvalidArgumentError, match="overflow"):
            call("", input_features=tf.zeros([2, 4, 0]), filter=tf.zeros([1, 1, 1, 0, 2**62]))


@pytest.mark.parametrize(("suffix", "name", "shape"), WRONG_CALLS)
def test_a_wrong_shape_shows_while_tracing(suffix, name, shape):
    with pytest.raises(ValueError, match="must be"):
        infer(suffix, SHAPES | {name: shape})


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [("", [2, 4, 6]), ("BackpropInput", [2, 4, 5]), ("BackpropFilter", [3, 1, 3, 5, 6])],
)
def test_sizes_come_from_whichever_input_has_them(suffix, expected):
    shapes = {"coordinates": (None, 4, None), "num_valid_coordinates": (2,)}
    assert infer(suffix, shapes | {"filter": SHAPES["filter"]}) == expected
    assert infer(suffix, {}) == [None] * len(expected)
