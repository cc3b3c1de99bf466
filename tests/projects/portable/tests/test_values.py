"""What kernels get and give: dtypes, lists and attrs."""

import numpy as np
import pytest
import tensorflow as tf
from portable import _ops
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

NUMBERS = [
    *(tf.int8, tf.int16, tf.int32, tf.int64, tf.uint8, tf.uint16, tf.uint32, tf.uint64),
    *(tf.half, tf.bfloat16, tf.float32, tf.float64, tf.complex64, tf.complex128),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(5,), (0, 5), (2, 0), (2, 3, 7), (300, 1000)])
def test_rms_norm(dtype, shape):
    random = np.random.default_rng(0)
    x, gain = random.normal(size=shape).astype(dtype), random.normal(size=shape[-1]).astype(dtype)
    squares = np.sum(x * x, -1, keepdims=True) / max(shape[-1], 1)
    expected = x / np.sqrt(squares + 0.25) * gain
    for function in (_ops.rms_norm, tf.function(_ops.rms_norm)):
        np.testing.assert_allclose(function(x, gain, epsilon=0.25), expected, rtol=1e-5)


@pytest.mark.parametrize("dtype", NUMBERS, ids=lambda dtype: dtype.name)
def test_each_numeric_dtype(dtype):
    x = np.array([[0, 1], [2, 11 + 1j if dtype.is_complex else 11]], dtype.as_numpy_dtype)
    y = _ops.square_plus_one(x)
    assert y.dtype == dtype
    assert y.numpy().tolist() == (x * x + np.ones_like(x)).tolist()


@pytest.mark.parametrize("dtype", [tf.half, tf.bfloat16], ids=lambda dtype: dtype.name)
def test_16_bit_floats_agree_with_numpy_on_every_value(dtype):
    def same(found, expected):
        np.testing.assert_array_equal(found.numpy().astype("f4"), expected.astype("f4"))

    narrow = np.arange(2**16, dtype=np.uint16).view(dtype.as_numpy_dtype)
    wide = narrow.astype("f4")
    with np.errstate(all="ignore"):
        same(_ops.convert(narrow, To=tf.float32), wide)
        # Between neighbours lie the ties, and the floats on either side of them.
        ties = ((wide[:-1].astype("f8") + wide[1:]) / 2).astype("f4")
        for floats in (wide, ties, np.nextafter(ties, np.float32(0)), ties * np.float32(1.0001)):
            same(_ops.convert(floats, To=dtype), floats.astype(narrow.dtype))
        same(_ops.square_plus_one(narrow), narrow * narrow + np.ones_like(narrow))


def test_two_type_attrs():
    y = _ops.convert(tf.constant([1.5, 257], tf.half), To=tf.bfloat16)
    assert (y.dtype, y.numpy().tolist()) == (tf.bfloat16, [1.5, 256])


def test_strings_and_bools():
    texts = [b"", b"", b"a\0b", "é".encode() * 100, b"x" * 22]
    shouted = _ops.shout(texts, [False, True, False, True, True])
    assert shouted.numpy().tolist() == [b"", b"!", b"a\0b", texts[3] + b"!", texts[4] + b"!"]


def test_a_list_of_mixed_dtypes():
    xs = [tf.constant([1, 2]), tf.constant([[0.5]], tf.half), tf.zeros([0], tf.complex64)]
    for x, y in zip(xs, _ops.copy_all(xs), strict=True):
        assert (y.dtype, y.shape, y.numpy().tolist()) == (x.dtype, x.shape, x.numpy().tolist())


def test_strings_are_not_taken_for_bytes():
    with pytest.raises(tf.errors.UnimplementedError, match="which strings are not"):
        _ops.copy_all([tf.constant(["a" * 100])])


def test_a_tensor_of_any_dtype_is_checked_when_it_is_given_one():
    assert _ops.first_float([2.5]) == 2.5
    with pytest.raises(tf.errors.InvalidArgumentError, match="int32, but the kernel needs float"):
        _ops.first_float([2])
    with pytest.raises(tf.errors.UnimplementedError, match="x has the dtype resource"):
        _ops.first_float(tf.Variable(1).handle)


def shown(function=_ops.show_attrs, **attrs):
    return dict(line.split("=") for line in function(**attrs).numpy().decode().splitlines())


def test_attrs_have_their_defaults():
    assert shown() == {
        "mode": "same",
        "count": "3",
        "rate": "0.5",
        "flag": "1",
        "dtype": "3",
        "shape": "<unknown>",
        "sizes": "1,-2,",
        **dict.fromkeys(["words", "rates", "flags", "dtypes", "shapes"], ""),
    }


@pytest.mark.parametrize("in_graph", [False, True])
def test_each_kind_of_attr(in_graph):
    attrs = {
        "mode": "valid",
        "count": -5,
        "rate": -1.25,
        "flag": False,
        "dtype": tf.half,
        "shape": [2, None, 0],
        "words": ["", "é"],
        "sizes": [0, -(2**63)],
        "rates": [0, 1.5],
        "flags": [True, False],
        "dtypes": [tf.float32, tf.bool],
        "shapes": [[], [3, None]],
    }

    def call():
        return _ops.show_attrs(**attrs)

    assert shown(tf.function(call) if in_graph else call) == {
        "mode": "valid",
        "count": "-5",
        "rate": "-1.25",
        "flag": "0",
        "dtype": "19",
        "shape": "[2, ?, 0]",
        "words": ",é,",
        "sizes": f"0,{-(2**63)},",
        "rates": "0,1.5,",
        "flags": "1,0,",
        "dtypes": "1,10,",
        "shapes": "[][3, ?]",
    }


def test_tensor_attrs():
    def show(**attrs):  # TensorFlow passes a tensor attr only in a graph.
        return tf.function(lambda: _ops.show_tensors(**attrs))().numpy().decode()

    assert show() == "7,7,7,"
    table = tf.make_tensor_proto([[1, -(2**40)]], tf.int64)
    tables = [tf.make_tensor_proto(1.5), tf.make_tensor_proto(2.0, shape=[2, 2])]
    assert show(table=table, tables=tables) == f"1,{-(2**40)},[]1.5[2, 2]2"
    with pytest.raises(tf.errors.InvalidArgumentError, match="float, but should have int64"):
        show(table=tables[0])


def test_a_func_attr_is_the_functions_name():
    function = tf.function(lambda: tf.constant(1)).get_concrete_function()
    assert _ops.function_name(f=function).numpy() == function.name


@pytest.mark.parametrize(
    ("attrs", "words"),
    [
        ({"mode": "full"}, "not in the list of allowed values"),
        ({"count": -6}, "must be at least minimum -5"),
        ({"count": 128}, "count is 128, but must be from -128 to 127"),
    ],
)
def test_a_wrong_attr(attrs, words):
    with pytest.raises(tf.errors.InvalidArgumentError, match=words):
        _ops.show_attrs(**attrs)


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "graph"])
def test_defaults_that_tensorflows_generator_garbles(wrap):
    def text(function, *args, **kwargs):
        return wrap(lambda: function(*args, **kwargs))().numpy()

    right = "é".encode() + b"\xff exact [?, 3]"
    assert text(_ops.awkward_defaults) == text(_ops.AwkwardDefaults, word=None) == right
    assert text(_ops.awkward_defaults, "e", rate=1) == b"e\xff other [?, 3]"


def test_a_saved_model_with_an_attr_that_this_build_lacks(tmp_path):
    module = tf.Module()
    module.run = tf.function(lambda x: _ops.cube(x), input_signature=[tf.TensorSpec([])])
    tf.saved_model.save(module, str(tmp_path))
    path = tmp_path / "saved_model.pb"
    saved = SavedModel.FromString(path.read_bytes())
    for function in saved.meta_graphs[0].graph_def.library.function:
        for node in (node for node in function.node_def if node.op == "Cube"):
            node.attr["k"].i = 7
    path.write_bytes(saved.SerializeToString())
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=r"attr k\b"):
        tf.saved_model.load(str(tmp_path)).run(1.0)
