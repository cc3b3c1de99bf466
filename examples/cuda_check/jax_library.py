"""Call a library's portable ops through JAX, by the code that TensorFlow's XLA calls too."""

from __future__ import annotations

import ctypes
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

jax.config.update("jax_enable_x64", True)


class Library:
    def __init__(self, path: Path, on_gpu: bool) -> None:
        self.passed = self.failed = 0
        self.on_gpu = on_gpu
        self._device = jax.devices("gpu" if on_gpu else "cpu")[0]
        self._target = path.stem
        get_handler = ctypes.CDLL(str(path)).tfop_xla_handler
        get_handler.restype = ctypes.CFUNCTYPE(None)
        handler = jax.ffi.pycapsule(get_handler(on_gpu))
        jax.ffi.register_ffi_target(self._target, handler, platform="CUDA" if on_gpu else "cpu")
        print(f"on {self._device.device_kind}, with JAX {jax.__version__}")

    def expect(
        self, name: str, op: str, inputs: Any, expected: Any, tolerance: float, **attrs: Any
    ) -> None:
        """It passes if a second call repeats the first, and that is close to `expected`."""
        call = self._prepare(op, inputs, expected, attrs)
        is_right = all(
            np.array_equal(first, second)
            and bool((abs(first - exact) <= tolerance * np.abs(exact).max(initial=0)).all())
            for first, second, exact in zip(map(np.array, call()), call(), expected, strict=True)
        )
        self._count(is_right, f"{op}, {name}")

    def expect_error(self, words: str, op: str, inputs: Any, outputs: Any, **attrs: Any) -> None:
        message = ""
        try:
            self._prepare(op, inputs, outputs, attrs)()
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            message = str(error)
        self._count(words in message, f"{op}, refusing: {words}")

    def time(self, name: str, op: str, inputs: Any, outputs: Any, **attrs: Any) -> None:
        call, seconds = self._prepare(op, inputs, outputs, attrs), []
        for _ in range(21 if self.on_gpu else 2):
            start = time.perf_counter()
            call()
            seconds.append(time.perf_counter() - start)
        print(f"time {op}, {name}: {1e3 * statistics.median(seconds[1:]):.3f} ms", flush=True)

    def _prepare(self, op: str, inputs: Any, outputs: Any, attrs: Any) -> Callable[[], Any]:
        """`outputs` give only the shapes and dtypes."""
        specs = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in outputs]
        call = jax.ffi.ffi_call(self._target, specs)
        function = jax.jit(lambda *xs: call(*xs, op=op, attrs=json.dumps(attrs)))
        arrays = jax.device_put(list(inputs), self._device)
        return lambda: jax.block_until_ready(function(*arrays))

    def _count(self, is_right: bool, name: str) -> None:
        self.passed += is_right
        self.failed += not is_right
        print("ok  " if is_right else "FAIL", name, flush=True)
