"""Uses of the `new --cuda` template's op, with its gradient, that involve several devices."""

import sys

import numpy as np
import tensorflow as tf
from my_op import swish

tf.debugging.set_log_device_placement(True)

X = np.float32([[-1, 0.5], [2, 3], [1, -2], [0, 1]])
SIGMOID = 1 / (1 + np.exp(-X))
SLOPE = SIGMOID * (1 + X * (1 - SIGMOID))


def save(folder):
    tf.config.set_visible_devices([], "GPU")
    module = tf.Module()
    module.run = tf.function(lambda x: swish(x), input_signature=[tf.TensorSpec([None, 2])])
    tf.saved_model.save(module, folder)


def load(folder):
    module = tf.saved_model.load(folder)
    with tf.device("GPU:1"):
        x = tf.Variable(X)
        with tf.GradientTape() as tape:
            y = module.run(x)
        np.testing.assert_allclose(y, X * SIGMOID, rtol=1e-5)
        np.testing.assert_allclose(tape.gradient(y, x), SLOPE, rtol=1e-5)


def mirror():
    # The default would be NCCL, which is one of NVIDIA's own libraries.
    strategy = tf.distribute.MirroredStrategy(cross_device_ops=tf.distribute.ReductionToOneDevice())
    with strategy.scope():
        scale = tf.Variable([1.0, 1.0], aggregation=tf.VariableAggregation.SUM)

    def step(x):
        with tf.GradientTape() as tape:
            y = swish(x * scale)
        scale.assign_sub(tape.gradient(y, scale))

    (batch,) = strategy.experimental_distribute_dataset(tf.data.Dataset.from_tensors(X))
    tf.function(lambda batch: strategy.run(step, [batch]))(batch)
    assert len(scale.values) == 2
    for copy in scale.values:
        np.testing.assert_allclose(copy.numpy(), 1 - (SLOPE * X).sum(0), rtol=1e-5)


{"save": save, "load": load, "mirror": mirror}[sys.argv[1]](*sys.argv[2:])
