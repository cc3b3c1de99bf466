import dual
import pytest
import tensorflow as tf

MODES = {
    "eager": lambda function: function,
    "graph": tf.function(autograph=False),
    **({"xla": tf.function(autograph=False, jit_compile=True)} if dual.xla_ops else {}),
}


@pytest.fixture(autouse=True, params=[x.name for x in tf.config.list_logical_devices()][:2])
def device(request):
    with tf.device(request.param):
        yield request.param


@pytest.fixture(params=MODES)
def mode(request):
    return MODES[request.param]
