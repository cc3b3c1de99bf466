"""Write the models that test_litert.py runs, into the current folder."""

import pathlib

import dual
import ops
import tensorflow as tf
from cases import CASES, GAIN, ONE, ROW, X


def convert(name, function, *examples):
    shapes = ([None, *x.shape[1:]] if x.ndim else [] for x in examples)
    specs = [
        tf.TensorSpec(shape, x.dtype, f"x{i}")
        for i, (shape, x) in enumerate(zip(shapes, examples, strict=True))
    ]
    module = tf.Module()
    module.call = tf.function(function, autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [module.call.get_concrete_function(*specs)], module
    )
    converter.allow_custom_ops = True
    pathlib.Path(f"{name}.tflite").write_bytes(converter.convert())


def case(name):
    function, arguments, attrs, _ = CASES[name]

    def call(*tensors):
        rest = iter(tensors)
        return function(*(next(rest) if hasattr(x, "shape") else x for x in arguments), **attrs)

    convert(name, call, *(x for x in arguments if hasattr(x, "shape")))


def loop(x):
    def body(count, x):
        return count + 1, ops.positives(ops.join(x, x) - 1).values

    return tf.while_loop(lambda count, _: count < 3, body, (0, x), (tf.TensorShape([]), x.shape))[1]


for name in CASES:
    case(name)
convert("two libraries", lambda x: dual.affine(ops.cube(ops.cube(x)), 2) + ops.running_sum(x, x), X)
convert("dynamic", lambda x: tf.tanh(ops.cube(ops.positives(x).values)), ROW)
convert("loop", loop, ROW)
convert(
    "list", lambda x: ops.pick([x, ops.square_plus_one(x), x], 1).scaled, GAIN.astype("float64")
)
convert("dropped", lambda x: ops.dropped(x, flags=[True]), ONE)
convert("device", lambda x: ops.placed(x, device="left"), ONE)
convert("empty list", lambda x: ops.echo(x, sizes=[]), ONE)
convert("unknown dtype", lambda x: ops.echo(x, dtype=tf.qint8), ONE)
convert("nul", lambda x: ops.echo(x, words=["a\0b"]), ONE)
convert("stateful", ops.count, ONE)
convert("strings", lambda x: ops.shout(["a"], x > 0), ROW)
