"""The time of a call: RMSNorm on <tf_build_ext/op.h>, on the C++ API, and fused by XLA."""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from .sources import OPS, portable_source
from .timing import median_seconds, print_table

SETUP = """\
from setuptools import setup
from tf_build_ext import TFExtension
portable = TFExtension("portable", ["portable.cc", "vectorized.cc"], stable_abi=True)
others = [TFExtension(name, [f"{name}.cc"]) for name in ("classic", "promised")]
setup(name="ops", ext_modules=[portable, *others])
"""
Op = Callable[[Any, Any], Any]


def build(folder: Path) -> tuple[Any, Any]:
    """Build both extensions with the flags of a published wheel, and import them."""
    (folder / "setup.py").write_text(SETUP)
    (folder / "portable.cc").write_text(portable_source())
    (folder / "promised.cc").write_text(portable_source().replace("RmsNorm", "PromisedRmsNorm"))
    for name in ("classic.cc", "vectorized.cc"):
        (folder / name).write_bytes((OPS / name).read_bytes())
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(command, cwd=folder, env={**os.environ, "TF_BUILD_EXT_PUBLISH": "1"}, check=True)
    sys.path.insert(0, str(folder))
    return importlib.import_module("portable"), importlib.import_module("classic")


def without_shortcut(folder: Path) -> Any:
    """Load the plain loop with a symbol misspelt, so that it reads its inputs through the C API."""
    library = (folder / "promised.so").read_bytes()
    (folder / "slower.so").write_bytes(library.replace(b"Context5inputEi", b"Context5absentE"))
    return tf.load_op_library(str(folder / "slower.so")).promised_rms_norm


def plain(x: Any, gain: Any) -> Any:
    return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-6) * gain


def compare(shape: list[int], calls: int, ours: Op, theirs: Op) -> list[str]:
    """Time a graph of `calls` chained calls, among which the cost of starting it is shared."""
    x, gain = (tf.random.stateless_normal(size, [0, 0]) for size in (shape, shape[-1:]))
    np.testing.assert_allclose(ours(x, gain), theirs(x, gain), rtol=1e-3, atol=1e-4)

    def chained(op: Op) -> Callable[[], Any]:
        graph = tf.function(lambda x, g: functools.reduce(op, [g] * calls, x), autograph=False)
        return functools.partial(graph, x, gain)

    times = median_seconds({"ours": chained(ours), "theirs": chained(theirs)}, rounds=301)
    microseconds = [f"{seconds / calls * 1e6:.2f}" for seconds in times.values()]
    return [str(shape), str(calls), *microseconds, f"{times['ours'] / times['theirs']:.2f}"]


def compare_routes(op: Op, classic: Op) -> None:
    """Time the same kernel in and outside XLA, and its function beside a classic op's."""
    x, small = tf.random.stateless_normal([2048, 2048], [0, 0]), tf.ones([4])

    def chain(call: Op, x: Any, calls: int, **options: bool) -> Any:
        def run(x: Any, gain: Any) -> Any:
            return functools.reduce(call, [gain] * calls, x)

        gain = tf.ones(x.shape[-1:])
        traced = tf.function(run, autograph=False, **options).get_concrete_function(x, gain)
        return functools.partial(traced, x, gain)

    def eagerly(call: Op) -> None:
        for _ in range(100):
            call(small, small)

    pairs: dict[tuple[str, str, int], list[Callable[[], object]]] = {
        ("under XLA, [2048, 2048]", "outside XLA", 4): [
            chain(op, x, 4, jit_compile=jit_compile) for jit_compile in (True, False)
        ],
        ("an eager call, [4]", "the C++ `OpKernel`", 100): [
            functools.partial(eagerly, call) for call in (op, classic)
        ],
        ("tracing a call", "the C++ `OpKernel`", 100): [
            functools.partial(chain, call, small, 100) for call in (op, classic)
        ],
    }
    rows = []
    for (*names, calls), cases in pairs.items():
        ours, theirs = median_seconds(dict(zip(names, cases, strict=True)), rounds=101).values()
        times = (f"{seconds / calls * 1e6:.1f}" for seconds in (ours, theirs))
        rows.append([*names, *times, f"{ours / theirs:.2f}"])
    print_table(["case", "compared with", "ours, µs", "that, µs", "ratio"], rows)


def keep_freed_memory() -> None:
    """Otherwise chance decides which case pays for page faults, which add half to a large call."""
    trim_threshold, mmap_threshold, arena_max = -1, -3, -8  # as in glibc's <malloc.h>
    for option, value in ((trim_threshold, 1 << 30), (mmap_threshold, 1 << 25), (arena_max, 1)):
        ctypes.CDLL(None).mallopt(option, value)


def main(folder: Path) -> None:
    keep_freed_memory()
    portable, classic = build(folder)
    simple, tuned = portable.rms_norm, portable.vectorized_rms_norm
    kernel = classic.classic_rms_norm
    # Each call is compiled alone. XLA is slower when it gets the whole chain.
    fused = tf.function(plain, jit_compile=True)
    cases = [
        ("plain loop", "the C++ `OpKernel`", [4], 1000, simple, kernel),
        ("plain loop", "itself, on the C API alone", [4], 1000, simple, without_shortcut(folder)),
        ("plain loop", "the C++ one under `Shard`", [2048, 2048], 1, simple, kernel),
        ("plain loop", "XLA's fusion", [256, 4096], 20, simple, fused),
        ("with `Vectorize`", "XLA's fusion", [256, 4096], 20, tuned, fused),
    ]
    rows = [[*case[:2], *compare(*case[2:])] for case in cases]
    header = ["ours", "compared with", "shape", "calls in the graph", "ours, µs", "that, µs"]
    print_table([*header, "ratio"], rows)
    compare_routes(simple, kernel)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
