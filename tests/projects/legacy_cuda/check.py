"""Call the op, once it is built."""

import tensorflow as tf
from legacy_cuda import _ops

assert _ops.sum_of_squares([[1.0, 2], [3, 4]]) == 30

try:
    with tf.device("CPU"):
        _ops.sum_of_squares(1.0)
except tf.errors.InvalidArgumentError as error:
    print(error.message)
