"""An op on <tf_build_ext/op.h>, with its function's arguments and result in another framework."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Mapping
from typing import Any

from .._shared._wrappers import parameter_name
from ._attrs import dtype_name, to_json
from ._node import Groups

_SCALARS = {bool, int, float, str}


class Op:
    def __init__(self, package: str, library: Any, described: Any, details: Any) -> None:
        """`described` is as in the library's description, and `details` as in the manifest."""
        self.package, self.library, self.name = package, library, described["name"]
        self.inputs, self.outputs = described["inputs"], described["outputs"]
        self.attrs = {attr["name"]: attr for attr in described["attrs"]}
        self.batched_inputs, self._obstacles = details["batched_inputs"], details["obstacles"]
        self.plan = details["gradient"]
        self.gradient: Op | None = None
        self.saved = [index for index, x in enumerate(self.outputs) if x["saved"]]
        # Among the inputs and then the outputs, these are the ones that the gradient op takes.
        taken = self.plan["values"] if self.plan else ()
        self.kept = [i for i, x in enumerate(self.inputs + self.outputs) if x["name"] in taken]
        self.parameters = [parameter_name(x["name"]) for x in self.inputs]
        self._attr_parameters = [name for name, x in self.attrs.items() if not x["is_inferred"]]

    def require(self, runtime: str) -> None:
        if why := self._obstacles[runtime]:
            raise NotImplementedError(f"{runtime} cannot run {self.name}, because {why}.")

    def runs_in(self, runtime: str) -> bool:
        return not self._obstacles[runtime]

    def attrs_json(self, arguments: Mapping[str, Any], defaults: Mapping[str, Any]) -> str:
        """Return the attrs among a function's arguments. TensorFlow's defaults are left out."""
        given = []
        for name in self._attr_parameters:
            value = arguments.get(name)
            if value is not None and value is not defaults.get(name):
                # Zero is left out of the cache, where -0.0 would find 0.0.
                encode = _cached_member if type(value) in _SCALARS and value else _member
                given.append(encode(self, name, value))
        return f"{{{', '.join(given)}}}"

    def expected_dtypes(self, tensors: Groups) -> list[str | None]:
        """Return each input's dtype, if the op or one of these tensors settles it."""
        known = {
            argument["type_attr"]: dtype_name(x.dtype)
            for argument, group in zip(self.inputs, tensors, strict=True)
            for x in group
            if argument["length_attr"] or not argument["is_list"]
        }
        return [
            known.get(x["type_attr"]) if x["type_attr"] else dtype_name(x["dtypes"][0])
            for x in self.inputs
        ]

    def converted(self, groups: Groups, kind: Any, convert: Callable[[Any, str], Any]) -> Groups:
        """Make each value a tensor of this type. `convert` gets a NumPy array and a dtype."""
        groups = unwrapped(groups)
        dtypes = self.expected_dtypes([[x for x in xs if isinstance(x, kind)] for xs in groups])

        def tensor(value: Any, dtype: str | None, name: str) -> Any:
            if isinstance(value, kind):
                return value
            return convert(*_array(value, dtype, f"{self.name}: {name}"))

        return [
            [tensor(x, dtype, argument["name"]) for x in group]
            for argument, group, dtype in zip(self.inputs, groups, dtypes, strict=True)
        ]


def _member(op: Op, name: str, value: Any) -> str:
    return f'"{name}": {json.dumps(to_json(op.name, op.attrs[name], value))}'


_cached_member = functools.lru_cache(1024, typed=True)(_member)


def unwrapped(groups: Groups) -> Groups:
    """Replace each variable of Keras by its backend's tensor."""
    return [[x.value if hasattr(x, "assign") else x for x in group] for group in groups]


def _array(value: Any, dtype: str | None, name: str) -> tuple[Any, str]:
    """Convert a NumPy array or a Python value. Rounding is allowed, and no other loss."""
    import numpy as np

    array = np.asarray(value)
    if dtype is None:  # These are TensorFlow's dtypes for Python's numbers.
        usual = {} if hasattr(value, "dtype") else {"f": "float32", "i": "int32"}
        dtype = usual.get(array.dtype.kind, array.dtype.name)
    stored = np.dtype(dtype.replace("bfloat16", "float32"))
    if np.can_cast(array.dtype, complex if stored.kind == "c" else float, "same_kind"):
        converted = array.astype(stored)
        if stored.kind in "fc" or np.array_equal(converted, array):
            return converted, dtype
    raise TypeError(f"{name} has the dtype {dtype}, which cannot hold {value!r}.")
