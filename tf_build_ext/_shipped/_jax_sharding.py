"""Several devices in JAX. A Batched op runs on each shard of "...", and any other on it all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.experimental.custom_partitioning import custom_partitioning

from ._node import Node, flat

Function = Callable[..., Any]


def varying_alike(inputs: Sequence[Any]) -> list[Any]:
    """Inside shard_map, mark all inputs as differing between devices, so that gradients sum."""
    axes = [jax.typeof(x).manual_axis_type.varying for x in inputs]
    every = frozenset().union(*axes)
    return [
        jax.lax.pcast(x, tuple(every - own), to="varying") if every - own else x
        for x, own in zip(inputs, axes, strict=True)
    ]


def over_shards(node: Node, function: Function) -> Function:
    """Leave the mesh axes whose shardings are part of an array's type to the compiler too."""

    def call(*inputs: Any) -> Any:
        shardings = [jax.typeof(x).sharding for x in inputs]
        mesh = next((x.mesh for x in shardings if x.mesh.explicit_axes), None)
        if mesh is None:
            return function(*inputs)
        if mesh.manual_axes:  # JAX cannot differentiate auto_axes inside shard_map.
            return function(*jax.sharding.reshard(inputs, jax.P()))
        batch, _ = _batch_specs(node, inputs, [x.spec for x in shardings])
        automatic = jax.sharding.auto_axes(function, axes=mesh.explicit_axes, out_sharding=batch)
        with jax.sharding.use_abstract_mesh(mesh):
            return automatic(*inputs)

    return call


def partitioned(node: Node, function: Function) -> Function:
    """Serve the mesh axes for which the compiler chooses the shardings."""

    def partition(mesh: Any, inputs: Any, outputs: Any) -> Any:
        batch, specs = _batch_specs(node, inputs, [x.sharding.spec for x in inputs])
        on_mesh = [jax.NamedSharding(mesh, spec) for spec in (batch, *specs)]
        return mesh, function, (on_mesh[0],) * len(outputs), tuple(on_mesh[1:])

    def call(*inputs: Any) -> Any:
        rank = _batch_rank(node, inputs)
        is_concrete = all(isinstance(size, int) for x in inputs for size in x.shape)
        is_manual = jax.typeof(inputs[0]).sharding.mesh.manual_axes
        if not rank or jax.device_count() == 1 or is_manual or not is_concrete:
            return function(*inputs)
        outputs = node.infer(inputs)
        flags = [*node.batched_inputs, *[True] * len(outputs)]
        factors = [
            [
                f"batch{axis}" if flag and axis < rank else f"own{i}_{axis}"
                for axis in range(len(x.shape))
            ]
            for i, (x, flag) in enumerate(zip([*inputs, *outputs], flags, strict=True))
        ]
        sides = (factors[: len(inputs)], factors[len(inputs) :])
        rule = " -> ".join(", ".join(map(" ".join, side)) for side in sides)
        whole = tuple(name for name in flat(factors) if name.startswith("own"))
        wrapped = custom_partitioning(lambda *inputs: function(*inputs))
        wrapped.def_partition(partition, sharding_rule=rule, need_replication_factors=whole)
        return wrapped(*inputs)

    return call


def _batch_rank(node: Node, inputs: Sequence[Any]) -> int:
    for argument, group in zip(node.op.inputs, node.inputs(inputs), strict=True):
        if node.batched_inputs and group and "..." in (argument["shape"] or ()):
            return max(len(group[0].shape) - len(argument["shape"]) + 1, 0)
    return 0


def _batch_specs(node: Node, inputs: Sequence[Any], given: Sequence[Any]) -> tuple[Any, Any]:
    """Return how "..." is sharded, which is also the outputs' spec, and each input's spec."""
    rank, flags = _batch_rank(node, inputs), node.batched_inputs or [False] * len(inputs)
    leading = (tuple(spec)[:rank] for spec, flag in zip(given, flags, strict=True) if flag)
    batch = jax.P(*next(filter(any, leading), ()))
    return batch, tuple(batch if flag else jax.P() for flag in flags)
