"""The processes in which a library's ops run, and a call that others are compared with."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .closeness import mismatch
from .model import Arrays, Case, Finding, Hang, LeftOut, Refusal, tensors
from .plain import PlainRunner
from .remote import Remote

INSTRUCTION_SETS = ("baseline", "avx2", "avx512")


class Library:
    def __init__(
        self, entry: Any, tensorflow: Any, isolated: Any, seconds: float, max_bytes: float
    ) -> None:
        """Both runners are TensorFlow's. `isolated` is in a child, and gets each case first."""
        self.entry, self.ops = entry, entry["ops"]
        self.tensorflow, self._isolated = tensorflow, isolated
        self._static_shapes: dict[str, Any] = {}
        make = functools.partial(PlainRunner, entry["path"], entry["cuda"], max_bytes)
        self.first, self.second = Remote(make, seconds), Remote(make, seconds)
        self.limited = {
            name: Remote(make, seconds, {"TFOP_MAX_ISA": name}) for name in self._lesser_sets()
        }

    def _lesser_sets(self) -> Sequence[str]:
        return INSTRUCTION_SETS[: INSTRUCTION_SETS.index(self.instruction_set or "baseline")]

    @functools.cached_property
    def instruction_set(self) -> str | None:
        """The best that it uses here, or None if it makes no such choice."""
        if (
            "c" not in self.entry["runtimes"]
            or b"TFOP_MAX_ISA" not in Path(self.entry["path"]).read_bytes()
        ):
            return None
        names = self.entry["runtimes"]["c"]["instruction_set"], os.environ.get("TFOP_MAX_ISA")
        return min(filter(INSTRUCTION_SETS.__contains__, names), key=INSTRUCTION_SETS.index)

    def close(self) -> None:
        for remote in (self.first, self.second, *self.limited.values()):
            remote.close()

    def static_shapes(self, case: Case, shapes: Any) -> Any:
        """Tracing is slow, and many cases are alike once their sizes are unknown."""
        key = repr((case.op["name"], case.attrs, shapes))
        if key not in self._static_shapes:
            self._static_shapes[key] = self.tensorflow.static_shapes(case, shapes)
        return self._static_shapes[key]

    def run(self, case: Case, **options: Any) -> Arrays:
        runner = self._isolated if why_not_plain(case) else self.first
        return runner.run(case, **options)  # type: ignore[no-any-return]


def why_not_plain(case: Case) -> str | None:
    """Say why the C interface cannot run a case."""
    if "obstacles" not in case.op:
        return "the op is not on <tf_build_ext/op.h>"
    dtypes = (x for side in ("inputs", "outputs") for *_, x in tensors(case.op, case.attrs, side))
    return "the op holds strings" if "string" in dtypes else None


class Trial:
    """A case that the op has accepted, with its outputs."""

    def __init__(self, library: Library, case: Case, is_thorough: bool = False) -> None:
        self.library, self.case, self.op, self.is_thorough = library, case, case.op, is_thorough
        if why_not_plain(case):  # An eager call does not run a classic op's shape function.
            library.static_shapes(case, [list(given.shape) for given in case.inputs])
        started = time.perf_counter()
        self.outputs = library.run(case)
        self.seconds = time.perf_counter() - started

    @property
    def is_large(self) -> bool:
        return any(array.size > 10_000 for array in (*self.case.inputs, *self.outputs))

    def require_plain(self) -> None:
        if reason := why_not_plain(self.case):
            raise LeftOut(reason)

    def require_stateless(self) -> None:
        if self.op["stateful"]:
            raise LeftOut("it is stateful")

    def expect(
        self, promise: str, condition: str, run: Callable[[], Arrays], strictly: bool = False
    ) -> Arrays:
        """Require the same outputs under some condition, and return them.

        Without `strictly`, the op is run on nearby inputs to learn how far rounding can move them.
        """
        try:
            outputs = run()
        except Refusal as refusal:
            raise Finding(promise, f"{condition}, it fails: {refusal.message}") from None
        except Hang:
            raise
        except Finding as finding:
            raise Finding(finding.promise, f"{condition}: {finding.evidence}") from None
        if difference := not self.op["stateful"] and self.difference(outputs, strictly):
            raise Finding(promise, f"{condition}, {difference}.")
        return outputs

    def difference(
        self, outputs: Arrays, strictly: bool = False, coarse: Arrays = ()
    ) -> str | None:
        """`coarse` are the inputs from which these outputs came, if their dtypes are narrower."""

        def compute(inputs: Arrays) -> Arrays:
            return self.library.run(replace(self.case, inputs=inputs))

        names = self.case.names("outputs")
        return mismatch(
            names, self.outputs, outputs, self.case.inputs, None if strictly else compute, coarse
        )
