"""Tell a wrong result from one that differs only by rounding."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .model import EPSILONS, Array, Arrays, Refusal, element, is_floating, widened

_FEW = 16  # So few elements do not show how large the op's values usually are.
# Steps of one length could all span the period of a sawtooth.
_STEPS = (1, 1, 1, 0.7, 0.5, 0.3, 0.2)


def mismatch(
    names: Sequence[str],
    expected: Arrays,
    actual: Arrays,
    inputs: Arrays,
    compute: Callable[[Arrays], Arrays] | None = None,
    coarse: Arrays = (),
) -> str | None:
    """Describe the first difference that rounding cannot explain.

    `compute` gives the outputs for other inputs. With it, an element may also differ by as much
    as it moves when the inputs do so by their rounding error. That admits cancellation, a long sum,
    and a value on the edge of a jump.
    """
    if len(expected) != len(actual):
        return f"there are {len(actual)} outputs, and not {len(expected)}"
    if all(map(_is_identical, expected, actual)):
        return None
    tolerance = _tolerance([*inputs, *actual, *coarse])
    scale = min(1.0, max((_largest(x) for x in inputs if is_floating(x)), default=1.0))
    allowed = [_allowed(wanted, tolerance, scale) for wanted in expected]
    found = _first_difference(names, expected, actual, allowed)
    if not (found and compute and tolerance):
        return found
    for neighbour in _neighbours(inputs, tolerance / 4):
        try:
            moved = compute(neighbour)
        except Refusal:
            continue
        for index, (wanted, other) in enumerate(zip(expected, moved, strict=True)):
            change = _distance(wanted, other) if wanted.shape == other.shape else np.inf
            if not is_floating(wanted):
                change = np.where(change, np.inf, 0)
            allowed[index] = np.maximum(allowed[index], 4 * change)
    return _first_difference(names, expected, actual, allowed)


def _tolerance(arrays: Arrays) -> float:
    """The relative error of the coarsest dtype. A kernel for double may use some floats."""
    epsilon = max((EPSILONS.get(array.dtype.name, 0.0) for array in arrays), default=0.0)
    if epsilon > EPSILONS["float32"]:
        return 8 * epsilon
    if epsilon == EPSILONS["float32"]:  # The error of a sum grows with its length.
        return min(1e-2, max(1e-4, epsilon * max(array.size for array in arrays) / 8))
    return 1e-6 if epsilon else 0.0


def _largest(array: Array) -> float:
    sizes = np.abs(widened(array))
    return float(sizes.max(initial=0, where=np.isfinite(sizes)))


def _allowed(expected: Array, tolerance: float, scale: float) -> Any:
    if not is_floating(expected):
        return np.zeros(expected.shape)
    usual = max(_largest(expected), scale if expected.size < _FEW else 0)
    # TensorFlow flushes denormals to zero.
    return np.full(expected.shape, tolerance * usual + 2e-38)


def _is_identical(expected: Array, actual: Array) -> bool:
    is_alike = expected.shape == actual.shape and expected.dtype == actual.dtype != object
    return is_alike and expected.tobytes() == actual.tobytes()


def _distance(expected: Array, actual: Array) -> Any:
    if not (is_floating(expected) or is_floating(actual)):
        return np.where(expected != actual, 1.0, 0.0)
    with np.errstate(all="ignore"):
        a, b = widened(expected), widened(actual)
        distance = np.where(np.isfinite(a) & np.isfinite(b), np.abs(a - b), np.inf)
        # A narrower dtype overflows and underflows sooner.
        rounded = (
            widened(a.astype(actual.dtype)) if is_floating(actual) and a.dtype == b.dtype else a
        )
        both_lost = ~np.isfinite(a) & ~np.isfinite(b) & (np.isnan(a) | np.isnan(b))
        return np.where((rounded == b) | both_lost, 0.0, distance)


def _first_difference(
    names: Sequence[str], expected: Arrays, actual: Arrays, allowed: Sequence[Any]
) -> str | None:
    for name, wanted, got, limit in zip(names, expected, actual, allowed, strict=True):
        if wanted.shape != got.shape:
            if not (limit.size and np.isinf(limit).all()):
                return f"{name} has the shape {list(got.shape)}, and not {list(wanted.shape)}"
        elif (wrong := _distance(wanted, got) > limit).any():
            index, count = int(wrong.argmax()), int(wrong.sum())
            where = element(name, wanted.shape, index)
            others = f" ({count} of {wrong.size} elements differ)" if count > 1 else ""
            values = f"{number(got.flat[index])}, and not {number(wanted.flat[index])}"
            return f"{where} is {values}{others}"
    return None


def number(value: Any) -> str:
    array = np.asarray(value)
    return f"{widened(array).item():.6g}" if is_floating(array) else repr(array.item())


def _neighbours(inputs: Arrays, step: float) -> Iterator[Arrays]:
    """Each is followed by its mirror image, so that one of them crosses a nearby jump."""
    for seed, share in enumerate(_STEPS):
        yield moved(inputs, share * step, seed)
        yield moved(inputs, -share * step, seed)


def moved(inputs: Arrays, step: float, seed: int = 0) -> Arrays:
    """Return the inputs with each floating element larger or smaller by about this fraction."""
    random = np.random.default_rng(seed)

    def move(array: Array) -> Array:
        factors = random.choice([-1, 1], array.shape) * random.uniform(0.75, 1.25, array.shape)
        return np.asarray(widened(array) * (1 + step * factors)).astype(array.dtype)

    return [move(array) if is_floating(array) else array for array in inputs]
