"""Gradient and Doc reach Python."""

import pickle

import numpy as np
import pytest
import tensorflow as tf
from portable import _ops

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("attrs", [{}, {"epsilon": 0.5}, {"epsilon": None}])
@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "graph"])
def test_the_gradient_op_gets_the_inputs_and_attrs(wrap, attrs):
    function = wrap(lambda x, gain: _ops.rms_norm(x, gain, **attrs))
    inputs = [tf.constant(RANDOM.normal(size=shape)) for shape in ([2, 3], [3])]
    for exact, numeric in zip(*tf.test.compute_gradient(function, inputs), strict=True):
        np.testing.assert_allclose(exact, numeric, atol=1e-4)


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "graph"])
@pytest.mark.parametrize(("output", "expected"), [("scaled", 3), ("negated", -1)])
def test_lists_integers_and_unused_outputs(wrap, output, expected):
    @wrap
    def gradients(xs):
        with tf.GradientTape() as tape:
            tape.watch(xs)
            y = getattr(_ops.pick(xs, 1, by=3), output)
        return tape.gradient(y, xs)

    found = gradients([tf.ones([2], tf.float64), tf.zeros([2], tf.float64)])
    assert [gradient.numpy().tolist() for gradient in found] == [[0, 0], [expected, expected]]


def test_a_saved_model_keeps_the_op_and_its_gradient(tmp_path):
    module = tf.Module()
    module.gain = tf.Variable([1.0, 2.0])
    module.call = tf.function(
        lambda x: _ops.repeat(x, k=2)[0, 0] * _ops.rms_norm(x, module.gain, epsilon=0.0),
        input_signature=[tf.TensorSpec([2])],
    )
    tf.saved_model.save(module, str(tmp_path))
    assert tf.saved_model.load(str(tmp_path)).call([3.0, 3.0]).numpy().tolist() == [3, 6]


def test_the_docstring_has_the_shapes():
    assert _ops.rms_norm.__doc__.startswith("Scales each row to a root mean square of one.\n")
    assert "  gain: T[d].\n" in _ops.rms_norm.__doc__


def derivative(function):
    def differentiate(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, x)

    return differentiate


X = tf.constant([-1.0, 0.5, 2.0])


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "graph"])
def test_the_gradient_op_gets_outputs_and_saved_values_by_name(wrap):
    np.testing.assert_allclose(wrap(_ops.swish)(X), tf.nn.silu(X), rtol=1e-6)
    for function in (derivative(wrap(_ops.swish)), wrap(derivative(_ops.swish))):
        np.testing.assert_allclose(function(X), derivative(tf.nn.silu)(X), rtol=1e-5)


def test_only_the_keyword_only_function_returns_saved_values():
    assert _ops.Swish(x=X)._fields == ("gate", "y")
    picked = pickle.loads(pickle.dumps(_ops.pick([tf.ones([1], tf.float64)], 0)))
    assert picked._fields == ("scaled", "count", "negated")
    assert "gate" not in _ops.swish.__doc__


def test_a_second_derivative_through_a_saved_value_is_refused():
    with pytest.raises(LookupError, match="SwishGrad takes a saved value"):
        derivative(derivative(_ops.swish))(X)


def test_a_second_derivative_asks_for_a_gradient_and_then_uses_it():
    second, words = derivative(derivative(_ops.cube)), r"CubeGrad needs a \.Gradient of its own"
    for function in (second, tf.function(second, autograph=False)):
        with pytest.raises(LookupError, match=words):
            function(X)
    with pytest.raises(LookupError, match=words), tf.autodiff.ForwardAccumulator(X, X):
        _ops.cube(X)

    @tf.RegisterGradient("CubeGrad")
    def _(op, upstream):
        dy, x = op.inputs
        return 3 * x * x * upstream, 6 * x * dy * upstream

    assert second(X).numpy().tolist() == [-6, 3, 12]
