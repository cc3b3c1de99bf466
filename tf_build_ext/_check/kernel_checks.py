"""Checks that run one kernel again under other conditions.

A check raises a Finding or LeftOut, or returns whether it has had anything to check.
"""

from __future__ import annotations

import contextlib
import functools
import math
import os
from dataclasses import replace
from typing import Any

import numpy as np

from .closeness import moved
from .library import INSTRUCTION_SETS, Trial, why_not_plain
from .memory import CAN_FILL_HEAP, bytes_of
from .model import Array, Arrays, Case, Finding, LeftOut, Refusal, element
from .plain import BACKWARD, FORWARD, IN_PAIRS, Loops, Poison

# As floats, the first is NaN and the second is huge.
_POISONS = (0xFF, 0x7B)
_POISONED = {
    "outputs": ("reads no output before it writes it", "an output holds at the start"),
    "temporaries": ("reads no temporary before it writes it", "a temporary holds at the start"),
    "heap": ("reads no memory before it writes it", "newly allocated memory holds"),
    "beside inputs": ("reads only inside its inputs", "lies beside an input"),
    "beside others": ("reads only inside its outputs and temporaries", "lies beside them"),
}
_MANY_RANGES = 251


def second_call(trial: Trial) -> bool:
    if trial.op["stateful"]:
        return False
    library, case = trial.library, trial.case
    promise = "gives the same result each time, as it is not .Stateful()"
    trial.expect(promise, "In a second call", lambda: library.run(case), strictly=True)
    if not why_not_plain(case) and (trial.is_thorough or not trial.is_large):
        # What the op keeps from its first call then differs between the two processes.
        for inputs in (_enlarged(case), case.inputs):
            with contextlib.suppress(Refusal, Finding):  # These inputs may not be valid.
                library.second.run(replace(case, inputs=moved(inputs, 0.05)))
        condition = "After calls with other inputs"
        trial.expect(promise, condition, lambda: library.second.run(case), strictly=True)
    return True


def _enlarged(case: Case) -> Arrays:
    """Double each size that the shape strings leave free, unless that would be slow."""

    def enlarge(argument: Any, given: Array) -> Array:
        terms = argument["shape"] or ()
        fixed = [isinstance(x, int) or x in case.attrs for x in terms if x != "..."]
        return np.tile(given, [2] * (given.ndim - len(fixed)) + [2 - x for x in fixed])

    is_small = all(given.size << given.ndim < 2000 for given in case.inputs)
    return list(map(enlarge, case.arguments("inputs"), case.inputs)) if is_small else case.inputs


def guard_zones(trial: Trial) -> bool:
    """Each call through the C interface has them."""
    trial.require_plain()
    return True


def unwritten_memory(trial: Trial) -> bool:
    def run(poison: Poison) -> Arrays:
        return trial.library.run(trial.case, poison=poison)

    if why_not_plain(trial.case) and trial.case.device == "GPU":
        trial.require_plain()
    if why_not_plain(trial.case) and not CAN_FILL_HEAP:
        raise LeftOut("for this op that needs glibc")
    with contextlib.suppress(Refusal, Finding):  # The next step finds which memory is the cause.
        results = [run(Poison(byte)) for byte in _POISONS]
        if trial.op["stateful"]:
            is_right = not _unwritten(trial, results)
        else:
            is_right = not any(trial.difference(outputs, strictly=True) for outputs in results)
        if is_right:
            return True
    with contextlib.suppress(Refusal):
        kinds = ("outputs", "heap") if why_not_plain(trial.case) else ("outputs",)
        if unwritten := _unwritten(trial, [run(Poison(byte, kinds)) for byte in _POISONS]):
            raise Finding("writes all of each output", unwritten)
    for kind, (promise, place) in _POISONED.items():
        for byte in _POISONS:
            condition = f"With bytes of {byte:#x} in place of zeros in what {place}"
            trial.expect(
                promise, condition, functools.partial(run, Poison(byte, [kind])), strictly=True
            )
    for byte in _POISONS:
        condition = f"With bytes of {byte:#x} in place of zeros in all unwritten memory"
        trial.expect(
            _POISONED["heap"][0], condition, functools.partial(run, Poison(byte)), strictly=True
        )
    return True


def _unwritten(trial: Trial, results: list[Arrays]) -> str | None:
    for name, *arrays in zip(trial.case.names("outputs"), trial.outputs, *results, strict=True):
        first = arrays[0]
        if len({array.shape for array in arrays}) == 1 and first.dtype != object:
            pairs = zip(arrays, (0, *_POISONS), strict=True)
            kept = np.all([bytes_of(array) == byte for array, byte in pairs], axis=(0, 2))
            if kept.any():
                where = element(name, first.shape, int(kept.argmax()))
                return f"It never wrote {where} ({kept.sum()} of {kept.size} elements)."
    return None


def splits(trial: Trial) -> bool:
    if trial.case.device != "CPU":
        return False
    trial.require_plain()
    for loops, condition in (
        (Loops(3, FORWARD, threads=3), "With each loop cut into 3 ranges, for 3 threads"),
        (Loops(_MANY_RANGES, FORWARD, threads=1), "With each loop cut into many ranges"),
        (Loops(_MANY_RANGES, BACKWARD, threads=7), "With each loop's ranges in reverse order"),
    ):
        run = functools.partial(trial.library.run, trial.case, loops=loops)
        trial.expect("gives the same result however a loop is split and ordered", condition, run)
    trial.require_stateless()  # It has run, but its results were not compared.
    return True


def races(trial: Trial) -> bool:
    if trial.case.device != "CPU":
        raise LeftOut("that is only done on the CPU")
    trial.require_plain()
    if len(getattr(os, "sched_getaffinity", lambda _: range(os.cpu_count() or 1))(0)) < 2:
        raise LeftOut("this process has only one processor")
    # A race shows by chance, and more often with more elements.
    has_many = any(array.size > 100 for array in (*trial.case.inputs, *trial.outputs))
    rounds = 16 if trial.is_thorough else 4 if has_many else 1
    for ranges in [_MANY_RANGES, 2] * (rounds if trial.seconds < 0.05 else 1):
        run = functools.partial(trial.library.run, trial.case, loops=Loops(ranges, IN_PAIRS))
        trial.expect("has no race", "With two ranges of a loop running at once", run)
    trial.require_stateless()
    return True


def reuse(trial: Trial) -> bool:
    reuses = trial.case.kernel.get("reuses")
    if not reuses:
        return False
    trial.require_plain()
    pairs = " and ".join(f"{output} in the memory of {given}" for output, given in reuses.items())
    for loops in (Loops(), Loops(_MANY_RANGES, BACKWARD)):
        run = functools.partial(trial.library.run, trial.case, loops=loops, reuse=True)
        trial.expect("gives the same result when MayReuse applies", f"With {pairs}", run)
    trial.require_stateless()
    return True


def batched(trial: Trial) -> bool:
    case = trial.case
    if not trial.op["batched"]:
        return False
    trial.require_stateless()
    arguments = case.arguments("inputs")
    has_items = ["..." in (argument["shape"] or ()) for argument in arguments]
    if True not in has_items or case.kernel["dynamic"]:
        return False
    first = has_items.index(True)
    shape = case.inputs[first].shape
    leading = shape[: len(shape) - len(arguments[first]["shape"]) + 1]
    count = math.prod(leading)
    for index in sorted({0, count // 2, count - 1}) if count > 1 else ():
        place = np.unravel_index(index, leading)

        def item(array: Array, place: tuple[np.intp, ...] = place) -> Array:
            # The axes stay, for an op that needs some.
            return array[tuple(slice(i, i + 1) for i in place)]

        inputs = [item(x) if flag else x for x, flag in zip(case.inputs, has_items, strict=True)]
        try:
            alone = Trial(trial.library, replace(case, inputs=inputs))
        except Refusal:
            return False
        if difference := alone.difference(list(map(item, trial.outputs))):
            raise Finding(
                "computes each item of `...` by itself, as it is .Batched()",
                f"The item {list(map(int, place))} differs from its result alone: {difference}.",
            )
    return count > 1


def instruction_sets(trial: Trial) -> bool:
    library = trial.library
    if trial.case.device != "CPU" or not library.limited or why_not_plain(trial.case):
        return False
    for name, runner in library.limited.items():
        condition = f"With TFOP_MAX_ISA={name} in place of {library.instruction_set}"
        run = functools.partial(runner.run, trial.case, poison=Poison(_POISONS[0]))
        trial.expect("gives the same result with each instruction set", condition, run)
    trial.require_stateless()
    return True


def better_instruction_sets(trial: Trial) -> bool:
    if trial.library.instruction_set in INSTRUCTION_SETS[:-1]:
        raise LeftOut(f"this process can use no more than {trial.library.instruction_set}")
    return False
