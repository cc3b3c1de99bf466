"""Match the arguments of the op that Gradient names to those of its op, by their names."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

from .._util.errors import BuildError, suggest

_FLOATING = {"half", "bfloat16", "float", "double", "complex64", "complex128"}
# A kernel for `void` takes every dtype, but only these matter to a gradient.
_NUMBERS = _FLOATING | {"bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))}


def plan_gradient(extension: str, op: Any, ops: Mapping[str, Any]) -> dict[str, Any]:
    """Return what the gradient op is called with, and which input each of its outputs is for."""
    failed = f"{extension}: the op {op['name']} names {op['gradient']} as its gradient, but"
    if op["gradient"] not in ops:
        nearest = suggest(op["gradient"], set(ops) - {op["name"]})
        raise BuildError(
            f"{failed} the extension has no such op.",
            f"Define it, or leave out Gradient. {nearest}".strip(),
        )
    return _Pair(op, ops[op["gradient"]], failed).plan()


def _gradient_names(name: str) -> list[str]:
    return [f"d{name}", f"d_{name}", f"grad_{name}", f"{name}_grad", f"{name}_gradient"]


def _is_floating(argument: Any) -> bool:
    is_value = not (argument["saved"] or argument["variable"])
    return is_value and not _FLOATING.isdisjoint(argument["dtypes"])


def _fits(ours: Any, theirs: Any) -> bool:
    """The two ops may name their type attrs and their sizes differently."""
    return (
        (ours["is_list"] and not ours["optional"]) == (theirs["is_list"] and not theirs["optional"])
        and not set(ours["dtypes"]).isdisjoint(theirs["dtypes"])
        and len({_rank(ours["shape"]), _rank(theirs["shape"])} - {None}) <= 1
    )


def _rank(shape: Sequence[object] | None) -> int | None:
    return None if shape is None or "..." in shape else len(shape)


class _Pair:
    def __init__(self, forward: Any, backward: Any, failed: str) -> None:
        self._forward, self._backward, self._failed = forward, backward, failed
        self._name = backward["name"]
        self._tensors = {x["name"]: x for x in (*forward["inputs"], *forward["outputs"])}

    def plan(self) -> dict[str, Any]:
        inputs, outputs = self._forward["inputs"], self._forward["outputs"]
        if not (any(map(_is_floating, inputs)) and any(map(_is_floating, outputs))):
            self._refuse("it needs a floating or complex input and output to have one", "")
        values = {
            x["name"]: x["name"] for x in self._backward["inputs"] if x["name"] in self._tensors
        }
        upstream = self._gradients(
            [x for x in self._backward["inputs"] if x["name"] not in values], "output"
        )
        results = self._gradients([x for x in self._backward["outputs"] if not x["saved"]], "input")
        matched = {**values, **upstream, **results}
        pairs = [
            (ours, self._tensors[matched[ours["name"]]])
            for ours in (*self._backward["inputs"], *self._backward["outputs"])
            if ours["name"] in matched
        ]
        for ours, theirs in pairs:
            if not _fits(ours, theirs):
                self._refuse(
                    f'its "{ours["spec"]}" does not fit "{theirs["spec"]}"',
                    "Give both the same dtype and rank.",
                )
        for ours in self._backward["inputs"]:
            theirs = self._tensors[matched[ours["name"]]]
            if ours["variable"] or theirs["variable"]:
                self._refuse(
                    f"that takes {ours['name']}, which is a variable, and so may have changed",
                    "Keep the value that the gradient needs with .Saved.",
                )
            if ours["optional"] != theirs["optional"]:
                self._refuse(
                    f"only one of the two has {ours['name']} as an OptionalInput",
                    "Declare it alike in both.",
                )
        saved = [name for name in values if self._tensors[name]["saved"]]
        if saved and self._backward["gradient"]:
            self._refuse(
                f"that has a Gradient of its own and takes the saved value {saved[0]}, so a "
                "second derivative would lose a term",
                f"Compute {saved[0]} again in {self._name}, or make it an Output.",
            )
        attrs = self._attrs()
        self._check_kernels(pairs, attrs)
        return {
            "op": self._name,
            "values": list(values),
            "upstream": upstream,
            "outputs": [x["name"] for x in self._backward["outputs"]],
            "results": results,
            "attrs": attrs,
            "takes_saved": bool(saved),
        }

    def _gradients(self, arguments: Sequence[Any], side: str) -> dict[str, str]:
        """Say which of the op's inputs, or of its outputs, each argument is the gradient of."""
        missing = [x["name"] for x in self._forward[f"{side}s"] if _is_floating(x)]
        found, unknown = {}, []
        for argument in arguments:
            name = argument["name"]
            meant = [tensor for tensor in self._tensors if name in _gradient_names(tensor)]
            if not meant:
                unknown.append(argument)
            elif len(meant) == 1 and meant[0] in missing:
                found[name] = missing.pop(missing.index(meant[0]))
            else:
                self._refuse_name(name, side)
        if len(unknown) == len(missing) == 1 and _fits(unknown[0], self._tensors[missing[0]]):
            return {**found, unknown[0]["name"]: missing[0]}
        if unknown:
            self._refuse_name(" or ".join(argument["name"] for argument in unknown), side)
        for name in missing[:1]:
            verb = "take" if side == "output" else "return"
            remedy = f"Give {self._name} that, as {self._names_for(name, side)}."
            if side == "output":
                remedy += f" If {name} is there only for the gradient, declare it with .Saved."
            self._refuse(f"that does not {verb} the gradient of the {side} {name}", remedy)
        return found

    def _names_for(self, name: str, side: str) -> str:
        # Among the gradient op's inputs, the name of one of the op's tensors means that tensor.
        names = [x for x in _gradient_names(name) if side == "input" or x not in self._tensors]
        return f"{', '.join(names[:-1])} or {names[-1]}"

    def _refuse_name(self, name: str, side: str) -> NoReturn:
        lines = [
            f"  {self._names_for(x['name'], side)}, once, for the gradient of {x['name']}"
            for x in filter(_is_floating, self._forward[f"{side}s"])
        ]
        if side == "output":
            lines.append(f"  {', '.join(self._tensors)}, for those tensors")
        own = "input" if side == "output" else "output"
        self._refuse(
            f"nothing is left for its {own} {name} to stand for",
            "\n".join([f"Arguments go by name. The {own}s of {self._name} can be:", *lines]),
        )

    def _attrs(self) -> list[str]:
        """Return those to pass on. TensorFlow infers the others from the inputs."""
        known = {attr["name"]: attr["kind"] for attr in self._forward["attrs"]}
        given = {x["name"]: x["kind"] for x in self._backward["attrs"] if not x["is_inferred"]}
        for name, kind in given.items():
            if known.get(name) != kind:
                self._refuse(
                    f"it has no attr {name} of the kind {kind} to pass on",
                    f"Declare {name} alike in both ops, or remove it from {self._name}. "
                    + suggest(name, set(known) - {name}),
                )
        return list(given)

    def _check_kernels(self, pairs: Sequence[tuple[Any, Any]], attrs: Sequence[str]) -> None:
        for device, types in self._differentiable_calls():
            wanted = {name: types[name] for name in attrs if name in types}
            fits = True
            for ours, theirs in pairs:
                dtype = types.get(theirs["type_attr"], theirs["dtypes"][0])
                fits &= dtype in ours["dtypes"]
                if ours["type_attr"]:
                    fits &= wanted.setdefault(ours["type_attr"], dtype) == dtype
            # TensorFlow falls back on the CPU, and never on a GPU.
            if not fits or not any(
                kernel["device"] in (device, "CPU")
                and all(wanted.get(name, dtype) == dtype for name, dtype in kernel["types"].items())
                for kernel in self._backward["kernels"]
            ):
                shown = ", ".join(f"{name} = {dtype}" for name, dtype in types.items())
                self._refuse(
                    f"that has no {device} kernel{' for ' * bool(shown)}{shown}",
                    f"Give {self._name} a kernel for each dtype that {self._forward['name']} has.",
                )

    def _differentiable_calls(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Yield the device and the type attrs of each call that can have a gradient."""
        allowed = {x["type_attr"]: x["dtypes"] for x in self._tensors.values() if x["type_attr"]}
        for kernel in self._forward["kernels"]:
            choices = (
                [kernel["types"][name]] if name in kernel["types"] else sorted(_NUMBERS & {*dtypes})
                for name, dtypes in allowed.items()
            )
            for chosen in itertools.product(*choices):
                types = dict(zip(allowed, chosen, strict=True))
                if all(
                    any(
                        types.get(x["type_attr"], x["dtypes"][0]) in _FLOATING and not x["saved"]
                        for x in self._forward[side]
                    )
                    for side in ("inputs", "outputs")
                ):
                    yield kernel["device"], types

    def _refuse(self, cause: str, remedy: str) -> NoReturn:
        raise BuildError(f"{self._failed} {cause}.", remedy.strip() or "Leave out Gradient.")
