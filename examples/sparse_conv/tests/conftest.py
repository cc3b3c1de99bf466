import os

import pytest
import tensorflow as tf

# Some tests start another process, which needs memory on the GPU too.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: starts TensorFlow again, or compiles much with XLA")


@pytest.fixture(params=[device.name for device in tf.config.list_logical_devices()])
def device(request):
    with tf.device(request.param):
        yield
