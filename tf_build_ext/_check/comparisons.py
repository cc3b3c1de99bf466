"""Checks that compare a result with that of another dtype, device or way to run the op."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from .closeness import mismatch
from .in_runtimes import is_installed
from .in_tensorflow import Shapes
from .library import Trial, why_not_plain
from .model import (
    DTYPES,
    Arrays,
    Case,
    Finding,
    LeftOut,
    Refusal,
    is_floating,
    numpy_dtype,
    tensors,
)

_SAME = "gives the same result eagerly, in a graph and under XLA"
_WIDER = {
    "half": ("float", "double"),
    "bfloat16": ("float", "double"),
    "float": ("double",),
    "complex64": ("complex128",),
}


def _is_runnable(case: Case) -> bool:
    attrs = (attr for attr in case.op["attrs"] if attr["kind"] == "type")
    return bool(case.kernel) and all(case.attrs[x["name"]] in x["allowed"] for x in attrs)


def wider_dtype(trial: Trial) -> bool:
    case = trial.case
    types = {x["name"]: case.attrs[x["name"]] for x in trial.op["attrs"] if x["kind"] == "type"}
    for narrow, wide in ((a, b) for a in _WIDER if a in types.values() for b in _WIDER[a]):
        attrs = {**case.attrs, **{name: wide for name in types if types[name] == narrow}}
        if _is_runnable(replace(case, attrs=attrs)):
            break
    else:
        return False
    trial.require_stateless()
    pairs = zip(case.inputs, tensors(trial.op, attrs, "inputs"), strict=True)
    inputs = [given.astype(numpy_dtype(DTYPES[dtype])) for given, (*_, dtype) in pairs]
    # Random numbers and bit patterns, for example, rightly depend on an output's dtype.
    if all(a.dtype == b.dtype for a, b in zip(inputs, case.inputs, strict=True)):
        return False
    try:
        reference = Trial(trial.library, replace(case, inputs=inputs, attrs=attrs))
    except (Refusal, Finding):  # That kernel has cases of its own.
        return False
    if difference := reference.difference(
        trial.outputs, coarse=list(filter(is_floating, case.inputs))
    ):
        raise Finding("agrees between dtypes", f"In {narrow}, compared with {wide}, {difference}.")
    return True


def gpu_with_cpu(trial: Trial) -> bool:
    on_cpu = replace(trial.case, device="CPU")
    if trial.case.device != "GPU" or not on_cpu.kernel:
        return False
    trial.require_stateless()
    try:
        reference = Trial(trial.library, on_cpu)
    except (Refusal, Finding):
        return False
    reference.expect(
        "gives the same result on the GPU as on the CPU", "On the GPU", lambda: trial.outputs
    )
    return True


def _in_tensorflow(trial: Trial, mode: str, condition: str) -> bool:
    if any("func" in attr["kind"] for attr in trial.op["attrs"]):
        raise LeftOut("the op has a func attr")
    run = functools.partial(trial.library.tensorflow.run, trial.case, mode=mode)
    try:
        trial.expect(_SAME, condition, run)
    except Finding as finding:
        # TensorFlow's own threads may show a race that the check for races has missed.
        if finding.promise == _SAME and _varies(trial, run):
            raise Finding("has no race", f"Equal calls differ. {finding.evidence}") from None
        raise
    trial.require_stateless()
    return True


def _varies(trial: Trial, run: Callable[[], Arrays]) -> bool:
    with contextlib.suppress(Refusal, Finding):
        first, names = run(), trial.case.names("outputs")
        return any(mismatch(names, first, run(), trial.case.inputs) for _ in range(4))
    return False


def eager(trial: Trial) -> bool:
    # TensorFlow passes a tensor attr only in a graph.
    if why_not_plain(trial.case) or any("tensor" in attr["kind"] for attr in trial.op["attrs"]):
        return False
    return _in_tensorflow(trial, "eager", "In an eager call, compared with the C interface")


def graph(trial: Trial) -> bool:
    return _in_tensorflow(trial, "graph", "In a tf.function")


def xla(trial: Trial) -> bool:
    trial.require_plain()
    runtime = trial.library.entry["runtimes"]["tensorflow"]
    if obstacle := trial.op["obstacles"]["xla"] or runtime["xla_obstacle"]:
        raise LeftOut(obstacle.partition(". ")[0])
    return _in_tensorflow(trial, "xla", "With jit_compile=True")


def other_runtime(runtime: str, trial: Trial) -> bool:
    case = trial.case
    if case.device != "CPU" or why_not_plain(case) or not is_installed(runtime):
        return False
    if obstacle := trial.library.entry["portable_ops"][trial.op["name"]]["obstacles"][runtime]:
        raise LeftOut(obstacle)
    for attr in trial.op["attrs"]:
        if "func" in attr["kind"] or "tensor" in attr["kind"]:
            raise LeftOut(f"the op has a {attr['kind']} attr")
        if runtime == "LiteRT" and case.attrs[attr["name"]] == [] and attr.get("default"):
            return False  # The converter drops it, so the op rightly fails.
    if runtime == "LiteRT" and not all(output.size for output in trial.outputs):
        return False  # Its interpreter cannot always give Python an empty tensor.
    run = functools.partial(trial.library.tensorflow.run_in, runtime, case)
    trial.expect("gives the same result in each runtime", f"In {runtime}", run)
    return True


def static_shapes(trial: Trial) -> bool:
    promise, names = "has the shapes that it declares while tracing", trial.case.names("outputs")
    if any("func" in attr["kind"] for attr in trial.op["attrs"]):
        raise LeftOut("the op has a func attr")
    for shapes in _partly_unknown([list(given.shape) for given in trial.case.inputs]):
        condition = f"Traced with the shapes {', '.join(map(str, shapes))}"
        try:
            inferred = trial.library.static_shapes(trial.case, shapes)
        except Refusal as refusal:
            if why_not_plain(trial.case):  # A classic op may insist on a known size.
                continue
            raise Finding(promise, f"{condition}, it fails: {refusal.message}") from None
        for name, static, output in zip(names, inferred, trial.outputs, strict=True):
            if not _admits(static, output.shape):
                raise Finding(
                    promise, f"{condition}, {name} gets {static}, but it has {list(output.shape)}."
                )
    return True


def _partly_unknown(shapes: list[Any]) -> Iterator[Shapes]:
    yield shapes
    yield [[None] * len(shape) for shape in shapes]
    for axis in (0, -1):
        yield [
            [None if i == axis % len(shape) else n for i, n in enumerate(shape)] for shape in shapes
        ]
    yield [None] * len(shapes)


def _admits(static: Any, real: tuple[int, ...]) -> bool:
    return static is None or (
        len(static) == len(real) and all(a in (None, b) for a, b in zip(static, real, strict=True))
    )
