import functools

import pytest
import tensorflow as tf

# GPU:1 and GPU:2 share the second GPU.
for gpu, count in zip(tf.config.list_physical_devices("GPU"), (1, 2), strict=True):
    parts = [tf.config.LogicalDeviceConfiguration(memory_limit=256)] * count
    tf.config.set_logical_device_configuration(gpu, parts)

MODES = {
    "eager": lambda function: function,
    "graph": functools.partial(tf.function, autograph=False),
    "xla": functools.partial(tf.function, autograph=False, jit_compile=True),
}
HAS_XLA = int(tf.__version__.split(".")[1]) >= 18


@pytest.fixture(params=list(MODES)[: 2 + HAS_XLA])
def mode(request):
    """A decorator that runs a function in one of TensorFlow's modes, on GPU:1."""
    with tf.device("GPU:1"):
        yield MODES[request.param]
