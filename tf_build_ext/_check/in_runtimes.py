"""Run an op in JAX, PyTorch and LiteRT, on the CPU. Each is imported only when it is used."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np

from .model import Arrays, LeftOut, numpy_dtype

RUNTIMES = {"JAX": "jax", "PyTorch": "torch", "LiteRT": "ai_edge_litert"}
Function = Callable[..., list[Any]]


def is_installed(runtime: str) -> bool:
    return importlib.util.find_spec(RUNTIMES[runtime]) is not None


def in_jax(function: Function, inputs: Arrays) -> Arrays:
    jax = importlib.import_module("jax")
    with jax.enable_x64(True), jax.default_device("cpu"):
        return list(map(np.asarray, function(*map(jax.numpy.asarray, inputs))))


def in_torch(function: Function, inputs: Arrays) -> Arrays:
    """Tensors pass as bytes, because the two libraries do not share bfloat16."""
    torch = importlib.import_module("torch")

    def tensor(array: Any) -> Any:
        made = torch.empty(array.shape, dtype=getattr(torch, array.dtype.name))
        _bytes_of(made, torch)[:] = np.frombuffer(array.tobytes(), np.uint8)
        return made

    return [
        _bytes_of(x, torch).view(numpy_dtype(str(x.dtype).removeprefix("torch."))).reshape(x.shape)
        for x in function(*map(tensor, inputs))
    ]


def _bytes_of(tensor: Any, torch: Any) -> Any:
    return tensor.reshape(-1).view(torch.uint8).numpy() if tensor.numel() else np.empty(0, np.uint8)


def in_litert(function: Function, inputs: Arrays, library: str) -> Arrays:
    tf, litert = map(importlib.import_module, ("tensorflow", "ai_edge_litert.interpreter"))
    if not inputs or any(x.dtype.name == "bfloat16" for x in inputs):
        raise LeftOut("its interpreter takes no such inputs from Python")
    specs = [tf.TensorSpec(x.shape, x.dtype, f"x{index}") for index, x in enumerate(inputs)]
    traced = tf.function(
        lambda *xs: {f"y{i}": y for i, y in enumerate(function(*xs))}, autograph=False
    )
    graph = traced.get_concrete_function(*specs)
    if any(y.dtype == tf.bfloat16 for y in graph.outputs):
        raise LeftOut("its interpreter gives no bfloat16 to Python")
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], tf.Module())
    converter.allow_custom_ops = True
    try:
        model = converter.convert()
    except Exception:  # Its type is private, and no kernel has run yet.
        raise LeftOut("its converter refuses these dtypes or shapes") from None
    delegate = litert.load_delegate(library)
    interpreter = litert.Interpreter(model_content=model, experimental_delegates=[delegate])
    results = interpreter.get_signature_runner()(**{f"x{i}": x for i, x in enumerate(inputs)})
    return [results[f"y{index}"] for index in range(len(results))]
