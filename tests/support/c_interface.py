"""Calling a library's ops through runtimes/c/api.h, with NumPy's arrays."""

import ctypes as c
import json

import numpy as np

from tf_build_ext._shared._c_interface import DTYPE_NAMES, Allocate, Call, Tensor, tensor


class OpError(Exception):
    pass


class Library:
    def __init__(self, path):
        self.exports = c.CDLL(str(path))
        self.exports.tfop_describe.restype = c.c_char_p
        self.description = json.loads(self.exports.tfop_describe())

    def run(self, op, *arrays, **attrs):
        """The inputs are NumPy's own DLTensors."""
        capsules, outputs = [array.__dlpack__() for array in arrays], {}
        address_of = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(
            ("PyCapsule_GetPointer", c.pythonapi)
        )

        def allocate(index, tensor):
            dtype = DTYPE_NAMES[tensor.code, tensor.bits]
            outputs[index] = np.empty(tensor.shape[: tensor.ndim], dtype)
            return outputs[index].ctypes.data

        inputs = [Tensor.from_address(address_of(capsule, b"dltensor")) for capsule in capsules]
        self.call("tfop_run", op, inputs, attrs, allocate)
        return [outputs[index] for index in sorted(outputs)]

    def infer(self, op, *shapes, **attrs):
        """The inputs are of float32. An unknown size is -1, and an unknown shape None."""
        found = []
        inputs = [floats(shape) for shape in shapes]
        self.call("tfop_infer", op, inputs, attrs, lambda _, x: found.append(shape_of(x)))
        return found

    def call(self, function, op, inputs, attrs, allocate, **more):
        error = c.create_string_buffer(500)
        call = Call(
            op.encode(),
            json.dumps(attrs).encode(),
            (Tensor * len(inputs))(*inputs),
            len(inputs),
            Allocate(lambda _, index, tensor: allocate(index, tensor.contents)),
            error=error,
            error_size=len(error),
            **more,
        )
        if code := getattr(self.exports, function)(c.byref(call)):
            raise OpError(f"{code}: {error.value.decode()}")


def floats(shape, data=None, device_type=1):
    return tensor("float32", shape, data, device_type)


def shape_of(tensor):
    return None if tensor.ndim < 0 else tensor.shape[: tensor.ndim]
