"""The types of runtimes/c/api.h, for ctypes."""

from __future__ import annotations

import ctypes as c

CPU, CUDA = 1, 2
# DLPack's code and bits of each dtype, by its name in NumPy and PyTorch.
DTYPES = {
    **{f"int{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    **{f"complex{bits}": (5, bits) for bits in (64, 128)},
    "bfloat16": (4, 16),
    "bool": (6, 8),
}
DTYPE_NAMES = {numbers: name for name, numbers in DTYPES.items()}


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


Allocate = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_int32, c.POINTER(Tensor))


class Call(c.Structure):
    _fields_ = (
        ("op", c.c_char_p),
        ("attrs", c.c_char_p),
        ("inputs", c.POINTER(Tensor)),
        ("input_count", c.c_int32),
        ("allocate", Allocate),
        ("context", c.c_void_p),
        ("on_gpu", c.c_int32),
        ("stream", c.c_void_p),
        ("threads", c.c_int32),
        ("error", c.POINTER(c.c_char)),
        ("error_size", c.c_size_t),
        ("loops", c.POINTER(c.c_int32)),
        ("outputs", c.POINTER(Tensor)),
    )


def tensor(
    dtype: str, shape: tuple[int, ...] | None, data: int | None = None, device: int = CPU
) -> Tensor:
    """For tfop_infer, a size may be -1 and the shape None."""
    rank, sizes = (-1, None) if shape is None else (len(shape), (c.c_int64 * len(shape))(*shape))
    return Tensor(data, device, 0, rank, *DTYPES[dtype], 1, sizes)
