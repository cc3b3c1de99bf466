"""Run an op on PyTorch's tensors, through the C interface, with PyTorch's memory and stream."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import torch

from .._shared import _c_interface as c
from ._attrs import dtype_name
from ._node import Node, Spec, c_tensors, error_of

# PyTorch's default stream is null. This other name for it lets a kernel tell that it has one.
_LEGACY_STREAM = 1


class Kernel:
    """One thread's calls with equal shapes, dtypes and devices. ctypes is slow to make structs."""

    def __init__(self, node: Node, inputs: Sequence[Any]) -> None:
        self.node, self._device = node, inputs[0].device
        if len(devices := {str(x.device) for x in inputs}) > 1:
            shown = " and ".join(sorted(devices))
            raise ValueError(f"{node.op.name} got tensors on {shown}. Move them to one device.")
        device = c.CUDA if self._device.type == "cuda" else c.CPU
        specs = [Spec(dtype_name(x.dtype), x.shape) for x in inputs]
        self._call = call = node.c_call(specs, c.Allocate(self._allocate), device)
        self._structs = [call.inputs[index] for index in range(len(specs))]
        self._pointer, self._run = ctypes.byref(call), node.op.library.tfop_run
        self._outputs = []
        # Outputs whose shapes are known are allocated beforehand, which saves a callback.
        outputs = node.infer(specs)
        if all(spec.is_known for spec in outputs):
            call.outputs = structs = c_tensors(outputs, device)
            self._structs += structs
            self._outputs = [(spec.shape, getattr(torch, spec.dtype)) for spec in outputs]
        self._allocated: dict[int, Any] = {}  # Temporaries have negative keys.
        self._failure: BaseException | None = None

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        call, tensors = self._call, [x.contiguous() for x in inputs]
        for shape, dtype in self._outputs:
            tensors.append(torch.empty(*shape or [()], dtype=dtype, device=self._device))
        for struct, x in zip(self._structs, tensors):  # noqa: B905 (the keyword is slow)
            struct.data = x.data_ptr()
        call.threads = torch.get_num_threads()
        if call.on_gpu:
            with torch.cuda.device(self._device):
                call.stream = torch.cuda.current_stream().cuda_stream or _LEGACY_STREAM
                code = self._run(self._pointer)
        else:
            code = self._run(self._pointer)
        if self._allocated:
            # PyTorch reuses a temporary's memory only for later work on the same stream.
            allocated, self._allocated = self._allocated, {}
            tensors += [allocated[index] for index in sorted(allocated) if index >= 0]
        if code:
            failure, self._failure = self._failure, None
            raise failure or error_of(call, code)
        return tensors[len(inputs) :]

    def _allocate(self, call: Any, index: int, pointer: Any) -> int | None:
        wanted = pointer[0]
        dtype = getattr(torch, c.DTYPE_NAMES[wanted.code, wanted.bits])
        try:
            shape = wanted.shape[: wanted.ndim] if wanted.ndim else ()
            tensor = torch.empty(shape, dtype=dtype, device=self._device)
        except BaseException as error:  # ctypes would print it and go on.
            self._failure = error
            return None
        self._allocated[index if index >= 0 else -1 - len(self._allocated)] = tensor
        return tensor.data_ptr()  # type: ignore[no-any-return]
