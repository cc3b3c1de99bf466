"""Calling a library's ops through runtimes/c/api.h, with NumPy's arrays."""

import ctypes as c
import json

import numpy as np


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


ALLOCATE = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_int32, c.POINTER(Tensor))
KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}


class Call(c.Structure):
    _fields_ = (
        ("op", c.c_char_p),
        ("attrs", c.c_char_p),
        ("inputs", c.POINTER(Tensor)),
        ("input_count", c.c_int32),
        ("allocate", ALLOCATE),
        ("context", c.c_void_p),
        ("on_gpu", c.c_int32),
        ("stream", c.c_void_p),
        ("threads", c.c_int32),
        ("error", c.c_char_p),
        ("error_size", c.c_size_t),
        ("loops", c.c_void_p),
    )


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
            dtype = f"{KINDS[tensor.code]}{tensor.bits // 8}"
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
            ALLOCATE(lambda _, index, tensor: allocate(index, tensor.contents)),
            error=c.cast(error, c.c_char_p),
            error_size=len(error),
            **more,
        )
        if code := getattr(self.exports, function)(c.byref(call)):
            raise OpError(f"{code}: {error.value.decode()}")


def floats(shape, data=None, device_type=1):
    rank, sizes = (-1, None) if shape is None else (len(shape), (c.c_int64 * len(shape))(*shape))
    return Tensor(data, (device_type, 0), rank, 2, 32, 1, sizes)


def shape_of(tensor):
    return None if tensor.ndim < 0 else tensor.shape[: tensor.ndim]
