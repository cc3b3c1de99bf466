import pytest
import tensorflow as tf


@pytest.fixture(params=[each.name for each in tf.config.list_logical_devices()])
def device(request):
    with tf.device(request.param):
        yield
