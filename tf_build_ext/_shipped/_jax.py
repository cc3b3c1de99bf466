"""An op in JAX: a custom call of the library's XLA handler, with rules for transformations."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from ._attrs import dtype_name
from ._jax_shapes import fit_shapes
from ._jax_sharding import over_shards, partitioned, varying_alike
from ._node import Groups, Node, flat, groups_of, node_for, values_of
from ._op import Op

# What JAX makes of each dtype unless jax_enable_x64 is set.
_NARROWED = {"int64": "int32", "uint64": "uint32", "float64": "float32", "complex128": "complex64"}


def register(functions: Sequence[Any]) -> None:
    for function in functions:
        _target(function.portable)


def call(function: Any, arguments: dict[str, Any]) -> Any:
    op = function.portable
    op.require("JAX")
    groups = groups_of(op.inputs, [arguments[name] for name in op.parameters])
    if not all(isinstance(x, jax.Array) for x in flat(groups)):
        groups = op.converted(groups, jax.Array, _to_array)
    if any(jax.typeof(x).weak_type for x in flat(groups)):
        groups = _strongly_typed(op, groups)
    outputs = _run(op, groups, op.attrs_json(arguments, function.defaults))
    return function.result(values_of(op.outputs, outputs))


def _strongly_typed(op: Op, groups: Groups) -> Groups:
    """jit and grad make a weakly typed array of a Python number, which is converted as that is."""
    strong = [[x for x in group if not jax.typeof(x).weak_type] for group in groups]

    def typed(x: Any, dtype: str | None) -> Any:
        is_converted = dtype and jax.typeof(x).weak_type and jnp.issubdtype(dtype, jnp.inexact)
        return x.astype(dtype) if is_converted and not jnp.iscomplexobj(x) else x

    pairs = zip(groups, op.expected_dtypes(strong), strict=True)
    return [[typed(x, dtype) for x in group] for group, dtype in pairs]


def _to_array(array: Any, dtype: str) -> Any:
    with jax.enable_x64(True):
        return jnp.asarray(array, dtype)


def _run(op: Op, groups: Groups, attrs: str) -> Groups:
    node = node_for(op, attrs, groups)
    function, needs_x64 = _compiled(node)
    with jax.enable_x64(True) if needs_x64 else contextlib.nullcontext():
        return node.outputs(function(*flat(groups)))


@functools.cache
def _target(op: Op) -> str:
    target = f"{op.package}.{op.name}"
    op.library.tfop_xla_handler.restype = ctypes.c_void_p
    for platform in ("cpu", "CUDA"):
        handler = ctypes.c_void_p(op.library.tfop_xla_handler(platform == "CUDA"))
        jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(handler), platform=platform)
    # The list is private. Without it, jax.export says how to allow the target.
    with contextlib.suppress(KeyError, AttributeError):
        sys.modules["jax._src.export._export"]._CUSTOM_CALL_TARGETS_GUARANTEED_STABLE.add(target)
    return target


@functools.lru_cache(1024)
def _compiled(node: Node) -> tuple[Callable[..., Any], bool]:
    """Return the node as a function of flat tensors, and whether it has a dtype of 64 bits."""
    op = node.op
    op.require("JAX")  # It may be a gradient op.
    arguments = (*op.inputs, *op.outputs)
    fixed = {dtype_name(x["dtypes"][0]) for x in arguments if not x["type_attr"]}
    chosen = flat([_as_list(node.attrs.get(x["type_attr"])) for x in arguments])
    function = over_shards(node, _differentiable(node))

    def call(*inputs: Any) -> Any:
        pairs = zip(op.inputs, node.inputs(inputs), strict=True)
        return function(*(_widened(x, argument) for argument, group in pairs for x in group))

    call.__name__ = op.name
    return jax.jit(call), not _NARROWED.keys().isdisjoint([*fixed, *map(dtype_name, chosen)])


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _widened(x: Any, argument: Any) -> Any:
    """By default JAX has no array that an input of 64 bits could take."""
    wanted = dtype_name(argument["dtypes"][0])
    is_narrowed = not argument["type_attr"] and _NARROWED.get(wanted) == x.dtype.name
    return x.astype(wanted) if is_narrowed else x


def _is_floating(x: Any) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.inexact))


def _conj(x: Any) -> Any:
    return jax.lax.conj(x) if jnp.iscomplexobj(x) else x  # jnp.conj may narrow a float64.


def _differentiable(node: Node) -> Callable[..., Any]:
    primal = _mappable(node)
    function = jax.custom_vjp(lambda *inputs: primal(*inputs))

    def forward(*inputs: Any) -> Any:
        outputs = function(*inputs)  # It is this one, so that a second derivative finds the rule.
        return outputs, (inputs, outputs)

    function.defvjp(forward, functools.partial(_gradients, node))
    return lambda *inputs: function(*varying_alike(inputs))


def _gradients(node: Node, saved: Any, upstream: Any) -> Any:
    inputs, outputs = saved
    if not any(map(_is_floating, outputs)):
        return (None,) * len(inputs)
    # JAX's gradients are the conjugates of TensorFlow's.
    upstream = [
        _conj(dy) if _is_floating(y) else jnp.zeros_like(y)
        for dy, y in zip(upstream, outputs, strict=True)
    ]
    gradients = node.gradients(node.kept(inputs, outputs), node.outputs(upstream), _run)
    return tuple(
        _conj(dx) if dx is not None and _is_floating(x) else None
        for dx, x in zip(gradients, inputs, strict=True)
    )


def _mappable(node: Node) -> Callable[..., Any]:
    custom_call = partitioned(node, functools.partial(_custom_call, node))
    function = jax.custom_batching.custom_vmap(lambda *inputs: custom_call(*inputs))

    def rule(size: int, varies: Sequence[bool], *inputs: Any) -> Any:
        if shared := node.shared_by_batch(varies):
            pairs = zip(inputs, shared, strict=True)
            outputs = function(*(jax.lax.broadcast(x, [size]) if flag else x for x, flag in pairs))
        else:
            items = {index: x for index, x in enumerate(inputs) if varies[index]}
            outputs = jax.lax.map(
                lambda item: function(*(item.get(i, x) for i, x in enumerate(inputs))), items
            )
        return outputs, (True,) * len(outputs)

    function.def_vmap(rule)
    return function  # type: ignore[no-any-return]


def _custom_call(node: Node, *inputs: Any) -> Any:
    # Inside shard_map, the outputs differ between the devices that the inputs do.
    mesh, varying = jax.sharding.get_abstract_mesh(), jax.typeof(inputs[0]).manual_axis_type
    placed = {"sharding": jax.NamedSharding(mesh, jax.P()), "manual_axis_type": varying}
    placed = placed if mesh.manual_axes else {}
    specs = node.infer(inputs)
    if not all(spec.is_known for spec in specs):
        specs = fit_shapes(node, inputs)
    results = [jax.ShapeDtypeStruct(spec.shape, spec.dtype, **placed) for spec in specs]
    custom_call = jax.ffi.ffi_call(_target(node.op), results)
    return tuple(custom_call(*inputs, op=node.op.name, attrs=node.json))
