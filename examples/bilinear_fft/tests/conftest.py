import hypothesis
import pytest
import tensorflow as tf

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(
    scope="module", autouse=True, params=[each.name for each in tf.config.list_logical_devices()]
)
def _device(request):
    with tf.device(request.param):
        yield
