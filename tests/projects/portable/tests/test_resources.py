"""Threads, memory, state and failures."""

import concurrent.futures

import numpy as np
import pytest
import tensorflow as tf
from portable import _ops

errors = tf.errors


def test_a_loop_runs_on_all_its_threads():
    offered, seen = _ops.count_threads(0)
    assert offered == seen > 1


def test_there_are_as_many_threads_as_tensorflow_is_given():
    assert _ops.count_threads(0).offered == tf.config.threading.get_intra_op_parallelism_threads()


@pytest.mark.parametrize("cost", [0, 1e4, 1e9, float("inf"), float("nan"), -1])
@pytest.mark.parametrize("n", [0, 1, 2, 25])
def test_nested_loops_reach_each_element_once(n, cost):
    np.testing.assert_array_equal(_ops.nested(0, n=n, cost=cost), np.ones([n, n, n]))


def test_loops_end_when_the_pool_is_busy():
    with concurrent.futures.ThreadPoolExecutor(16) as callers:
        results = callers.map(lambda _: _ops.nested(0, n=12, cost=1e9).numpy().min(), range(200))
        assert set(results) == {1}


@pytest.mark.parametrize("size", [0, 1, 1001])
def test_temporaries(size):
    assert _ops.sum_of_squares(tf.fill([size], 2.0)) == 4 * size


def test_an_output_reuses_only_a_buffer_that_nothing_else_needs():
    x = tf.constant([1.0, 2.0])
    y, reused = _ops.negate(x)
    assert (x.numpy().tolist(), y.numpy().tolist(), bool(reused)) == ([1, 2], [-1, -2], False)
    y, reused = tf.function(lambda x: _ops.negate(x * x))(x)
    assert (y.numpy().tolist(), bool(reused)) == ([-1, -4], True)


def test_state_lives_with_the_kernel_and_has_one_user_at_a_time():
    ticket = tf.function(lambda: _ops.ticket(first=9)).get_concrete_function()
    assert ticket() == 9  # TensorFlow may make a kernel for each of several first calls.
    with concurrent.futures.ThreadPoolExecutor(8) as callers:
        numbers = callers.map(lambda _: int(ticket()), range(300))
    assert sorted(numbers) == list(range(10, 310))
    assert _ops.ticket(first=-5) == -5


def look_up(size, name):
    text, (made, alive) = _ops.look_up(tf.zeros([size]), name)
    assert text == f"{name}{size}"
    return int(made), int(alive)


def test_there_is_one_state_for_each_value_of_the_arguments():
    calls = [(1, "en"), (2, "en"), (1, "de"), (1, "en"), (2, "en")]
    made = [look_up(*call)[0] for call in calls]
    assert [count - made[0] for count in made] == [0, 1, 2, 2, 2]


def test_only_the_states_that_were_used_last_are_kept():
    for size in range(100):
        look_up(0, "often")
        made, alive = look_up(size, "once")
    assert look_up(0, "often") == (made, alive) == (made, 64)
    with concurrent.futures.ThreadPoolExecutor(8) as callers:
        list(callers.map(lambda size: look_up(size % 90, "a name that is on the heap"), range(600)))


def test_a_stateful_op_never_loses_a_state():
    assert [int(_ops.count_calls(key)) for key in range(64)] == [1] * 64
    with pytest.raises(errors.ResourceExhaustedError, match="Keep the values in a map"):
        _ops.count_calls(64)
    assert _ops.count_calls(0) == 2


def test_each_load_of_a_saved_model_has_its_own_state(tmp_path):
    module = tf.Module()
    module.next = tf.function(lambda: _ops.ticket(first=5), input_signature=[])
    tf.saved_model.save(module, str(tmp_path))
    first, second = (tf.saved_model.load(str(tmp_path)) for _ in range(2))
    assert [int(model.next()) for model in (first, first, second)] == [5, 6, 5]


def test_state_cannot_be_both_const_and_not():
    with pytest.raises(errors.InternalError, match="Use State<T> for both"):
        _ops.ticket(first=-1)


@pytest.mark.parametrize(
    ("how", "sizes", "error", "words"),
    [
        ("require", [2, 1], errors.InvalidArgumentError, r"got 1, 2\.5, true and \[2, 1\]"),
        ("nul", [], errors.InvalidArgumentError, r"a\\0b and more"),
        ("error", [], errors.NotFoundError, "no error"),
        ("code zero", [], errors.UnknownError, "not a success"),
        ("runtime_error", [], errors.InternalError, "the text"),
        ("invalid_argument", [], errors.InvalidArgumentError, "the text"),
        ("out_of_range", [], errors.InternalError, "vector"),
        ("bad_alloc", [], errors.ResourceExhaustedError, "out of memory"),
        ("int", [], errors.UnknownError, "not a std::exception"),
        ("bytes", [], errors.InternalError, r"caf\? é \?\?\? \?\?"),
        ("axis", [], errors.InvalidArgumentError, "no axis 1 in a shape of rank 1"),
        ("attr", [], errors.InternalError, "no attr how of the requested type"),
        ("unknown", [], errors.InternalError, "unknown size"),
        ("worker", [], errors.InvalidArgumentError, "in a loop"),
        ("nothing", [], errors.InternalError, "without allocating y"),
        ("twice", [2, 1], errors.InternalError, "allocated y twice"),
        ("allocate", [2, 2], errors.InternalError, r"y has the shape \[2,2\]"),
        ("allocate", [-1, 1], errors.InvalidArgumentError, "cannot be negative"),
        ("allocate", [2**62, 1], errors.ResourceExhaustedError, "too many elements"),
        ("allocate", [2**50, 1], errors.ResourceExhaustedError, "OOM"),
        ("temp", [2**40, 2**40], errors.InvalidArgumentError, "too many elements"),
        ("temp", [0, 2**40, 2**40], errors.InternalError, "does not fit"),
        ("temp", [2**40, 2**40, 0], errors.InvalidArgumentError, "too many elements"),
        ("temp", [2**50], errors.ResourceExhaustedError, "OOM"),
        ("temp", [1] * 33, errors.UnimplementedError, "at most 32"),
    ],
)
def test_a_failure_becomes_an_error_and_the_op_goes_on_working(how, sizes, error, words):
    with pytest.raises(error, match=words):
        _ops.fail(tf.constant(sizes, tf.int64), how=how)
    assert _ops.fail([2, 1], how="allocate").shape == [2, 1]
