import os

import hypothesis
import pytest
import tensorflow as tf

# Some tests start another process, which needs memory on the GPU too.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: starts TensorFlow again, or compiles much with XLA")


@pytest.fixture(
    scope="module",
    autouse=True,
    params=[device.name for device in tf.config.list_logical_devices()],
)
def _device(request):
    with tf.device(request.param):
        yield
