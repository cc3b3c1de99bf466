"""Compare an op's gradient with finite differences."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .closeness import number
from .in_tensorflow import NoGradient
from .library import Trial
from .model import (
    EPSILONS,
    UNIMPLEMENTED,
    Array,
    Arrays,
    Finding,
    LeftOut,
    Refusal,
    element,
    is_floating,
    widened,
)

PROMISES = ("has the right gradient", "has the right gradient of second order")


class _Steps(NamedTuple):
    epsilon: float  # of the coarsest dtype that they suit
    sizes: tuple[float, ...]  # relative to an element
    tolerance: float


# If one row gives no answer, the next is tried: a kernel for double may compute in float.
_STEPS = (
    _Steps(EPSILONS["float64"], (1e-5, 1e-6, 1e-4), 1e-4),
    _Steps(EPSILONS["float32"], (5e-3, 2e-3, 1.5e-2), 1e-2),
    _Steps(EPSILONS["bfloat16"], (0.1, 0.06, 0.16), 0.1),
)


def weights_like(arrays: Sequence[Array | None], seed: int = 0) -> list[Array]:
    """Return an upstream gradient for each array. None is near zero, where a mistake would hide."""
    random = np.random.default_rng(seed)

    def weights(array: Array | None) -> Array:
        if array is None or not is_floating(array):
            return np.zeros(())
        values = random.uniform(0.5, 1.5, array.shape) * _signs(random, array)
        return np.asarray(values).astype(array.dtype)

    return list(map(weights, arrays))


def _signs(random: np.random.Generator, like: Array) -> Any:
    if like.dtype.kind == "c":
        return np.exp(1j * random.uniform(0, 2 * np.pi, like.shape))
    return random.choice([-1.0, 1.0], like.shape)


def _dot(a: Array, b: Array) -> float:
    """TensorFlow's gradient of a complex number is the conjugate. BLAS would start threads."""
    return float((a.conj() * b).real.sum())


def _norm(a: Array) -> float:
    return float(np.sqrt(_dot(a, a)))


def first_order(trial: Trial) -> bool:
    return _check(trial, order=1)


def second_order(trial: Trial) -> bool:
    return _check(trial, order=2)


def _check(trial: Trial, order: int) -> bool:
    if not all(
        any(x.size and is_floating(x) for x in side) for side in (trial.case.inputs, trial.outputs)
    ):
        return False
    try:
        upstream, is_whole = _upstream(trial)
        if order == 2 and not is_whole:
            return False
        derivative = _Derivative(trial, [upstream] * (order - 1), upstream if order == 1 else None)
    except NoGradient:
        if order == 2:
            return False
        is_portable = "obstacles" in trial.op
        reason = "the op has none" if is_portable else "no imported module registers one"
        raise LeftOut(reason) from None
    except Refusal as refusal:
        if refusal.code == UNIMPLEMENTED or any(
            "tensor" in x["kind"] or "func" in x["kind"] for x in trial.op["attrs"]
        ):
            raise LeftOut(f"it fails: {refusal.message}") from None
        raise Finding(PROMISES[order - 1], f"It fails: {refusal.message}") from None
    trial.require_stateless()
    with np.errstate(all="ignore"):
        return derivative.compare()


def _upstream(trial: Trial) -> tuple[Arrays, bool]:
    """Return weights for the outputs, and whether the gradient takes all of those."""
    weights, is_whole = weights_like(trial.outputs), True
    for index, argument in enumerate(trial.case.arguments("outputs")):
        is_ignored = argument["saved"]
        # A classic op has no other way to save a value than a further output with no gradient.
        if index and not (is_ignored or trial.op["gradient"]) and is_floating(trial.outputs[index]):
            alone = [x if i == index else np.zeros_like(x) for i, x in enumerate(weights)]
            gradients = trial.library.tensorflow.derivative(trial.case, [alone])
            is_ignored = not any(x is not None and widened(x).any() for x in gradients)
        if is_ignored:
            weights[index], is_whole = np.zeros_like(weights[index]), is_whole and argument["saved"]
    return weights, is_whole


class _Derivative:
    """The gradient of a weighted sum of the outputs, or of a weighted sum of that gradient."""

    def __init__(self, trial: Trial, earlier: Sequence[Arrays], weights: Arrays | None) -> None:
        self._trial, self._order = trial, len(earlier) + 1
        self._point = [*trial.case.inputs, *itertools.chain(*earlier)]
        self._names = trial.case.names("inputs")
        self._names += [f"d{name}" for name in trial.case.names("outputs")] * len(earlier)
        self._values = self._evaluate(self._point)
        self._weights = list(weights or weights_like(self._values, seed=1))
        self._used, self._is_finite = [], True
        for index, value in enumerate(self._values):
            if value is not None and is_floating(value):
                # Outside its domain, an op may give NaN.
                is_finite, weight = np.isfinite(widened(value)), self._weights[index]
                self._weights[index] = np.where(is_finite, weight, np.zeros_like(weight))
                self._used.append((index, widened(self._weights[index]) != 0))
                self._is_finite &= bool(is_finite.all())
        self._gradients = trial.library.tensorflow.derivative(trial.case, [*earlier, self._weights])
        self._flat_weights, self._flat_values = map(self._flat, (self._weights, self._values))
        present = (x for x in (*self._point, *self._values) if x is not None and x.size)
        self._epsilon = max(EPSILONS.get(array.dtype.name, 0) for array in present)
        fitting = [steps for steps in _STEPS if steps.epsilon >= self._epsilon]
        self._steps = fitting[: 2 if fitting[0] is _STEPS[0] else 1]

    def _evaluate(self, point: Arrays) -> list[Any]:
        case, count = self._trial.case, len(self._trial.case.inputs)
        earlier = [point[count:]] * (self._order - 1)
        runner = self._trial.library.tensorflow
        return runner.derivative(replace(case, inputs=point[:count]), earlier)  # type: ignore[no-any-return]

    def _flat(self, arrays: Arrays) -> Array:
        return np.concatenate([np.zeros(0), *(widened(arrays[i])[used] for i, used in self._used)])

    def compare(self) -> bool:
        """Return whether any derivative could be confirmed."""
        is_confirmed = False
        for index, gradient in enumerate(self._gradients if self._flat_values.size else ()):
            given, name = self._point[index], self._names[index]
            if gradient is not None and gradient.shape != given.shape:
                raise Finding(
                    PROMISES[self._order - 1],
                    f"That of {name} has the shape {list(gradient.shape)}, "
                    f"and not {list(given.shape)}.",
                )
            for label, direction in self._directions(name, given) if gradient is not None else ():
                verdicts = (self._agrees(index, label, direction, steps) for steps in self._steps)
                is_confirmed |= any(verdicts)
        return is_confirmed

    def _directions(self, name: str, given: Array) -> Iterator[tuple[str, Array]]:
        random = np.random.default_rng(given.size)
        count = 64 if self._trial.is_thorough else 12 if given.size < 1000 else 1
        chosen = {0, given.size - 1, *random.permutation(given.size)[:count]} if given.size else ()
        signs = np.asarray(_signs(random, given))
        for index in sorted(chosen):
            direction = np.zeros_like(signs)
            direction.flat[index] = signs.flat[index] if given.dtype.kind == "c" else 1
            yield element(name, given.shape, index), direction
        # In a coarser dtype, the steps of so many elements would cross too many kinks.
        if len(chosen) < given.size and self._steps[0] is _STEPS[0]:
            yield f"all of {name}, along a random direction", signs

    def _agrees(self, index: int, label: str, direction: Array, steps: _Steps) -> bool:
        """Return False if the differences are no guide, as at a kink or in rounding noise."""
        start, gradient = widened(self._point[index]), widened(self._gradients[index])
        moving = direction != 0
        if not (self._is_finite or np.isfinite(gradient[moving]).all()):
            return False
        sizes = np.nan_to_num(np.abs(start), posinf=0)
        unit = direction * np.maximum(sizes, float(np.median(sizes)) / 4 or 1)
        claimed = _dot(gradient[moving], unit[moving])
        typical = np.nan_to_num(np.abs(gradient), posinf=0).max() * np.abs(unit).max()
        spread_out = _norm(np.nan_to_num(gradient * unit, posinf=0, neginf=0))
        allowed = steps.tolerance * (spread_out + typical / 100)
        slopes: list[float] = []
        for size in steps.sizes:
            sides = [self._slope(index, unit, sign * size) for sign in (1, -1)]
            slopes += (slope for slope, _ in sides)
            noise = max(noise for _, noise in sides)
            if abs(np.mean(slopes[-2:]) - claimed) <= allowed + noise:
                return True
        measured, spread = float(np.median(slopes)), float(np.ptp(slopes))
        if np.isfinite(claimed):
            is_wrong = abs(measured - claimed) > allowed + 4 * spread
        else:
            is_wrong = spread < abs(measured) / 10
        if not is_wrong:
            return False
        scale = float(np.abs(unit).max())
        what = "the outputs" if self._order == 1 else "the gradient"
        raise Finding(
            PROMISES[self._order - 1],
            f"For a weighted sum of {what}, the derivative by {label} is "
            f"{number(claimed / scale)}, but finite differences give {number(measured / scale)}.",
        )

    def _slope(self, index: int, unit: Array, size: float) -> tuple[float, float]:
        """Return the sum's slope on one side, or NaN, and how far rounding may have changed it."""
        given = self._point[index]
        moved = np.asarray(widened(given) + size * unit).astype(given.dtype)
        step = np.nan_to_num(widened(moved) - widened(given))
        size = _dot(unit, step) / _dot(unit, unit)
        try:
            values = self._evaluate([*self._point[:index], moved, *self._point[index + 1 :]])
        except Refusal:
            return np.nan, 0
        if not size or any(values[i].shape != used.shape for i, used in self._used):
            return np.nan, 0
        change = self._flat(values) - self._flat_values
        terms = np.abs(self._flat_weights) * (
            np.abs(self._flat_values) + min(1, np.abs(unit).max())
        )
        noise = 4 * self._epsilon * (_norm(terms[change != 0]) + terms.max())
        return _dot(self._flat_weights, change) / size, float(noise / abs(size))
