"""Compares TensorFlow's and XLA's kernels on GPU:1 with those on the CPU."""

import numpy as np
import tensorflow as tf

RANDOM = np.random.default_rng(0)
FLOATS = RANDOM.normal(size=(37, 300)).astype(np.float32)
INTEGERS = RANDOM.integers(-(2**62), 2**62, (37, 300))

CASES = {
    "arithmetic": (lambda x: tf.sqrt(abs(x)) / (x - 3), FLOATS),
    "functions": (lambda x: tf.math.erf(tf.sin(x * 1e6)) + tf.exp(x), FLOATS),
    "doubles": (lambda x: tf.math.log(tf.tanh(x) + 2), np.float64(FLOATS)),
    "halves": (lambda x: tf.cast(x * x, tf.float32), np.float16(FLOATS)),
    "integers": (lambda x: tf.bitwise.right_shift(x // 12345, 3) % -77, INTEGERS),
    "reductions": (lambda x: [tf.reduce_sum(x, 0), tf.reduce_max(x, 1), tf.argmax(x)], FLOATS),
    "atomics": (lambda x: tf.math.unsorted_segment_sum(x, np.arange(37) % 5, 5), FLOATS),
    "scans": (lambda x: tf.cumsum(tf.transpose(x), 1), FLOATS),
    "sorting": (lambda x: tf.sort(x[0]), FLOATS),
    "products": (lambda x: tf.matmul(x[:, :9], x[:5, :9], transpose_b=True), FLOATS),
}

tf.config.set_soft_device_placement(False)
for name, (function, values) in CASES.items():
    with tf.device("CPU:0"):
        expected = tf.nest.flatten(function(tf.constant(values)))
    for variant in (function, tf.function(function, jit_compile=True, autograph=False)):
        with tf.device("GPU:1"):
            results = tf.nest.flatten(variant(tf.constant(values)))
        for result, exact in zip(results, expected, strict=True):
            assert result.backing_device.endswith("GPU:1"), name
            if exact.dtype.is_integer:
                np.testing.assert_array_equal(result, exact, name)
            else:
                tolerance = {np.float16: 1e-3, np.float32: 2e-5, np.float64: 1e-14}[
                    values.dtype.type
                ]
                np.testing.assert_allclose(result, exact, tolerance, tolerance, err_msg=name)
print(len(CASES), "cases agree")
