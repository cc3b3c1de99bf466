"""Run the checks on an op's cases, and on those that they make for its gradient ops."""

from __future__ import annotations

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .._util import log
from . import comparisons, gradients, kernel_checks
from .in_runtimes import RUNTIMES
from .library import Library, Trial
from .model import DTYPES, EPSILONS, Case, Finding, Hang, LeftOut, Refusal, tensors
from .recipes import Recipe, dtype_choices, explore, smaller
from .report import Failure, OpReport, how_to_give_inputs

_CRASHES = "crashes and hangs"
# These run in child processes. Each may rely on those before it.
_OF_KERNELS: dict[str, Callable[[Trial], bool]] = {
    _CRASHES: lambda trial: True,
    "changed inputs": lambda trial: True,
    "guard zones": kernel_checks.guard_zones,
    "a second call": kernel_checks.second_call,
    "unwritten memory": kernel_checks.unwritten_memory,
    "splits of loops": kernel_checks.splits,
    "races": kernel_checks.races,
    "MayReuse": kernel_checks.reuse,
    "Batched": kernel_checks.batched,
    "instruction sets": kernel_checks.instruction_sets,
    "better instruction sets": kernel_checks.better_instruction_sets,
    "a wider dtype": comparisons.wider_dtype,
    "the GPU against the CPU": comparisons.gpu_with_cpu,
}
_IN_TENSORFLOW: dict[str, Callable[[Trial], bool]] = {
    "eager": comparisons.eager,
    "static shapes": comparisons.static_shapes,
    "graph": comparisons.graph,
    "XLA": comparisons.xla,
    **{name: functools.partial(comparisons.other_runtime, name) for name in RUNTIMES},
}
_OF_GRADIENTS = {"gradient": gradients.first_order, "second order": gradients.second_order}
# These run on some of the small cases, the empty one and the large ones.
_SLOW, _EVERY, _LARGE = ("graph", "XLA", *RUNTIMES), 7, 1000
_ONCE_AN_OP = ("static shapes", "LiteRT", *_OF_GRADIENTS)
# Edge values make ties and singular matrices, where right results need not agree.
_OF_EDGES = ("a second call", "unwritten memory")
_SECONDS_TO_SHRINK = 10


class Checker:
    def __init__(self, library: Library) -> None:
        self._library = library
        self.reports = {name: OpReport(op) for name, op in library.ops.items()}

    def check_given(self, case: Case, excuse: Callable[[Failure], bool]) -> list[OpReport]:
        """Check one call on each device, and return the reports of the ops that it involves."""
        report, devices = self._start(case.op)
        if devices:
            report.why_not = "It has no kernel for these dtypes on a device of this machine."
        for device in devices:
            placed = Case(case.op, case.inputs, case.attrs, device)
            if placed.kernel:
                try:
                    self._check(placed, lambda _: True, is_thorough=True)
                except Failure as failure:
                    if not excuse(failure):
                        raise
                    report.left_out[failure.check] = "it is the reference's"
                except LeftOut as reason:
                    report.left_out[f"the {device} kernel"] = report.why_not = str(reason)
        return [self.reports[op["name"]] for op in self._chain(case.op)]

    def check_all(self, wanted: Sequence[str]) -> Iterator[OpReport]:
        """A gradient op gets its inputs from its op, because it may rely on how they were made."""
        ops = self._library.ops
        of_others = {op["gradient"] for op in ops.values() if op["gradient"] != op["name"]}
        pending = {name: self.reports[name] for name in ops if not wanted or name in wanted}
        for name in sorted(ops, key=of_others.__contains__):
            chain = [op["name"] for op in self._chain(ops[name])]
            if pending.keys() & {*chain} and (name in pending or name not in of_others):
                self._explore(ops[name])
                yield from (pending.pop(member) for member in chain if member in pending)

    def _chain(self, op: Any) -> list[Any]:
        """Return the op, its gradient op, the gradient op of that, and so on."""
        chain = [op]
        while (
            following := self._library.ops.get(chain[-1]["gradient"])
        ) and following not in chain:
            chain.append(following)
        return chain

    def _start(self, op: Any) -> tuple[OpReport, list[str]]:
        """Return the op's report, and the devices on which it can run here."""
        devices = sorted({kernel["device"] for kernel in op["kernels"]})
        if "GPU" in devices and not self._library.entry["has_gpu"]:
            devices.remove("GPU")
            for member in self._chain(op):
                if any(kernel["device"] == "GPU" for kernel in member["kernels"]):
                    self.reports[member["name"]].left_out["the GPU kernels"] = "there is no GPU"
        report, *others = (self.reports[member["name"]] for member in self._chain(op))
        report.why_not = "It has no kernel for a device of this machine."
        for other in others:
            other.why_not = f"Its inputs come from calls of {op['name']}, and none gave it any."
        return report, devices

    def _explore(self, op: Any) -> None:
        report, devices = self._start(op)
        plans = []
        for kernel in (kernel for kernel in op["kernels"] if kernel["device"] in devices):
            plans += [(kernel["device"], types) for types in dtype_choices(op, kernel)]
            if not dtype_choices(op, kernel):
                report.why_not = "No values can be made for its dtypes, such as resources."
                report.left_out[_label(kernel["device"], kernel["types"])] = "no values can be made"
        # The widest dtype comes first, because the gradient is checked in it.
        plans.sort(key=lambda plan: (plan[0], _coarseness(plan[1]), str(plan[1])))
        try:
            for device, types in plans:
                log.progress(f"checking {op['name']}: {_label(device, types)}")
                calls, is_first = report.calls, not report.calls
                check = functools.partial(self._check_recipe, is_first or "complex" in str(types))
                try:
                    if not explore(op, device, types, check, self._measure):
                        report.has_few_cases |= report.calls > calls
                except LeftOut as reason:
                    report.left_out[_label(device, types)] = report.why_not = str(reason)
                if report.calls == calls:
                    report.left_out.setdefault(_label(device, types), "it refused every input")
        except Failure as failure:
            failed = failure.case.op["name"]
            self.reports[failed].failure = self._shrunk(failure)
            for member in self._chain(op):  # They have not had all their cases.
                other = self.reports[member["name"]]
                other.calls, other.why_not = 0, f"Its checks wait until {failed} is corrected."

    def _check_recipe(self, is_first: bool, recipe: Recipe) -> bool:
        report = self.reports[recipe.op["name"]]
        sizes = recipe.sizes.values()
        largest = max(sizes, default=1)
        is_sample = report.calls % _EVERY == 0 or largest == 0 or largest > _LARGE

        def is_wanted(check: str) -> bool:
            if recipe.has_edges:
                return check in _OF_EDGES
            return (is_sample or check not in _SLOW) and (is_first or check not in _ONCE_AN_OP)

        try:
            self._check(recipe.case(), is_wanted)
        except Refusal as refusal:
            report.why_not = (
                f"It refused every input that was made, the last with: {refusal.message}\n"
                + how_to_give_inputs(recipe.op)
            )
            return False
        except Failure as failure:
            failure.recipe = recipe
            raise
        return True

    def _measure(self, recipe: Recipe) -> float:
        try:
            return Trial(self._library, recipe.case()).seconds
        except Refusal:
            return math.inf
        except Finding as finding:
            raise Failure(_CRASHES, finding, recipe.case(), recipe) from None

    def _check(
        self, case: Case, is_wanted: Callable[[str], bool], is_thorough: bool = False
    ) -> None:
        trials: list[Trial] = []
        for _ in self._chain(case.op):
            try:
                trials.append(Trial(self._library, case, is_thorough))
            except Finding as finding:
                raise Failure(_CRASHES, finding, case) from None
            except Refusal:
                if not trials:
                    raise
                break  # The check of the gradient reports it.
            self._count(case)
            self._run(_OF_KERNELS, trials[-1], is_wanted)
            if (following := self._gradient_case(trials[-1])) is None:
                break
            case = following
        for trial in trials:
            self._run(_IN_TENSORFLOW, trial, is_wanted)
        self._run(_OF_GRADIENTS, trials[0], is_wanted)

    def _count(self, case: Case) -> None:
        report = self.reports[case.op["name"]]
        report.calls += 1
        types = (case.attrs[attr["name"]] for attr in case.op["attrs"] if attr["kind"] == "type")
        report.kernels.setdefault(case.device, {})[" with ".join(types)] = None

    def _run(
        self,
        checks: Mapping[str, Callable[[Trial], bool]],
        trial: Trial,
        is_wanted: Callable[[str], bool],
    ) -> None:
        report = self.reports[trial.op["name"]]
        for name in filter(is_wanted, checks):
            try:
                if checks[name](trial):
                    report.done[name] = None
                elif name == "gradient" and trial.op["gradient"]:
                    report.left_out.setdefault(name, "finite differences gave no answer")
            except LeftOut as reason:
                report.left_out[name] = str(reason)
            except Finding as finding:
                raise Failure(name, finding, trial.case) from None

    def _gradient_case(self, trial: Trial) -> Case | None:
        """Return the call that TensorFlow would make for a gradient."""
        case, name = trial.case, trial.op["gradient"]
        if not name:
            return None
        op, plan = (
            self._library.ops[name],
            self._library.entry["portable_ops"][case.op["name"]]["gradient"],
        )
        known = case.by_name("inputs", case.inputs) | case.by_name("outputs", trial.outputs)
        weights = case.by_name("outputs", gradients.weights_like(trial.outputs))
        given = {x: known[x] for x in plan["values"]} | {
            x: weights[y] for x, y in plan["upstream"].items()
        }
        floating = (x for *_, x in tensors(case.op, case.attrs, "outputs") if DTYPES[x] in EPSILONS)
        if not any(floating):
            return None
        attrs, inputs = {x: case.attrs[x] for x in plan["attrs"]}, list[Any]()
        spec_names = {numpy: spec for spec, numpy in DTYPES.items()}
        for argument in op["inputs"]:
            value = given[argument["name"]]
            members = value if isinstance(value, list) else [] if value is None else [value]
            inputs += members
            dtypes = [spec_names[member.dtype.name] for member in members]
            if argument["length_attr"]:
                attrs[argument["length_attr"]] = len(members)
            if argument["type_attr"] and (members or argument["type_attr"] not in attrs):
                is_mixed = argument["is_list"] and not argument["length_attr"]
                attrs[argument["type_attr"]] = dtypes if is_mixed else next(iter(dtypes), "float")
        placed = (Case(op, inputs, attrs, device) for device in (case.device, "CPU"))
        return next((candidate for candidate in placed if candidate.kernel), None)

    def _shrunk(self, failure: Failure) -> Failure:
        deadline = time.monotonic() + _SECONDS_TO_SHRINK
        while failure.recipe and not isinstance(failure.finding, Hang):
            for recipe in smaller(failure.recipe):
                if time.monotonic() > deadline:
                    return failure
                # One that fails only by luck, as a race may, would not serve to reproduce it.
                if self._fails_like(failure, recipe) and (
                    found := self._fails_like(failure, recipe)
                ):
                    failure = found
                    break
            else:
                failure.is_smallest = True
                break
        return failure

    def _fails_like(self, earlier: Failure, recipe: Recipe) -> Failure | None:
        with contextlib.suppress(Refusal, LeftOut):
            try:
                self._check(
                    recipe.case(), earlier.check.__eq__, is_thorough=earlier.check == "races"
                )
            except Failure as failure:
                if (failure.case.op, failure.finding.promise) == (
                    earlier.case.op,
                    earlier.finding.promise,
                ):
                    failure.recipe = recipe
                    return failure
        return None


def _coarseness(types: Mapping[str, str]) -> float:
    return max((EPSILONS[DTYPES[x]] for x in types.values() if DTYPES[x] in EPSILONS), default=1)


def _label(device: str, types: Mapping[str, str]) -> str:
    return f"the {device} kernel{' for ' * bool(types)}{' with '.join(types.values())}"
