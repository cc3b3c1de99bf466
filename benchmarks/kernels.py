"""Kernels on ForEach, with default flags, against XLA and TensorFlow's own."""

from __future__ import annotations

import functools
import importlib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from .calls import keep_freed_memory, plain
from .sources import OPS, listing
from .timing import median_seconds, print_table

PYPROJECT = """\
[[tool.tf-build-ext.extensions]]
name = "kernels"
dual-sources = ["*.cc"]
stable-abi = true
"""
Case = Callable[[], object]


def build(folder: Path) -> Any:
    (folder / "pyproject.toml").write_text(PYPROJECT)
    (folder / "rms_norm.cc").write_text(listing("docs/reference/op-header.md", "rms_norm.cc"))
    for source in (OPS / "kernels.cc", OPS.parents[1] / "examples/selective_scan/csrc/scan.cc"):
        (folder / source.name).write_bytes(source.read_bytes())
    command = [sys.executable, "-m", "tf_build_ext", "build", "--cuda-arch=8.0"]
    subprocess.run(command, cwd=folder, check=True)
    sys.path.insert(0, str(folder))
    return importlib.import_module("kernels")


def traced(function: Callable[..., Any], *inputs: Any, xla: bool = False) -> Case:
    concrete = tf.function(function, autograph=False, jit_compile=xla).get_concrete_function(
        *inputs
    )
    return functools.partial(concrete, *inputs)


def row(name: str, ours: Case, others: dict[str, Case], rounds: int) -> list[str]:
    """Compare the results, and then the time with that of the fastest other case."""
    for other in others.values():
        for a, b in zip(*(tf.nest.flatten(case()) for case in (ours, other)), strict=True):
            np.testing.assert_allclose(a, b, atol=1e-4 * float(np.abs(b).max()))
    times = median_seconds({"ours": ours, **others}, rounds)
    own = times.pop("ours")
    best = min(times, key=times.__getitem__)
    return [name, best, f"{own * 1e3:.2f}", f"{times[best] * 1e3:.2f}", f"{times[best] / own:.2f}x"]


def normal(*shape: int, seed: int = 0) -> Any:
    return tf.random.stateless_normal(shape, [seed, 0])


def by_scan(x: Any, delta: Any, a: Any, b: Any, c: Any, bias: Any) -> Any:
    def advance(previous: Any, now: Any) -> Any:
        step, x, b, c = now
        h = tf.exp(step[..., None] * a) * previous[0] + (step * x)[..., None] * b[:, None]
        return h, tf.reduce_sum(h * c[:, None], -1)

    by_time = [tf.transpose(each, [1, 0, 2]) for each in (tf.nn.softplus(delta + bias), x, b, c)]
    start = tf.zeros([x.shape[0], *a.shape]), tf.zeros_like(x[:, 0])
    return tf.transpose(tf.scan(advance, by_time, start)[1], [1, 0, 2])


def by_whole_tensors(x: Any, delta: Any, a: Any, b: Any, c: Any, bias: Any) -> Any:
    """Only the recurrence itself is in the loop."""
    step = tf.transpose(tf.nn.softplus(delta + bias), [1, 0, 2])[..., None]
    x, b, c = (tf.transpose(each, [1, 0, 2]) for each in (x, b, c))
    terms = tf.exp(step * a), step * x[..., None] * b[:, :, None]
    h = tf.scan(lambda h, now: now[0] * h + now[1], terms, tf.zeros_like(terms[1][0]))
    return tf.transpose(tf.reduce_sum(h * c[:, :, None], -1), [1, 0, 2])


def with_gradients(function: Callable[..., Any], *inputs: Any) -> Any:
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        y = function(*inputs)
    return y, tape.gradient(y, inputs, inputs[0])


def scan_rows(ops: Any) -> Iterator[list[str]]:
    x, delta, b, c = (normal(8, 256, n, seed=i) for i, n in enumerate((128, 128, 16, 16)))
    inputs = x, delta, -tf.exp(normal(128, 16)), b, c, normal(128) - 3

    def cases(wrap: Callable[[Any], Any]) -> tuple[Case, dict[str, Case]]:
        forms = {"`tf.scan`": by_scan, "`tf.scan` of whole tensors": by_whole_tensors}
        others = {
            name + " under XLA" * xla: traced(wrap(form), *inputs, xla=xla)
            for name, form in forms.items()
            for xla in (False, True)
        }
        return traced(wrap(lambda *given: ops.selective_scan(*given)), *inputs), others

    yield row("the scan, forward", *cases(lambda function: function), 21)
    both = cases(lambda function: lambda *given: with_gradients(function, *given))
    yield row("the scan, forward and backward", *both, 11)


def adam_rows(ops: Any) -> Iterator[list[str]]:
    gradient = normal(1 << 24)

    def builtin(w: Any, m: Any, v: Any, g: Any, rate: float) -> None:
        powers = {"beta1_power": 0.0, "beta2_power": 0.0}
        constants = {"lr": rate, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-7, **powers}
        tf.raw_ops.ResourceApplyAdam(var=w.handle, m=m.handle, v=v.handle, grad=g, **constants)

    def case(update: Callable[..., Any], xla: bool) -> Case:
        variables = [tf.Variable(tf.zeros_like(gradient)) for _ in range(3)]

        def step(g: Any) -> Any:
            update(*variables, g, 1e-3)
            return variables[0][:100]

        return traced(step, gradient, xla=xla)

    for where, xla in (("in a graph", False), ("under XLA", True)):
        others = {f"`ResourceApplyAdam` {where}": case(builtin, xla)}
        yield row(f"Adam on 16M floats, {where}", case(ops.adam, xla), others, 31)


def main(folder: Path) -> None:
    keep_freed_memory()
    ops, x, gain = build(folder), normal(256, 4096), tf.ones(4096)

    def repeated(function: Callable[..., Any], *rest: Any) -> Case:
        """Starting a graph takes as long as one of these calls, so ten share that."""
        return traced(lambda x: functools.reduce(lambda y, _: function(y, *rest), range(10), x), x)

    # Each call is compiled alone. XLA is slower when it gets the whole chain.
    compiled = tf.function(jit_compile=True, autograph=False)
    gated = {"XLA's fusion": repeated(compiled(lambda x: tf.tanh(x) / (1 + tf.exp(-x))))}
    norm = {"XLA's fusion": repeated(compiled(plain), gain)}
    rows = [
        row("10 times `Tanh` and `Exp`, [256, 4096]", repeated(ops.gated), gated, 101),
        row("10 times RMSNorm, [256, 4096]", repeated(ops.rms_norm, gain), norm, 101),
        *scan_rows(ops),
        *adam_rows(ops),
    ]
    print_table(["op", "the fastest other", "ours, ms", "that, ms", "speed-up"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
