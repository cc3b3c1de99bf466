"""Load edited portable ops into a process that has an earlier build of them, for `load`.

TensorFlow cannot unregister an op. So an op with the same signature keeps its name, and its calls
are routed to the new code. Each signature also has a name of its own, such as Cube_1a2b3c4d, which
is used where the plain name has another signature. It is registered either way, so that a fresh
process which loads the same signature can load a SavedModel with that name.

This module is not copied into packages, because its state is that of the process.
"""

from __future__ import annotations

import ctypes
import functools
import hashlib
import itertools
import json
import multiprocessing
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ._shared._description import read_description
from ._shared._wrappers import names_of, op_functions, wrap_registered_ops
from ._shipped import _loader
from ._shipped._frameworks import serve_portable_ops
from ._shipped._functions import replaced_packages


@dataclass
class _Signature:
    """The builds of one op that TensorFlow cannot tell apart."""

    names: list[str]  # by which TensorFlow knows it; calls use the first
    libraries: list[Any] = field(default_factory=list)
    gradient: Callable[..., Any] | None = None
    shapes: dict[Any, Any] = field(default_factory=dict)  # that graphs were traced with, by query


_owners: dict[str, str] = {}  # by op: the name that was given to `load`
_signatures: dict[str, _Signature] = {}  # by their own names
_activators: dict[str, Callable[[], None]] = {}  # by package
_loaded_as: dict[str, str] = {}  # by package: the name that was given to `load`
_lock = threading.RLock()


def load_package(name: str, folder: str) -> dict[str, Any]:
    if multiprocessing.parent_process():
        _follow_unpickled_functions()
    with _lock:
        return _loader.load_package(name, folder, _load_library)


@functools.cache
def _follow_unpickled_functions() -> None:
    """Have a worker run the code of the function that it was sent last, even an earlier one."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "pickle.find_class":
            activate(arguments[0])

    sys.addaudithook(hook)


def activate(package: str) -> None:
    """Make calls run this package's code again."""
    if package in _activators:
        _activators[package]()
        replaced_packages.update(x for x in _loaded_as if _loaded_as[x] == _loaded_as[package])
        replaced_packages.remove(package)


def is_replaced(package: str) -> bool:
    """Say whether calls run the code of another build."""
    return package in replaced_packages


def _load_library(package: str, manifest: Any, entry: Any, path: str) -> dict[str, Any]:
    import tensorflow as tf

    graph, ops, owner = tf.Graph(), entry["portable_ops"], manifest["name"]
    is_taken = (_owners.get(op) != owner and _loader.is_registered(graph, op) for op in ops)
    if not ops or ops.keys() != set(entry["ops"]) or any(is_taken):
        return _loader.load_library(package, manifest, entry, path)
    library = _loader.load_unregistered(path)
    library.tfop_find.restype, library.tfop_register_as.restype = ctypes.c_void_p, ctypes.c_char_p
    described = read_description(library)["ops"]
    own_names = {op: _choose_name(library, op, described) for op in ops}
    signatures = {op: _register(library, op, own_names[op], owner) for op in ops}
    gradients: dict[str, Callable[..., Any]] = {}
    _loaded_as[package] = owner
    _activators[package] = functools.partial(_route, library, signatures, gradients)
    called = {op: signature.names[0] for op, signature in signatures.items()}
    every = sorted({*ops, *called.values()})
    names = op_functions(wrap_registered_ops(package, every), package, every)
    for op, signature in signatures.items():
        if any(output["has_shape_function"] for output in described[op]["outputs"]):
            _record_shapes(library, signature, names)
    _complete_functions(package, path, ops, called, names, gradients)
    serve_portable_ops(package, path, ops, names)
    activate(package)
    for op in (op for op in ops if called[op] != op):
        if called[op] == _own_name(op, described):
            message = (
                f"the signature of {op} has changed, so graphs call it {called[op]}. A SavedModel "
                "with that name needs `load` of this signature. For one that a wheel of the op can "
                "serve, restart Python before saving."
            )
        else:
            message = (
                f"a shape function now gives other shapes, so graphs call {op} {called[op]}. No "
                "other process can load a SavedModel with that name: restart Python before saving."
            )
        print(f"tf-build-ext: {message}", file=sys.stderr)
    return names


def _choose_name(library: Any, op: str, ops: Mapping[str, Any]) -> str:
    """A graph keeps its static shapes, so code that infers others counts as another signature."""

    def fits(variant: int) -> bool:
        names = ((x, _own_name(x, ops, variant)) for x in _group_of(op, ops))
        known = ((x, _signatures[name]) for x, name in names if name in _signatures)
        return all(_infers_the_same(library, *pair) for pair in known)

    return _own_name(op, ops, next(filter(fits, itertools.count())))


def _group_of(op: str, ops: Mapping[str, Any]) -> list[str]:
    """Return the ops that have to come from the same build. Stateful ones may share variables."""
    links = [{name, other["gradient"]} for name, other in ops.items() if other["gradient"]]
    links.append({name for name, other in ops.items() if other["stateful"]})
    group = {op}
    for _ in links:
        group = group.union(*(link for link in links if link & group))
    return sorted(group)


def _own_name(op: str, ops: Mapping[str, Any], variant: int = 0) -> str:
    signature = json.dumps([variant, *(_signature_of(ops[name]) for name in _group_of(op, ops))])
    return f"{op}_{hashlib.sha256(signature.encode()).hexdigest()[:8]}"


def _record_shapes(library: Any, signature: _Signature, names: dict[str, Any]) -> None:
    from ._shipped._portable import completing_nodes, infer_shapes, shape_query

    def record(node: Any) -> None:
        query = shape_query(node)
        if "shapes" in (answer := infer_shapes(library, *query)):
            signature.shapes[query] = answer

    for name in names_of(signature.names[0], names):
        names[name] = completing_nodes(names[name], [record])


def _infers_the_same(library: Any, op: str, signature: _Signature) -> bool:
    from ._shipped._portable import infer_shapes

    library.tfop_route(signature.names[0].encode(), ctypes.c_void_p(library.tfop_find(op.encode())))
    return all(infer_shapes(library, *query) == old for query, old in signature.shapes.items())


def _signature_of(value: Any) -> Any:
    """Drop what TensorFlow is not told, and how the specs are spelt."""
    if isinstance(value, list):
        return list(map(_signature_of, value))
    if not isinstance(value, dict):
        return value
    ignored = ("doc", "spec", "reuses", "shapes_need_attrs")
    kept = {key: _signature_of(item) for key, item in value.items() if key not in ignored}
    return {**kept, "kernels": sorted(kept.get("kernels", ()), key=str)}


def _register(library: Any, op: str, own_name: str, owner: str) -> _Signature:
    if own_name not in _signatures:
        names = [own_name] if op in _owners else [op, own_name]
        for name in names:
            if error := library.tfop_register_as(op.encode(), name.encode()):
                raise ImportError(f"{owner}: the op {op} cannot be registered: {error.decode()}")
        _owners[op], _signatures[own_name] = owner, _Signature(names)
    _signatures[own_name].libraries.append(library)
    return _signatures[own_name]


def _route(
    library: Any, signatures: dict[str, _Signature], gradients: dict[str, Callable[..., Any]]
) -> None:
    from ._shipped._gradients import register_gradient

    for op, signature in signatures.items():
        code = ctypes.c_void_p(library.tfop_find(op.encode()))
        for earlier in signature.libraries:
            for name in {op, *signature.names}:
                earlier.tfop_route(name.encode(), code)
        signature.gradient = gradients.get(signature.names[0])
        for name in signature.names if signature.gradient else ():
            register_gradient(name, functools.partial(_gradient, signature))


def _gradient(signature: _Signature, op: Any, *upstream: Any) -> Any:
    if signature.gradient is None:
        raise LookupError(f"The op {op.type} no longer has a Gradient in its TFOP.")
    return signature.gradient(op, *upstream)


def _complete_functions(
    package: str,
    path: str,
    ops: dict[str, Any],
    called: dict[str, str],
    names: dict[str, Any],
    gradients: dict[str, Callable[..., Any]],
) -> None:
    """Update the package's `names`, and fill `gradients`. `called` has TensorFlow's op names."""
    from ._shipped._portable import complete_ops

    renamed = {called[op]: {**details, "name": op} for op, details in ops.items()}
    for details in (details for details in renamed.values() if details["gradient"]):
        details["gradient"] = {**details["gradient"], "op": called[details["gradient"]["op"]]}
    complete_ops(package, path, renamed, names, gradients.__setitem__)
    for op, name in called.items():
        plain, own = names_of(op, names), names_of(name, names)
        for public, generated in zip(plain, own, strict=True):
            names[public] = names.pop(generated)
            names[public].__qualname__ = public
    names["xla_ops"] = frozenset(op for op in ops if called[op] in names["xla_ops"])
