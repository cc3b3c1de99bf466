"""The same kernels under jit_compile=True."""

import concurrent.futures
import functools
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from portable import _ops

errors = tf.errors
compiled = functools.partial(tf.function, jit_compile=True, autograph=False)
VERSION = tuple(map(int, tf.__version__.split(".")[:2]))
HAS_XLA = VERSION >= (2, 18) and sys.platform != "win32"
X = tf.constant(np.random.default_rng(0).normal(size=[4, 3]), tf.float32)
GAIN = tf.constant([1.0, 2.0, 3.0])


def assert_same(results, expected):
    for pair in zip(tf.nest.flatten(results), tf.nest.flatten(expected), strict=True):
        assert pair[0].dtype == pair[1].dtype
        np.testing.assert_allclose(*(np.complex128(x.numpy()) for x in pair), rtol=1e-5, atol=1e-6)


def with_gradients(function):
    def run(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            y = function(*inputs)
            loss = tf.reduce_sum(tf.sin(y))
        return y, tape.gradient(loss, inputs)

    return run


def test_a_graph_holds_only_the_plain_op():
    graph = tf.function(_ops.rms_norm).get_concrete_function(X, GAIN).graph
    assert {op.type for op in graph.get_operations()} == {"Placeholder", "RmsNorm", "Identity"}


def test_the_package_says_which_ops_xla_can_run():
    assert ("RmsNorm" in _ops.xla_ops) == HAS_XLA
    assert not {"Positives", "Shout", "Ticket"} & _ops.xla_ops


def test_a_size_that_depends_on_values_is_explained():
    words = "run Positives, because the size of its output values depends on values. Call the op"
    with pytest.raises(errors.UnimplementedError, match=words):
        compiled(_ops.positives)(GAIN)


def test_strings_are_explained():
    with pytest.raises(errors.UnimplementedError, match="run Shout, because it holds strings"):
        compiled(_ops.shout)(tf.constant("a"), tf.constant(True))


def test_a_stateful_op_is_explained():
    with pytest.raises(errors.UnimplementedError, match="run Ticket, because it is stateful"):
        compiled(lambda: _ops.ticket(first=5))()


class TestWithoutXla:
    __test__ = not HAS_XLA

    def test_the_error_says_why(self):
        why = "Windows .* Use WSL" if sys.platform == "win32" else "2.18 or later. Upgrade it"
        with pytest.raises(errors.UnimplementedError, match=f"run RmsNorm, because .*{why}"):
            compiled(_ops.rms_norm)(X, GAIN)


class TestWithXla:
    __test__ = HAS_XLA

    def test_unknown_sizes_and_gradients(self):
        function = with_gradients(functools.partial(_ops.rms_norm, epsilon=0.25))
        signature = [tf.TensorSpec([None, None]), tf.TensorSpec([None])]
        under_xla = compiled(lambda x, gain: function(x, gain), input_signature=signature)
        for inputs in [(X, GAIN), (X[:1, :2], GAIN[:2]), (X[:0], GAIN)]:
            assert_same(under_xla(*inputs), function(*inputs))

    def test_shapes_lists_layouts_and_temporaries(self):
        def function(x):
            columns = _ops.columns(tf.transpose(x), N=4)
            doubles = [tf.cast(column, tf.float64) for column in columns]
            return [
                _ops.Repeat(x=tf.transpose(_ops.strided(tf.transpose(x), stride=2)), k=2),
                _ops.join(*columns[:2]),
                _ops.pick(doubles, 2, by=3, unused=b'"\\\0\xff'),
                _ops.copy_all([x, x > 0, tf.cast(x, tf.int8), x[0, 0]]),
                _ops.sum_of_squares(columns[0]),
                _ops.negate(x).y,
            ]

        assert_same(compiled(function)(X), function(X))

    def test_each_dtype(self):
        names = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 half bfloat16 float32 float64"
        inputs = [tf.cast(GAIN, name) for name in [*names.split(), "complex64", "complex128"]]
        results = compiled(lambda xs: list(map(_ops.square_plus_one, xs)))(inputs)
        assert_same(results, [tf.cast([2, 5, 10], x.dtype) for x in inputs])

    def test_a_loop_in_a_function_that_was_first_traced_outside(self):
        @tf.function(input_signature=[tf.TensorSpec([None, 3])], autograph=False)
        def loop(x):
            body = lambda x: [_ops.rms_norm(x + 1, GAIN)]  # noqa: E731
            return tf.while_loop(lambda _: True, body, [x], maximum_iterations=3)[0]

        expected = with_gradients(loop)(X)
        assert_same(compiled(with_gradients(loop))(X), expected)

    def test_a_saved_model_in_a_new_process_and_automatic_clustering(self, tmp_path):
        module = tf.Module()
        specs = {"input_signature": [tf.TensorSpec([None, 2])], "autograph": False}
        module.plain = tf.function(lambda x: _ops.rms_norm(x, [1.0, 2.0], epsilon=0.0), **specs)
        module.compiled = compiled(lambda x: module.plain(x), **specs)
        tf.saved_model.save(module, str(tmp_path))
        code = """if True:
            import os, sys
            os.environ["TF_XLA_FLAGS"] = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"
            import tensorflow as tf
            from portable import _ops
            module, x = tf.saved_model.load(sys.argv[1]), tf.constant([[3.0, -3.0]])
            outer = tf.function(lambda x: module.plain(x), jit_compile=True)
            for function in (module.compiled, outer):
                with tf.GradientTape() as tape:
                    tape.watch(x)
                    y = function(x)
                assert y.numpy().tolist() == [[1, -2]]
                assert abs(tape.gradient(y, x) - [[0.5, 0.5]]).numpy().max() < 1e-6
            mixed = tf.function(lambda x: _ops.positives(module.plain(x * x + x)[0] * x[0])[0])
            assert [len(mixed(x)) for _ in range(3)] == [1, 1, 1]
            count = lambda x: tf.cast(_ops.ticket(first=1), tf.float32) * tf.exp(x * 0) * 2 / 2
            count = tf.function(count, input_signature=[tf.TensorSpec([None])])
            sizes = [1, 1, 1, 1, 2, 3, 1, 2, 2, 2]
            assert [int(count(tf.ones([n]))[0]) for n in sizes] == list(range(1, 11))
        """
        subprocess.run([sys.executable, "-c", code, tmp_path], check=True)

    def test_keras_fit_with_mixed_precision(self):
        import keras

        class Norm(keras.layers.Layer):
            def build(self, shape):
                self.gain = self.add_weight(shape[-1:], "ones", autocast=False)

            def call(self, x):
                y = _ops.rms_norm(tf.cast(x, tf.float32), tf.convert_to_tensor(self.gain))
                return _ops.convert(y, tf.float16)

        tf.RegisterGradient("Convert")(lambda op, dy: _ops.convert(dy, op.inputs[0].dtype))
        model = keras.Sequential([Norm(dtype="mixed_float16")])
        model.compile(keras.optimizers.SGD(0.5), "mse", jit_compile=True)
        model.fit(X, _ops.rms_norm(X, GAIN), epochs=25, verbose=0)
        assert model.jit_compile
        np.testing.assert_allclose(model.weights[0], GAIN, atol=0.1)

    def test_loops_run_on_several_threads_and_end_when_the_pool_is_busy(self):
        nested = compiled(lambda x: _ops.nested(x, n=12, cost=1e9))
        with concurrent.futures.ThreadPoolExecutor(8) as callers:
            assert set(callers.map(lambda _: nested(tf.constant(0)).numpy().min(), range(50))) == {
                1
            }
        offered, seen = compiled(_ops.count_threads)(tf.constant(0))
        assert offered == seen > 1
        assert offered == 3 or VERSION == (2, 18)  # whose XLA does not tell the number

    @pytest.mark.parametrize(
        ("how", "error", "words"),
        [
            ("require", errors.InvalidArgumentError, "Refuse: it is 7"),
            ("error", errors.NotFoundError, r"Refuse: caf\?"),
            ("temp", errors.ResourceExhaustedError, "Refuse: OOM"),
            ("worker", errors.InternalError, "Refuse: in a loop"),
        ],
    )
    def test_a_failure_becomes_the_same_error(self, how, error, words):
        function = compiled(lambda x: _ops.refuse(x, how=how))
        with pytest.raises(error, match=words):
            function(tf.constant(7))
        function(tf.constant(0))

    def test_a_wrong_shape_shows_when_it_compiles(self):
        function = compiled(_ops.outer3, input_signature=[tf.TensorSpec(None)] * 2)
        with pytest.raises(errors.InvalidArgumentError, match=r"b has the shape \[3\]"):
            function(X, GAIN)

    @pytest.mark.parametrize("use", [tf.range, tf.sequence_mask, lambda count: tf.zeros([count])])
    def test_a_size_that_comes_from_one_of_several_outputs_is_an_error(self, use):
        function = compiled(lambda xs, i: use(_ops.pick(xs, i).count))
        with pytest.raises(errors.InvalidArgumentError, match="must be a compile-time constant"):
            function([tf.ones([2], tf.float64)] * 2, tf.constant(0))

    @pytest.mark.parametrize("outside", [False, True], ids=["traced in XLA", "traced outside"])
    @pytest.mark.parametrize("output", ["count", "scaled"])
    def test_so_is_one_from_a_float_or_from_a_function_traced_outside(self, outside, output):
        def size(xs, i):
            return tf.cast(tf.reshape(getattr(_ops.pick(xs, i), output), []), tf.int32)

        inputs = [tf.ones([1], tf.float64)] * 2, tf.constant(0)
        size = tf.function(size).get_concrete_function(*inputs) if outside else size
        with pytest.raises(errors.InvalidArgumentError, match="must be a compile-time constant"):
            compiled(lambda xs, i: tf.range(size(xs, i)))(*inputs)

    @pytest.mark.parametrize("index", [0, 1])
    @pytest.mark.parametrize("use", [tf.range, tf.sequence_mask, lambda count: tf.zeros([count])])
    def test_and_one_from_a_list(self, use, index):
        function = compiled(lambda count: use(_ops.sums(count, count + 1, N=2)[index]))
        with pytest.raises(errors.InvalidArgumentError, match="must be a compile-time constant"):
            function(tf.constant(1))

    def test_saved_values_and_a_vectorized_map(self):
        function = with_gradients(_ops.swish)
        assert_same(compiled(function)(X), function(X))
        centered = compiled(lambda x: tf.vectorized_map(_ops.center, x))(X)
        assert_same(centered, X - tf.reduce_mean(X, 1, keepdims=True))

    def test_padding_of_xlas_own_never_reaches_a_kernel(self):
        with pytest.raises(errors.UnimplementedError, match=r"SumOfSquares.* dynamic dimension"):
            compiled(lambda x: _ops.sum_of_squares(tf.boolean_mask(x, x > 1)))(GAIN)
