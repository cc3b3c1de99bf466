"""Run an op through the C interface, on guarded memory. This needs no TensorFlow."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import math
import os
import sys
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from .._shared import _c_interface as c
from .._shared._cuda_libraries import load_cuda_libraries
from .._shared._manifest import release
from .memory import Gpu, Guarded, filling_heap
from .model import Array, Case, error_of, numpy_dtype

FORWARD, BACKWARD, IN_PAIRS = range(3)


class Loops(NamedTuple):
    """How each parallel loop runs. `threads` is what the kernel is told."""

    ranges: int = 1
    order: int = FORWARD
    threads: int = 2


class Poison(NamedTuple):
    """A byte for some kinds of memory. The others hold zeros."""

    byte: int = 0
    kinds: Collection[str] = ("outputs", "temporaries", "heap", "beside inputs", "beside others")

    def of(self, kind: str) -> int:
        return self.byte if kind in self.kinds else 0


_ONE_RANGE, _ZEROS = Loops(), Poison()


class PlainRunner:
    def __init__(self, path: str, cuda: Any, max_bytes: float) -> None:
        """`cuda` is that of the library's entry in the manifest."""
        if cuda:
            load_cuda_libraries(cuda["libraries"], cuda["library_dirs"], release(cuda["version"]))
        self._run, self._max_bytes = ctypes.CDLL(path).tfop_run, max_bytes

    @functools.cached_property
    def _gpu(self) -> Gpu:
        return Gpu()

    def run(
        self, case: Case, poison: Poison = _ZEROS, loops: Loops = _ONE_RANGE, reuse: bool = False
    ) -> list[Array]:
        gpu = self._gpu if case.device == "GPU" else None
        memory = _Memory(case, poison, gpu, case.kernel["reuses"] if reuse else {}, self._max_bytes)
        device = c.CUDA if gpu else c.CPU
        inputs = [
            c.tensor(x.array.dtype.name, x.array.shape, x.address, device) for x in memory.inputs
        ]
        error = ctypes.create_string_buffer(4096)
        call = c.Call(
            op=case.op["name"].encode(),
            attrs=json.dumps(case.attrs).encode(),
            inputs=(c.Tensor * len(inputs))(*inputs),
            input_count=len(inputs),
            allocate=c.Allocate(memory.allocate),
            on_gpu=bool(gpu),
            stream=gpu and gpu.stream,
            threads=loops.threads,
            error=error,
            error_size=len(error),
            loops=(ctypes.c_int32 * 2)(loops.ranges, loops.order),
        )
        with filling_heap(poison.of("heap")), _on_separate_processors(loops):
            code = self._run(ctypes.byref(call))
        memory.verify()
        if code:
            raise error_of(code, error.value.decode().removeprefix(f"{case.op['name']}: "))
        return [memory.outputs[index] for index in sorted(memory.outputs)] + memory.variables


@contextlib.contextmanager
def _on_separate_processors(loops: Loops) -> Iterator[None]:
    """On a busy machine, Linux would wake the second thread on the processor of the first."""
    allowed = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
    if loops.order != IN_PAIRS or len(allowed) < 2:
        yield
        return
    for thread in map(int, os.listdir("/proc/self/task")):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, allowed[:1] if thread == os.getpid() else allowed[1:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


class _Memory:
    """The tensors of one call."""

    def __init__(
        self, case: Case, poison: Poison, gpu: Gpu | None, reuses: Any, max_bytes: float
    ) -> None:
        self._case, self._poison, self._gpu, self._reuses = case, poison, gpu, reuses
        self._bytes_left, self._names = max_bytes, case.names("outputs")
        self.inputs: list[Guarded] = []
        for name, given in zip(case.names("inputs"), case.inputs, strict=True):
            tensor = Guarded(name, given.shape, given.dtype, 0, poison.of("beside inputs"))
            tensor.array[...] = given
            self.inputs.append(tensor.upload(gpu))
        updated = [argument["name"] for argument in case.op["inputs"] if argument["variable"]]
        self.variables = [tensor.array for tensor in self.inputs if tensor.name in updated]
        self._unchanged = {x.name: x for x in self.inputs if x.name not in updated}
        self._all = list(self.inputs)
        self.outputs: dict[int, Array] = {}

    def allocate(self, _: object, index: int, pointer: Any) -> int | None:
        wanted = pointer.contents
        shape = wanted.shape[: wanted.ndim]
        dtype = numpy_dtype(c.DTYPE_NAMES[wanted.code, wanted.bits])
        name, kind = (
            ("a temporary", "temporaries") if index < 0 else (self._names[index], "outputs")
        )
        tensor = self._unchanged.get(self._reuses.get(name))
        if tensor and tensor.array.dtype == dtype and tensor.array.size == math.prod(shape):
            del self._unchanged[tensor.name]
        else:
            self._bytes_left -= math.prod(shape) * dtype.itemsize
            if self._bytes_left < 0:
                return None
            tensor = Guarded(name, shape, dtype, *map(self._poison.of, (kind, "beside others")))
            self._all.append(tensor.upload(self._gpu if wanted.device_type == c.CUDA else None))
        if index >= 0:
            self.outputs[index] = tensor.array.reshape(shape)
        return tensor.address

    def verify(self) -> None:
        for tensor in self._all:  # Those on a GPU come first, and wait for its queued work.
            tensor.download()
        for tensor in self._all:
            tensor.verify()
        for tensor, given in zip(self.inputs, self._case.inputs, strict=True):
            if tensor.name in self._unchanged:
                tensor.verify_unchanged(given)
