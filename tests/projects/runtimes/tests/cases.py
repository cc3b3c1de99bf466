"""Calls that every framework should answer alike, as (function, arguments, attrs, result)."""

import dual
import numpy as np
import ops

X = np.linspace(-1, 2, 24, dtype="float32").reshape(4, 2, 3)
GAIN, ROW, ONE = np.float32([1, 2, 3]), X[:, 0, 0].copy(), np.ones((), "float32")
ECHO = {"count": -(2**40), "rate": 0.25, "flag": False, "word": "é\0", "dtype": "float64"}
ECHO |= {"sizes": [-1, 70000], "rates": [0.5, 2], "words": ["", "x" * 300, "ab"]}


def rms_norm(x, gain, epsilon=1e-6):
    return x * gain / ((x * x).mean(-1, keepdims=True) + epsilon) ** 0.5


CASES = {
    "an attr": (ops.rms_norm, [X, GAIN], {"epsilon": 1}, rms_norm(X, GAIN, 1)),
    "no elements": (ops.rms_norm, [X[:0], GAIN], {}, X[:0]),
    "a saved value": (ops.swish, [X], {}, X / (1 + np.exp(-X))),
    "a size from an attr": (ops.repeat, [ROW], {"k": 2}, np.stack([ROW, ROW], -1)),
    "a shape function": (ops.join, [ROW, GAIN], {}, np.concatenate([ROW, GAIN])),
    "a list of outputs": (ops.columns, [X[0]], {"N": 3}, list(X[0].T)),
    "an absent input": (dual.affine, [X], {"sign": -1}, -X),
    "an optional input": (dual.affine, [X, 2, GAIN], {}, 2 * X * GAIN),
    "an output's dtype": (ops.convert, [GAIN], {"To": "float16"}, GAIN.astype("float16")),
    "defaults": (ops.echo, [ONE], {}, np.float64([1, 3, 0.5, 1, 98, 3, 3, 0, 0])),
    "attrs": (ops.echo, [ONE], ECHO, np.float64([1, -(2**40), 0.25, 0, 367, 2, 69999, 2.5, 305])),
    **{
        dtype: (ops.square_plus_one, [GAIN.astype(dtype)], {}, (GAIN**2 + 1).astype(dtype))
        for dtype in ("int8", "uint8", "int16", "int32", "float16", "complex64")
    },
}


def check(name, convert, kind, transform=lambda function: function):
    function, arguments, attrs, expected = CASES[name]

    def call(*tensors):
        rest = iter(tensors)
        return function(*(next(rest) if hasattr(x, "shape") else x for x in arguments), **attrs)

    result = transform(call)(*(convert(x) for x in arguments if hasattr(x, "shape")))
    assert isinstance(result, list) == isinstance(expected, list)
    for got, wanted in zip(
        *(x if isinstance(x, list) else [x] for x in (result, expected)), strict=True
    ):
        assert isinstance(got, kind)
        np.testing.assert_allclose(np.asarray(got), wanted, 1e-5, 1e-6, strict=True)
