import example_ops as ops
import numpy as np
import pytest


@pytest.mark.skipif("config.option.cpu", reason="only its CUDA kernel is in this build")
@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
@pytest.mark.parametrize("size", [1, 257, 1_100_000])  # The last exceeds the grid's thread count.
def test_zero_out(framework, dtype, size):
    x = np.arange(5, 5 + size, dtype=dtype)
    framework.expect(ops.zero_out, [x], [x * (x == 5)], 0)
