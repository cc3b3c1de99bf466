"""Memory for a kernel under test: filled with a chosen byte, and with a guard zone on each side."""

from __future__ import annotations

import contextlib
import ctypes
import math
import platform
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .model import Array, Finding, LeftOut, element

_ALIGNMENT = 64
_M_PERTURB = -6
_NON_BLOCKING = 1
_mallopt = ctypes.CDLL(None).mallopt if platform.libc_ver()[0] == "glibc" else None
CAN_FILL_HEAP = _mallopt is not None


@contextlib.contextmanager
def filling_heap(byte: int) -> Iterator[None]:
    """Have glibc fill all that `malloc` and `new` return."""
    if _mallopt:
        _mallopt(_M_PERTURB, 0x100 | byte ^ 0xFF)
    try:
        yield
    finally:
        if _mallopt:
            _mallopt(_M_PERTURB, 0)


class Gpu:
    """The first GPU, through CUDA's driver."""

    def __init__(self) -> None:
        self._driver, self.stream = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        context = ctypes.c_void_p()
        status = (
            self._driver.cuInit(0)
            or self._driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
            or self._driver.cuCtxSetCurrent(context)
            or self._driver.cuStreamCreate(ctypes.byref(self.stream), _NON_BLOCKING)
        )
        if status:
            raise LeftOut(
                f"a second process cannot use the GPU (CUDA error {status}). If TensorFlow has "
                "taken all its memory, set TF_FORCE_GPU_ALLOW_GROWTH=true"
            )

    def upload(self, data: Array) -> int:
        address = ctypes.c_void_p()
        if self._driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(data.size)):
            raise MemoryError
        self._copy(self._driver.cuMemcpyHtoDAsync_v2, address.value, data.ctypes.data, data.size)
        return address.value or 0

    def download_and_free(self, address: int, data: Array) -> None:
        self._copy(self._driver.cuMemcpyDtoHAsync_v2, data.ctypes.data, address, data.size)
        self._driver.cuMemFree_v2(ctypes.c_void_p(address))

    def _copy(self, function: Any, *arguments: int | None) -> None:
        status = function(*map(ctypes.c_void_p, arguments), self.stream)
        if status := status or self._driver.cuStreamSynchronize(self.stream):
            name = ctypes.c_char_p(b"")
            self._driver.cuGetErrorName(status, ctypes.byref(name))
            # After a kernel's fault, the process cannot use the GPU any more.
            sys.exit(f"The GPU reported {(name.value or b'').decode()} ({status}).")


class Guarded:
    """A tensor between two guard zones. Call `upload` before the kernel, and `verify` after it."""

    def __init__(
        self, name: str, shape: Sequence[int], dtype: np.dtype[Any], fill: int, guard: int
    ) -> None:
        size = math.prod(shape) * dtype.itemsize
        # A loop that is one row off stays within it.
        self._margin = (4096 + min(size, 1 << 20)) // _ALIGNMENT * _ALIGNMENT
        spare = np.full(size + 2 * self._margin + _ALIGNMENT, guard, np.uint8)
        self._bytes = spare[-spare.ctypes.data % _ALIGNMENT :][: size + 2 * self._margin]
        inner = self._bytes[self._margin : -self._margin]
        inner.fill(fill)
        self.name, self.array, self._guard = name, inner.view(dtype).reshape(shape), guard

    def upload(self, gpu: Gpu | None) -> Guarded:
        self._gpu = gpu
        self._start = gpu.upload(self._bytes) if gpu else self._bytes.ctypes.data
        # As in TensorFlow, an empty tensor has no memory.
        self.address = self._start + self._margin if self.array.size else None
        return self

    def download(self) -> None:
        if self._gpu:
            self._gpu.download_and_free(self._start, self._bytes)

    def verify(self) -> None:
        for start in (self._bytes.size - self._margin, 0):
            changed = self._bytes[start : start + self._margin] != self._guard
            if changed.any():
                index = (start + int(changed.argmax()) - self._margin) // self.array.itemsize
                raise Finding(
                    "writes only inside its outputs and temporaries",
                    f"It wrote at the flat index {index} of {self.name}, which has the shape "
                    f"{list(self.array.shape)}.",
                )

    def verify_unchanged(self, given: Array) -> None:
        if self.array.tobytes() != given.tobytes():
            changed = bytes_of(self.array) != bytes_of(given)
            where = element(self.name, given.shape, int(changed.any(1).argmax()))
            raise Finding("does not change its inputs", f"It changed {where}.")


def bytes_of(array: Array) -> Array:
    """Return a row of bytes for each element."""
    return np.frombuffer(array.tobytes(), np.uint8).reshape(array.size, array.itemsize)
