"""tf.vectorized_map, and so Jacobians."""

import numpy as np
import pytest
import tensorflow as tf
from portable import _ops

X = tf.constant(np.random.default_rng(0).normal(size=[5, 2, 4]), tf.float32)
GAIN = tf.constant([1.0, 2.0, 3.0, 4.0])


@pytest.mark.parametrize(
    ("function", "has_loop"),
    [
        (lambda x: _ops.rms_norm(x, GAIN, epsilon=0.5), False),
        (lambda x: _ops.repeat(x[0, 0], k=3), False),
        (lambda x: _ops.running_sum(tf.ones([4]), x[0]), False),
        (lambda x: _ops.rms_norm(x, x[0]), True),
        (lambda x: _ops.rms_norm_grad(x, GAIN, x).dgain, True),
        (lambda x: _ops.swish(x), False),
        (lambda x: _ops.center(x), True),
        (lambda x: _ops.strided(x, stride=2), True),
    ],
)
def test_the_result_is_that_of_a_loop(function, has_loop):
    traced = tf.function(lambda: tf.vectorized_map(function, X), autograph=False)
    expected = np.stack([function(x) for x in X])
    graph = traced.get_concrete_function().graph
    assert any("While" in op.type for op in graph.get_operations()) == has_loop
    assert has_loop or graph.outputs[0].shape == expected.shape
    np.testing.assert_allclose(traced(), expected, rtol=1e-6)


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "graph"])
def test_a_tape_sees_through_it(wrap):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.vectorized_map(_ops.cube, x) + x
        return tape.gradient(y, x)

    np.testing.assert_allclose(wrap(gradient)(X), 3 * X**2 + 1, rtol=1e-6)


def test_a_jacobian():
    x = X[0]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = _ops.rms_norm(x, GAIN)
    np.testing.assert_allclose(
        tape.jacobian(y, x), tape.jacobian(y, x, experimental_use_pfor=False)
    )


def test_a_jacobian_through_a_batched_gradient_op_has_no_loop():
    @tf.function(autograph=False)
    def jacobian(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = _ops.cube(x)
        return tape.jacobian(y, x)

    graph = jacobian.get_concrete_function(GAIN).graph.as_graph_def()
    assert "While" not in str(graph)
    np.testing.assert_allclose(jacobian(GAIN), np.diag(3 * GAIN**2))


def test_an_op_that_does_not_promise_independent_items_gets_each_alone():
    rows = tf.constant([[0.0, 2], [9, 11], [-9, -7], [0, 2]])
    assert tf.vectorized_map(_ops.center, rows).numpy().tolist() == [[-1, 1]] * 4


def test_so_does_one_whose_size_depends_on_values():
    assert tf.vectorized_map(_ops.longest, tf.constant(["a", "abc"])).numpy().tolist() == [[1], [3]]
