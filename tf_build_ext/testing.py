"""Check an op on given arguments, in a test. This module imports TensorFlow."""

from __future__ import annotations

import contextlib
import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ._check.checker import Checker
from ._check.closeness import mismatch
from ._check.gradients import PROMISES, weights_like
from ._check.in_tensorflow import TensorFlowRunner, generated_modules
from ._check.library import Library
from ._check.model import DTYPES, Arrays, Case, Refusal, is_floating, tensors
from ._check.op_defs import to_json
from ._check.remote import Remote
from ._check.report import Failure
from ._reloading import is_replaced

__all__ = ["check_op"]

_SECONDS = 60  # for one call of a kernel


def check_op(
    function: Callable[..., Any],
    /,
    *args: Any,
    reference: Callable[..., Any] | None = None,
    **attrs: Any,
) -> None:
    """Try to prove `function(*args, **attrs)` wrong, as `tf-build-ext check` does.

    `function` is an op's, from a generated module, or one that calls such ops. `reference` gets the
    same arguments, and has to give the same result. A finding raises AssertionError. What was
    checked and what was left out is printed.
    """
    __tracebackhide__ = True  # pytest then shows the test's own line
    given = _Arguments(function, reference, args, attrs)
    calls = _calls(functools.partial(function, *args, **attrs))
    problem = None
    for entry, runner, case in calls:
        with contextlib.ExitStack() as stack:
            isolated = Remote(functools.partial(TensorFlowRunner, [entry["module"]]), _SECONDS)
            library = Library(entry, runner, isolated, _SECONDS, max_bytes=math.inf)
            stack.callback(isolated.close)
            stack.callback(library.close)
            try:
                reports = Checker(library).check_given(case, given.excuses)
                print(*reports, sep="\n")
                problem = None if reports[0].calls else str(reports[0])
            except Failure as failure:
                problem = str(failure)
            except Refusal as refusal:
                problem = f"{case.op['name']} refuses these arguments: {refusal.message}"
        if problem:
            break
    if problem := problem or given.difference():
        raise AssertionError(problem)


def _calls(function: Callable[[], Any]) -> Iterator[tuple[Any, TensorFlowRunner, Case]]:
    """Yield each call of a custom op. Tracing finds them with no kernel run in this process."""
    own = getattr(getattr(function, "func", function), "__module__", "")
    if is_replaced(own):
        raise TypeError(
            "That function is of a build that a later load has replaced. Take it from the module "
            "that the last load returned."
        )
    try:
        traced = tf.compat.v1.wrap_function(lambda: (function(), None)[1], [])
    except ValueError as error:
        raise AssertionError(f"The arguments are refused while tracing: {error}") from None
    modules = sorted(generated_modules(), key=lambda module: module.__name__ != own)
    inner = traced.graph.as_graph_def().library.function
    for name in sorted({_op_name(node.op) for body in inner for node in body.node_def}):
        if any(name in module.__all__ for module in modules):
            print(f"{name}: NOT CHECKED inside a tf.function, a loop or a branch")
    is_empty = True
    for node in traced.graph.get_operations():
        name = _op_name(node.type)
        module = next((x for x in modules if name in x.__all__), None)
        if module is None:
            continue
        runner = TensorFlowRunner([module.__name__])
        entry = runner.describe()[0]
        op = entry["ops"][name]
        attrs = {x["name"]: to_json(x["kind"], node.get_attr(x["name"])) for x in op["attrs"]}
        for _, label, dtype in (*tensors(op, attrs, "inputs"), *tensors(op, attrs, "outputs")):
            if dtype not in DTYPES:
                raise TypeError(f"check_op cannot check {name}, because its {label} is a {dtype}.")
        is_empty = False
        pairs = zip(
            traced.prune([], list(node.inputs))(), tensors(op, attrs, "inputs"), strict=True
        )
        values = [
            tf.raw_ops.ReadVariableOp(resource=x, dtype=dtype) if argument["variable"] else x
            for x, (argument, _, dtype) in pairs
        ]
        yield entry, runner, Case(op, _arrays(values), attrs)
    if is_empty:
        raise TypeError(
            "check_op found no custom op in that function. Give it an op's function from a "
            "generated module, or one that calls it outside any tf.function, loop or branch."
        )


def _op_name(registered: str) -> str:
    """After an edit of its signature, `load` adds a hash to an op's name."""
    return re.sub(r"_[0-9a-f]{8}$", "", registered)


def _arrays(values: Any) -> list[Any]:
    flat = (x for x in tf.nest.flatten(values) if x is not None)
    return [
        np.asarray(x.numpy(), x.dtype.as_numpy_dtype) if tf.is_tensor(x) else np.asarray(x)
        for x in flat
    ]


class _Arguments:
    """Compares a function with its reference, in this process."""

    def __init__(self, function: Any, reference: Any, args: Sequence[Any], attrs: Any) -> None:
        self._function, self._reference, self._attrs = function, reference, attrs
        # The reference would take `*` and `+` for those of lists.
        self._args = [tf.constant(x).numpy() if _is_list_of_numbers(x) else x for x in args]
        self._args = [x.numpy() if hasattr(x, "handle") else x for x in self._args]
        self._given = args
        self._leaves = tf.nest.flatten(self._args)
        self._floating = [
            index
            for index, leaf in enumerate(self._leaves)
            if hasattr(leaf, "dtype") and is_floating(_arrays(leaf)[0])
        ]
        self._inputs = _arrays([self._leaves[index] for index in self._floating])

    def _call(self, function: Any, inputs: Sequence[Any]) -> Any:
        replaced = dict(zip(self._floating, inputs, strict=True))
        leaves = [replaced.get(index, leaf) for index, leaf in enumerate(self._leaves)]
        return function(*tf.nest.pack_sequence_as(self._args, leaves), **self._attrs)

    def difference(self) -> str | None:
        if self._reference is None:
            return None
        result = self._function(*self._given, **self._attrs)
        actual = _arrays(result)
        variables = _arrays([x for x in self._given if hasattr(x, "handle")])

        def flat(returned: Any) -> Arrays:  # A list may stand for one tensor.
            is_one = tf.is_tensor(result) and not (variables and isinstance(returned, tuple))
            return _arrays(np.asarray(returned) if is_one else returned)

        expected = flat(self._reference(*self._args, **self._attrs))
        actual += variables if len(expected) > len(actual) else []
        names = [f"result {i}" for i in range(len(actual))] if len(actual) > 1 else ["result"]

        def compute(inputs: Arrays) -> Arrays:
            try:
                return flat(self._call(self._reference, inputs))
            except (tf.errors.OpError, ValueError, AttributeError) as error:
                raise Refusal(str(error)) from None

        if difference := mismatch(names, expected, actual, self._inputs, compute):
            name = getattr(self._function, "__name__", "The function")
            return f"{name}: FAILED\n  promise: it agrees with the reference\n  {difference}."
        return None

    def excuses(self, failure: Failure) -> bool:
        """A gradient may differ from the derivative on purpose, if the reference's does so too."""
        if self._reference is None or failure.finding.promise not in PROMISES[:1]:
            return False
        try:
            ours, theirs = map(self._gradients, (self._function, self._reference))
        except (TypeError, ValueError, AttributeError):  # The reference is not TensorFlow code.
            return False
        names = ["gradient"] * len(theirs)
        return bool(theirs) and not mismatch(names, theirs, ours, self._inputs)

    def _gradients(self, function: Any) -> Arrays:
        inputs = list(map(tf.constant, self._inputs))
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = tf.nest.flatten(self._call(function, inputs))
        outputs = [x for x in outputs if x.dtype.is_floating or x.dtype.is_complex]
        upstream = list(map(tf.constant, weights_like(_arrays(outputs))))
        return _arrays(tape.gradient(outputs, inputs, upstream))


def _is_list_of_numbers(value: Any) -> bool:
    leaves = tf.nest.flatten(value) if isinstance(value, list) else []
    return bool(leaves) and all(isinstance(leaf, int | float) for leaf in leaves)
