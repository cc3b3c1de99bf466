import numpy as np
from zero_out import zero_out

from tf_build_ext.testing import check_op


def test_the_checks_of_the_plugin():
    values = np.array([[1.0, 2.0], [3.0, 4.0]])
    check_op(zero_out, values, reference=lambda values: values * [[1, 0], [0, 0]])
