"""One call of an op, and the ways in which checking it can end."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Arrays = Sequence[Array]

# The dtypes that values can be made for, by their names in a spec string, with NumPy's.
DTYPES = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    **{name: name for name in ("bfloat16", "complex64", "complex128", "bool")},
    **{name: name for bits in (32, 64, 8, 16) for name in (f"int{bits}", f"uint{bits}")},
    "string": "object",
}
# The gap between 1 and the next number, for each floating dtype.
EPSILONS = {
    "bfloat16": 2.0**-7,
    "float16": 2.0**-10,
    **dict.fromkeys(("float32", "complex64"), 2.0**-23),
    **dict.fromkeys(("float64", "complex128"), 2.0**-52),
}
_UNKNOWN, _INTERNAL = 2, 13
UNIMPLEMENTED = 12


class Finding(Exception):
    """The op has broken a promise."""

    def __init__(self, promise: str, evidence: str) -> None:
        super().__init__(promise, evidence)
        self.promise, self.evidence = promise, evidence


class Hang(Finding):
    """Each attempt to reproduce it takes the whole time limit."""


class Refusal(Exception):
    """The op has failed in a proper way, as by Require."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message, code)
        self.message, self.code = message, code


class LeftOut(Exception):
    """A check cannot be made. The message says why."""


def error_of(code: int, message: str) -> Exception:
    if code not in (_UNKNOWN, _INTERNAL):
        return Refusal(message, code)
    return Finding("has no internal error", f"It failed with: {message}")


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":  # That package comes with TensorFlow, and is slow to import.
        importlib.import_module("ml_dtypes")
    return np.dtype(name)


def is_floating(array: Array) -> bool:
    return array.dtype.name in EPSILONS


def widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def element(name: str, shape: Sequence[int], index: int) -> str:
    """Return "x[1, 2]" for a flat index."""
    return f"{name}{list(map(int, np.unravel_index(index, shape))) or ''}"


def tensors(op: Any, attrs: Mapping[str, Any], side: str) -> Iterator[tuple[Any, str, str]]:
    """Yield the argument, the name and the dtype of each of the "inputs" or the "outputs"."""
    for argument in op[side]:
        dtype = attrs[argument["type_attr"]] if argument["type_attr"] else argument["dtypes"][0]
        if not argument["is_list"]:
            yield argument, argument["name"], dtype
        else:
            dtypes = [dtype] * attrs[argument["length_attr"]] if argument["length_attr"] else dtype
            yield from ((argument, f"{argument['name']}[{i}]", x) for i, x in enumerate(dtypes))


@dataclass(frozen=True)
class Case:
    op: Any  # as in a library's description, but with its variables after its outputs too
    inputs: Arrays  # with each member of a list
    attrs: Mapping[str, Any]  # all of them, as the C interface takes them
    device: str = "CPU"

    def names(self, side: str) -> list[str]:
        return [name for _, name, _ in tensors(self.op, self.attrs, side)]

    def arguments(self, side: str) -> list[Any]:
        return [argument for argument, _, _ in tensors(self.op, self.attrs, side)]

    def by_name(self, side: str, values: Sequence[Any]) -> dict[str, Any]:
        """Group a value for each tensor into a value, a list or None for each argument."""
        grouped: dict[str, Any] = {x["name"]: None if x["optional"] else [] for x in self.op[side]}
        for argument, value in zip(self.arguments(side), values, strict=True):
            name, is_list = argument["name"], argument["is_list"] and not argument["optional"]
            grouped[name] = [*grouped[name], value] if is_list else value
        return grouped

    @property
    def kernel(self) -> Any:
        """The one that runs this case, or None."""

        def fits(name: str, dtype: str) -> bool:
            given = self.attrs[name]
            return {*(given if isinstance(given, list) else [given])} <= {dtype}

        kernels = (kernel for kernel in self.op["kernels"] if kernel["device"] == self.device)
        return next((k for k in kernels if all(fits(*pair) for pair in k["types"].items())), None)
