"""bilinear_fft's ops beside NumPy."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from jax_library import Library

RANDOM = np.random.default_rng(0)
METHODS = ("direct", "fft", "auto")
TRANSFORMS: dict[str, Any] = {"SequentialBatchFFT": np.fft.fft, "SequentialBatchIFFT": np.fft.ifft}


def make_inputs(pixels: tuple[int, ...], channels: tuple[int, int], length: int) -> list[Any]:
    inputs: list[Any] = [RANDOM.standard_normal((*pixels, n), np.float32) for n in channels]
    for n in channels:
        inputs += [RANDOM.integers(length, size=n), RANDOM.standard_normal(n, np.float32)]
    return inputs


def reference(inputs: list[Any], length: int, sum_pool: bool) -> list[Any]:
    """Return the pooled tensor, a gradient for it, and the gradients of both bottoms."""
    x, y, h1, s1, h2, s2 = inputs
    buckets, signs = np.add.outer(h1, h2) % length, np.outer(s1, s2).astype(float)
    top = np.zeros((*x.shape[:3], length))
    np.add.at(top.T, buckets.T, (x[..., :, None] * y[..., None, :] * signs).T)
    top = top.sum((1, 2)) if sum_pool else top
    gradient = RANDOM.standard_normal(top.shape, np.float32)
    weights = (gradient[:, None, None] if sum_pool else gradient)[..., buckets] * signs
    bottoms = (weights * y[..., None, :]).sum(-1), (weights * x[..., :, None]).sum(-2)
    return [array.astype(np.float32) for array in (top, gradient, *bottoms)]


def compare(library: Library) -> None:
    precisions = [(np.dtype(np.complex64), 1e-5), (np.dtype(np.complex128), 1e-13)]
    for op, (dtype, tolerance), length in itertools.product(TRANSFORMS, precisions, (1, 45, 257)):
        x = RANDOM.normal(size=(7, 2 * length)).view(complex).astype(dtype)
        expected = [TRANSFORMS[op](x.astype(complex)).astype(dtype)]
        name = f"{dtype}, length {length}"
        library.expect(name, op, [x], expected, tolerance, compute_size=3)

    for name, pixels, channels, length, sum_pool, compute_size in [
        ("a row in several steps", (3, 7, 1), (9, 20), 33, True, 3),
        ("several rows in a step", (5, 1, 3), (40, 300), 64, True, 7),
        ("not pooled", (1, 11, 1), (6, 5), 300, False, 4),
        ("more rows than the grid has", (70_000, 1, 1), (2, 3), 2, True, 1 << 20),
        ("no channels", (2, 1, 1), (0, 3), 4, True, 1),
    ]:
        inputs = make_inputs(pixels, channels, length)
        top, gradient, *bottoms = reference(inputs, length, sum_pool)
        for method in METHODS:
            attrs: dict[str, Any] = {"output_dim": length, "sum_pool": sum_pool, "method": method}
            attrs["compute_size"], title = compute_size, f"{method}, {name}"
            library.expect(title, "CompactBilinearPool", inputs, [top], 2e-5, **attrs)
            arguments = "CompactBilinearPoolGrad", [*inputs, gradient], bottoms
            library.expect(title, *arguments, 2e-5, **attrs)
    inputs[4][2] = 4
    library.expect_error("rand_h_2[2] is 4", "CompactBilinearPool", inputs, [top], **attrs)


def measure(library: Library) -> None:
    inputs = make_inputs((8, 14, 14), (512, 512), 8000)
    for method, sum_pool in itertools.product(METHODS, (True, False)):
        top = np.ones((8, 8000) if sum_pool else (8, 14, 14, 8000), np.float32)
        attrs = {"output_dim": 8000, "sum_pool": sum_pool, "compute_size": 128, "method": method}
        name = f"{method}, {'pooled' if sum_pool else 'not pooled'}"
        library.time(name, "CompactBilinearPool", inputs, [top], **attrs)
        library.time(name, "CompactBilinearPoolGrad", [*inputs, top], inputs[:2], **attrs)
    x = np.ones((512, 8000), np.complex64)
    library.time("512 rows of 8000", "SequentialBatchFFT", [x], [x], compute_size=128)
