"""Call the op, once it is built."""

import tensorflow as tf
from legacy_cuda import _ops

assert _ops.sum_of_squares([[1.0, 2], [3, 4]]) == 30

for gpu in tf.config.list_logical_devices("GPU"):
    with tf.device(gpu.name):
        total = _ops.sum_of_squares(tf.constant([3.0] * 10_000))
        print(total.device[-5:], total.numpy(), _ops.on_stream([5.0, 6]).numpy().tolist())

try:
    with tf.device("CPU:0"):
        _ops.sum_of_squares(1.0)
except tf.errors.InvalidArgumentError as error:
    print(error.message)
