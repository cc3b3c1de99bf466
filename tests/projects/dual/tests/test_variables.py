import dual
import numpy as np
import pytest
import tensorflow as tf


def values(*variables):
    return [tf.cast(variable, tf.float32).numpy().tolist() for variable in variables]


@pytest.mark.parametrize("dtype", [tf.float32, tf.bfloat16])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_updates_in_order_and_earlier_reads_keep_their_values(mode, dtype, is_sparse):
    start = tf.constant([8, 16], dtype)
    weights, velocity = tf.Variable(start), tf.Variable(tf.zeros_like(start))
    if is_sparse:  # From then on, TensorFlow copies the variable for each read.
        weights.sparse_read([0])

    @mode
    def step(gradient):
        before = weights.read_value()
        dual.momentum(weights, gradient, velocity, rate=0.5)
        between = weights.read_value()
        dual.momentum(weights, gradient, velocity, rate=0.5)
        return before, between

    snapshot = weights.read_value()
    assert values(*step(tf.constant([4, 8], dtype))) == [[8, 16], [6, 12]]
    assert values(weights, velocity, snapshot, start) == [[3, 6], [6, 12], [8, 16], [8, 16]]


def test_a_failed_op_leaves_the_variables_readable(mode):
    weights, velocity = (tf.Variable(np.full(5000, x, "f")) for x in (1, 2))
    step = mode(
        lambda gradient, fails: dual.momentum(weights, gradient, velocity, 1.0, fails) and None
    )
    with pytest.raises(tf.errors.OpError, match="told to fail"):
        step(tf.ones(5000), True)
    with pytest.raises(
        (tf.errors.InvalidArgumentError, ValueError), match="gradient has the shape"
    ):
        step(tf.ones(3), False)
    filler = [tf.fill([5000], 7.0) for _ in range(8)]  # These would take a buffer that was freed.
    assert values(weights, velocity) == [[1] * 5000, [2] * 5000]
    step(filler[0], False)
    assert values(weights, velocity) == [[-7] * 5000, [8] * 5000]


@pytest.mark.parametrize("shape", [[], [0], [2, 1, 1, 70000]])
def test_an_integer_variable_alone(mode, shape):
    with tf.device("CPU:0"):
        count = tf.Variable(tf.zeros(shape, tf.int32))
        before = count.read_value()

        @mode
        def thrice():
            tf.while_loop(lambda i: i < 3, lambda i: [(dual.increment(count), i + 1)[1]], [0])

        thrice()
        np.testing.assert_array_equal([before, count], [np.zeros(shape), np.full(shape, 3)])


def test_an_output_and_a_gradient_beside_a_variable(mode):
    calls = tf.Variable([0, 10], dtype=tf.int64)

    @mode
    def both(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = dual.tally(x, calls)
        assert y.shape == [2]
        return y, tape.gradient(y, x)

    assert values(*both(tf.constant(3.0)), calls) == [[3, 3], 2, [1, 11]]


def test_a_saved_model_updates_its_variables(tmp_path):
    module = tf.Module()
    module.calls = tf.Variable([0], dtype=tf.int64)
    module.call = tf.function(lambda: dual.tally(1.0, module.calls), input_signature=[])
    tf.saved_model.save(module, str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    assert values(loaded.call(), loaded.call(), loaded.calls) == [[1], [1], [2]]


def test_vectorized_map_is_refused_and_map_fn_works():
    calls = tf.Variable([0], dtype=tf.int64)
    with pytest.raises(ValueError, match=r"updates a variable.*Use tf\.map_fn"):
        tf.vectorized_map(lambda x: dual.tally(x, calls), tf.ones(3))
    tf.function(lambda: tf.map_fn(lambda x: dual.tally(x, calls), tf.ones(3)), autograph=False)()
    assert values(calls) == [[3]]


def test_what_is_no_fitting_variable_is_refused():
    weights = tf.Variable([1.0])
    with pytest.raises(TypeError, match=r"has to be a tf\.Variable"):
        dual.momentum(tf.ones(1), [1], weights, 1)
    with pytest.raises(ValueError, match="the same variable twice"):
        dual.momentum(weights, [1], weights, 1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="velocity has the dtype double"):
        dual.momentum(weights, [1], tf.Variable([1.0], dtype=tf.float64), 1)
    assert values(weights) == [[1]]
