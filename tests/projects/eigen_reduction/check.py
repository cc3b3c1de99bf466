"""Call the op, once it is built."""

import numpy as np
import tensorflow as tf

x = np.random.default_rng(0).integers(9, size=(70, 300)).astype(np.float32)
with tf.device("GPU:1"):
    sums = tf.load_op_library("./sums.so").sums(x)
np.testing.assert_array_equal(sums.of_rows, x.sum(1))
np.testing.assert_array_equal(sums.of_columns, x.sum(0))
print("summed on", sums.of_rows.device[-5:])
