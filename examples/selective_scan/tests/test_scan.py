import numpy as np
import pytest
import tensorflow as tf
from selective_scan import selective_scan

from tf_build_ext.testing import check_op


def recurrence(x, delta, a, b, c, bias=None):
    x, delta, b, c = (np.asarray(given, float) for given in (x, delta, b, c))
    step = np.logaddexp(0, delta + (0 if bias is None else bias))
    h, y = 0, np.zeros_like(x)
    for t in range(x.shape[-2]):
        now = step[..., t, :, None]
        h = np.exp(now * a) * h + now * x[..., t, :, None] * b[..., t, None, :]
        y[..., t, :] = (h * c[..., t, None, :]).sum(-1)
    return y


def inputs(shape, states, dtype=np.float32):
    random = np.random.default_rng(0)
    x, delta = random.normal(size=(2, *shape)).astype(dtype)
    b, c = random.normal(size=(2, *shape[:-1], states)).astype(dtype)
    return x, delta, -random.uniform(0.1, 3, (shape[-1], states)).astype(np.float32), b, c


# check_op also covers the gradient op, XLA, and each device.
@pytest.mark.parametrize(
    ("shape", "states", "dtype", "bias"),
    [
        ((2, 5, 3), 4, np.float32, np.float32([-3, 0, 1])),
        ((4, 2), 19, np.float32, None),
        ((2, 1, 300, 3), 16, tf.bfloat16.as_numpy_dtype, np.float32([-6, -3, 0])),
    ],
)
def test_against_the_recurrence(shape, states, dtype, bias):
    check_op(selective_scan, *inputs(shape, states, dtype), bias=bias, reference=recurrence)


@pytest.mark.parametrize(("shape", "states"), [((0, 3, 2), 4), ((2, 0, 2), 4), ((2, 3, 2), 0)])
def test_with_no_sequence_time_or_state(shape, states):
    given = list(map(tf.constant, inputs(shape, states)))
    with tf.GradientTape() as tape:
        tape.watch(given)
        y = selective_scan(*given)
    assert y.shape == shape
    assert not any(result.numpy().any() for result in (y, *tape.gradient(y, given)))


@pytest.mark.parametrize("delta", [-30, -12, 0, 100])
@pytest.mark.parametrize("device", [device.name for device in tf.config.list_logical_devices()])
def test_tiny_and_huge_steps_keep_their_precision(device, delta):
    with tf.device(device):
        y = selective_scan([[1.0]], [[delta]], [[-1]], [[1]], [[1]])
    np.testing.assert_allclose(y, [[np.logaddexp(0, delta)]], rtol=1e-6)
