"""tf_build_ext.testing.check_op"""

import pytest

pytestmark = pytest.mark.compiler

START = """
        import numpy as np, pytest, tensorflow as tf
        from tf_build_ext.testing import check_op
"""


def test_given_arguments_and_a_reference(checked):
    code = """
        import right
        check_op(right.wants_password, tf.constant(123456789, tf.int64), reference=lambda _: 1)
        check_op(right.has_kinks, [0, 1.5, -1.5, 0.3], reference=lambda x: abs(x).clip(0, 1.5))
        with pytest.raises(AssertionError, match=r"reference\\n  result.1. is 3, and not 3.01"):
            check_op(right.gathers, [1.0, 2, 3], [0, 2], reference=lambda x, indices: [1, 3.01])
        with pytest.raises(AssertionError, match="refuses these arguments: There is no element 5"):
            check_op(right.gathers, [1.0], indices=[5])
        with pytest.raises(AssertionError, match="refused while tracing: x has the shape"):
            check_op(right.gathers, [[1.0]], [0])
        with pytest.raises(TypeError, match="found no custom op"):
            check_op(tf.square, [1.0])
        inner = tf.function(right.doubles_in_place)
        check_op(lambda x: inner(right.has_jumps(x)), [0.5])
    """
    log = checked.python(START + code)
    assert "DoublesInPlace: NOT CHECKED inside a tf.function" in log
    assert "WantsPassword: passed 1 case on the CPU" in log
    assert "HasKinksGrad: passed" in log


def test_a_function_that_calls_ops_and_a_gradient_that_is_wrong_on_purpose(checked):
    code = """
        import right, wrong
        with pytest.raises(AssertionError, match="NeedsOrder: FAILED"):
            both = lambda x: wrong.needs_order(right.doubles_in_place(x + 1))
            check_op(both, tf.Variable([1.0, 2.0]))
        x = np.float32([0.3, 1.8])
        with pytest.raises(AssertionError, match="has the right gradient"):
            check_op(wrong.rounds_straight, x, reference=np.round)
        straight_through = lambda x: x + tf.stop_gradient(tf.round(x) - x)
        check_op(wrong.rounds_straight, x, reference=straight_through)
    """
    assert "left out: gradient, because it is the reference's" in checked.python(START + code)


def test_the_crash_of_a_classic_op_does_not_end_the_test(checked):
    code = """
        from classic._ops import crashes
        with pytest.raises(AssertionError, match="does not crash\\n.*SIGSEGV"):
            check_op(crashes, np.float32([]))
    """
    checked.python(START + code)
