import ctypes

import numpy as np
import pytest
from on_gpu import _ops

from support.c_interface import Library, floats

CUDA = ctypes.CDLL("libcudart.so.12")


def allocate(*_):
    pointer = ctypes.c_void_p()
    assert CUDA.cudaMalloc(ctypes.byref(pointer), ctypes.c_size_t(64)) == 0
    return pointer.value


def copy(to, source):
    assert CUDA.cudaMemcpy(*map(ctypes.c_void_p, (to, source, 12)), 4) == 0


@pytest.mark.parametrize(
    ("op", "attrs", "expected"),
    [
        ("AddInSteps", {"steps": 3}, [4, 5, 6]),
        ("AddOnCpu", {}, [2, 3, 4]),
        ("Upload", {}, [1, 2, 3]),
    ],
)
def test_a_call_with_all_tensors_on_the_gpu(op, attrs, expected):
    assert CUDA.cudaSetDevice(1) == 0
    values, x, y = np.float32([1, 2, 3]), allocate(), allocate()
    copy(x, values.ctypes.data)
    inputs = [floats([3], x, device_type=2)]
    Library(_ops.library_path).call(
        "tfop_run", op, inputs, attrs, lambda index, _: allocate() if index < 0 else y, on_gpu=1
    )
    copy(values.ctypes.data, y)
    assert values.tolist() == expected
