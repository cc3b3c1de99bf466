"""The time of a small call in each runtime, beside that runtime's own op and apache-tvm-ffi."""

from __future__ import annotations

import importlib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tensorflow as tf
import torch
import tvm_ffi.cpp
from ai_edge_litert.interpreter import Interpreter, load_delegate

from .sources import OPS
from .timing import median_seconds, print_table

CALLS = 200
TABLE = """\
[project]
name = "small"
version = "1.0"
[[tool.tf-build-ext.extensions]]
name = "small"
sources = ["small.cc"]
"""
TVM = """
void times(tvm::ffi::TensorView a, tvm::ffi::TensorView b, tvm::ffi::TensorView y) {
  const auto data = [](tvm::ffi::TensorView x) { return static_cast<float*>(x.data_ptr()); };
  for (int64_t i = 0; i < y.size(0); ++i) data(y)[i] = data(a)[i] * data(b)[i];
}"""
Binary = Callable[[Any, Any], Any]


def compare(case: str, runs: Mapping[str, Callable[[], object]]) -> list[list[str]]:
    """Each run makes CALLS calls, and the first is ours."""
    (_, ours), *others = median_seconds(runs, rounds=201).items()
    return [
        [case, name, *(f"{x / CALLS * 1e6:.2f}" for x in (ours, theirs)), f"{ours / theirs:.2f}"]
        for name, theirs in others
    ]


def chain(function: Binary, x: Any) -> Any:
    """Each call needs the last, so that a compiler can drop none."""
    y = x
    for _ in range(CALLS):
        y = function(y, x)
    return y


def eagerly(case: str, x: Any, functions: Mapping[str, Binary]) -> list[list[str]]:
    return compare(case, {name: lambda f=f: chain(f, x) for name, f in functions.items()})


def in_torch(times: Binary, folder: Path) -> list[list[str]]:
    schema = "(Tensor a, Tensor b) -> Tensor"
    custom = torch.library.custom_op(
        "bench::mul", lambda a, b: torch.mul(a, b), mutates_args=(), schema=schema
    )
    custom.register_autograd(
        lambda ctx, dy: (dy * ctx.saved_tensors[1], dy * ctx.saved_tensors[0]),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )
    peer = tvm_ffi.cpp.load_inline(
        "times", cpp_sources=TVM, functions="times", build_directory=str(folder / "tvm")
    )

    def with_tvm(a: Any, b: Any) -> Any:
        peer.times(a, b, y := torch.empty_like(a))
        return y

    both = {"ours": times, "`custom_op` around `torch.mul`": custom, "`torch.mul`": torch.mul}
    rows = eagerly(
        "PyTorch", torch.ones(4), {**both, "apache-tvm-ffi, with no dispatcher": with_tvm}
    )
    return rows + eagerly("PyTorch, `requires_grad`", torch.ones(4, requires_grad=True), both)


def in_jax(times: Binary) -> list[list[str]]:
    x, functions = jax.numpy.ones(4), {"ours": times, "`jnp.multiply`": jax.numpy.multiply}

    def jitted(function: Binary) -> Callable[[], object]:
        compiled = jax.jit(lambda x: jax.lax.fori_loop(0, CALLS, lambda _, y: function(y, x), x))
        return lambda: compiled(x).block_until_ready()

    rows = eagerly("JAX", x, functions)
    return rows + compare(
        "JAX, in a jitted loop", {name: jitted(f) for name, f in functions.items()}
    )


def in_litert(times: Binary, library: str) -> list[list[str]]:
    def converted(function: Binary) -> Any:
        traced = tf.function(lambda x: chain(function, x), autograph=False)
        graph = traced.get_concrete_function(tf.TensorSpec([4]))
        converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], traced)
        converter.allow_custom_ops = True
        delegates = [load_delegate(library)]
        interpreter = Interpreter(
            model_content=converter.convert(), experimental_delegates=delegates
        )
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, np.ones(4, "float32"))
        return interpreter.invoke

    return compare("LiteRT", {"ours": converted(times), "`MUL`": converted(tf.multiply)})


def main(folder: Path) -> None:
    (folder / "pyproject.toml").write_text(TABLE)
    (folder / "small.cc").write_bytes((OPS / "small.cc").read_bytes())
    subprocess.run([sys.executable, "-m", "tf_build_ext", "build"], cwd=folder, check=True)
    sys.path.insert(0, str(folder))
    small = importlib.import_module("small")
    others = {
        "the function that TensorFlow generates": small.times.__wrapped__,
        "`tf.multiply`": tf.multiply,
    }
    # A third case would leave the caches cold for only one of the two.
    pairs = ({"ours": small.times, name: other} for name, other in others.items())
    rows = [row for pair in pairs for row in eagerly("TensorFlow", tf.ones(4), pair)]
    rows += (
        in_jax(small.times)
        + in_torch(small.times, folder)
        + in_litert(small.times, small.library_path)
    )
    print_table(["runtime", "compared with", "ours, µs", "that, µs", "ratio"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
