"""An op with values for its attrs: its shapes and its gradient, for any framework's tensors.

Tensors are held in groups, one for each input or output, since an argument may be a list or absent.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .._shared import _c_interface as c
from ._attrs import dtype_name

Groups = Sequence[Sequence[Any]]
# These are by tfop::Code.
_ERRORS: dict[int, type[Exception]] = {3: ValueError, 5: TypeError, 8: MemoryError, 11: ValueError}


class Spec(NamedTuple):
    dtype: str
    shape: Any  # A size may be symbolic. If it depends on values, it is its name or None.

    @property
    def is_known(self) -> bool:
        return self.shape is not None and not any(isinstance(n, str | None) for n in self.shape)


class Node:
    """An op with a value for each attr, which settles the dtypes and the lengths of lists."""

    def __init__(self, op: Any, attrs: str, dtypes: Groups) -> None:
        self.op = op
        defaults = {name: x["default"] for name, x in op.attrs.items() if "default" in x}
        self.attrs, inferred = defaults | json.loads(attrs), dict[str, Any]()
        for argument, group in zip(op.inputs, dtypes, strict=True):
            names, type_attr = list(map(dtype_name, group)), argument["type_attr"]
            for name in set(names) - c.DTYPES.keys():
                raise TypeError(f"{op.name} cannot take {argument['name']} of the dtype {name}.")
            if argument["length_attr"]:
                inferred.setdefault(argument["length_attr"], len(group))
                if inferred[argument["length_attr"]] != len(group):
                    raise ValueError(f"{op.name}: the list {argument['name']} has another length.")
            if type_attr and op.attrs[type_attr]["kind"] != "type":
                inferred.setdefault(type_attr, names)
            elif type_attr and names:
                inferred.setdefault(type_attr, names[0])
        self.attrs |= inferred
        self.json = json.dumps(self.attrs)
        self._input_counts = list(map(len, dtypes))
        # If a longer "..." runs many calls as one, this says which tensors begin with it.
        pairs = zip(op.batched_inputs or (), dtypes, strict=False)
        self.batched_inputs = [flag for flag, group in pairs for _ in group]

    def shared_by_batch(self, varies: Sequence[bool]) -> list[bool] | None:
        """For vmap: say which tensors one call needs repeated, or None if it has to be a loop."""
        pairs = list(zip(self.batched_inputs, varies, strict=False))
        if not pairs or any(is_varying and not is_batched for is_batched, is_varying in pairs):
            return None
        return [is_batched and not is_varying for is_batched, is_varying in pairs]

    def inputs(self, tensors: Iterable[Any]) -> Groups:
        return grouped(tensors, self._input_counts)

    def outputs(self, tensors: Iterable[Any]) -> Groups:
        return grouped(tensors, self._output_counts)

    @functools.cached_property
    def _output_counts(self) -> list[int]:
        def count(argument: Any) -> int:
            if argument["length_attr"]:
                return int(self.attrs[argument["length_attr"]])
            return len(self.attrs[argument["type_attr"]]) if argument["is_list"] else 1

        return list(map(count, self.op.outputs))

    def infer(self, inputs: Sequence[Any]) -> list[Spec]:
        """Check the inputs' shapes, and return the outputs'. Symbolic sizes pass by their names."""
        found: list[Spec] = []

        def record(call: Any, index: int, pointer: Any) -> None:
            x = pointer[0]
            shape = None if x.ndim < 0 else x.shape[: x.ndim] if x.ndim else []
            found.append(Spec(c.DTYPE_NAMES[x.code, x.bits], shape))

        specs = [
            Spec(dtype_name(x.dtype), tuple(n if isinstance(n, int) else -1 for n in x.shape))
            for x in inputs
        ]
        call = self.c_call(specs, c.Allocate(record))
        if code := self.op.library.tfop_infer(ctypes.byref(call)):
            raise error_of(call, code)
        sizes = self._named_sizes(inputs)
        return [
            Spec(spec.dtype, _with_symbols(spec.shape, argument["shape"], sizes))
            for argument, group in zip(self.op.outputs, self.outputs(found), strict=True)
            for spec in group
        ]

    def _named_sizes(self, inputs: Sequence[Any]) -> dict[Any, Any]:
        sizes: dict[Any, Any] = {}
        for argument, group in zip(self.op.inputs, self.inputs(inputs), strict=True):
            for x in group if argument["shape"] else ():
                for term, size in zip(
                    _terms(argument["shape"], len(x.shape)), x.shape, strict=True
                ):
                    sizes.setdefault(term, size)
        sizes.pop("?", None)
        return sizes

    def c_call(self, inputs: Sequence[Spec], allocate: Any, device: int = c.CPU) -> Any:
        error = ctypes.create_string_buffer(4096)
        call = c.Call(
            self.op.name.encode(),
            self.json.encode(),
            c_tensors(inputs, device),
            len(inputs),
            allocate,
        )
        call.on_gpu, call.error, call.error_size = device == c.CUDA, error, len(error)
        return call

    def kept(self, inputs: Iterable[Any], outputs: Iterable[Any]) -> list[Any]:
        """Return the tensors that the gradient op takes."""
        groups = [*self.inputs(inputs), *self.outputs(outputs)]
        return flat([groups[index] for index in self.op.kept])

    def gradients(
        self, kept: Sequence[Any], upstream: Groups, run: Callable[..., Groups]
    ) -> list[Any]:
        """Return each input's gradient, or None.

        `kept` has the tensors of Op.kept. `run` takes an op, its inputs and its attrs.
        """
        op, plan = self.op, self.op.plan
        if op.gradient is None:
            raise LookupError(
                f"{op.name} has no gradient outside TensorFlow. Give its TFOP a .Gradient, or "
                "stop the gradient before it."
            )
        arguments, counts = (*op.inputs, *op.outputs), (*self._input_counts, *self._output_counts)
        known = _by_name(
            [arguments[i] for i in op.kept], grouped(kept, [counts[i] for i in op.kept])
        )
        of_outputs = _by_name(op.outputs, upstream)
        names = (x["name"] for x in op.gradient.inputs)
        given = [
            known[x] if x in plan["values"] else of_outputs[plan["upstream"][x]] for x in names
        ]
        attrs = json.dumps({name: self.attrs[name] for name in plan["attrs"]})
        returned = _by_name(op.gradient.outputs, run(op.gradient, given, attrs))
        found = {source: returned[name] for name, source in plan["results"].items()}
        return [
            found[argument["name"]][index] if argument["name"] in found else None
            for argument, count in zip(op.inputs, self._input_counts, strict=True)
            for index in range(count)
        ]


node_of_dtypes = functools.lru_cache(1024)(Node)


def node_for(op: Any, attrs: str, inputs: Groups) -> Node:
    return node_of_dtypes(op, attrs, tuple([tuple([x.dtype for x in group]) for group in inputs]))


def c_tensors(specs: Sequence[Spec], device: int) -> Any:
    return (c.Tensor * len(specs))(*(c.tensor(*spec, device=device) for spec in specs))


def error_of(call: Any, code: int) -> Exception:
    return _ERRORS.get(code, RuntimeError)(ctypes.string_at(call.error).decode(errors="replace"))


def groups_of(arguments: Sequence[Any], values: Sequence[Any]) -> Groups:
    """A value is a tensor, a list of them, or None for an absent input."""
    return [
        (() if value is None else (value,))
        if x["optional"]
        else value
        if x["is_list"]
        else (value,)
        for x, value in zip(arguments, values, strict=True)
    ]


def values_of(arguments: Sequence[Any], groups: Groups) -> list[Any]:
    return [
        list(group) if x["is_list"] and not x["optional"] else group[0] if group else None
        for x, group in zip(arguments, groups, strict=True)
    ]


def flat(groups: Groups) -> list[Any]:
    return [x for group in groups for x in group]


def grouped(tensors: Iterable[Any], counts: Iterable[int]) -> Groups:
    remaining = iter(tensors)
    return [tuple(itertools.islice(remaining, count)) for count in counts]


def _by_name(arguments: Sequence[Any], groups: Groups) -> dict[str, Any]:
    return {argument["name"]: group for argument, group in zip(arguments, groups, strict=True)}


def _terms(pattern: Sequence[Any], rank: int) -> list[Any]:
    """Return a term for each axis. Those of "..." are numbered."""
    named = [term for term in pattern if term != "..."]
    return [("...", axis) for axis in range(rank - len(named))] + named


def _with_symbols(shape: Any, pattern: Any, sizes: Mapping[Any, Any]) -> Any:
    if shape is None:
        return None
    terms = _terms(pattern or (), len(shape))
    return [
        size if size >= 0 else sizes[term] if pattern and term in sizes else _name_of(term)
        for term, size in zip(terms, shape, strict=True)
    ]


def _name_of(term: Any) -> str | None:
    return term if isinstance(term, str) and term != "?" else None
