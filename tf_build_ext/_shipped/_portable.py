"""What ops on <tf_build_ext/op.h> need from Python: gradients, docs and details of nodes."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from .._shared._description import read_description, read_json
from .._shared._wrappers import names_of, parameter_name, wraps
from . import _xla
from ._gradients import call_gradient_op, refuse_second_order, register_gradient
from ._signatures import with_own_signature
from ._vectorized import refuse_vectorized_map, register_converter


def complete_ops(
    package: str,
    path: str,
    ops: Mapping[str, Any],
    names: dict[str, Any],
    add_gradient: Callable[[str, Callable[..., Any]], None] = register_gradient,
) -> None:
    """`ops` is the manifest's portable_ops. `names` has the ops' functions, and is updated."""
    library = ctypes.CDLL(path)
    description = read_description(library)
    _warn_of_missing_kernels(package, description)
    has_xla = not description["runtimes"]["tensorflow"]["xla_obstacle"]
    without_xla = {op for op, details in ops.items() if details["xla_obstacle"] or not has_xla}
    names.setdefault("xla_ops", frozenset(ops.keys() - without_xla))
    graph, generated = tf.Graph(), {}
    for op, details in ops.items():
        described = description["ops"][details.get("name", op)]
        variables = [f"{x['name']}_updated" for x in described["inputs"] if x["variable"]]
        wanted: dict[Callable[[Any], None], object] = {
            functools.partial(_set_static_shapes, library): details["shapes_need_attrs"],
            _xla.keep_out_of_xla: op in without_xla or variables,
            _xla.refuse_strings: details["xla_obstacle"],
        }
        if variables:
            refuse_vectorized_map(op)
        steps = [step for step, is_wanted in wanted.items() if is_wanted]
        outputs = [output.name for output in graph.op_def_for_type(op).output_arg]
        raw, snake_case = names_of(op, names)
        for name in (raw, snake_case):
            names[name].__doc__ = details["doc"]
            if steps:
                names[name] = completing_nodes(names[name], steps)
            generated[op, name == raw] = names[name]
            if hidden := variables + details["saved"] * (name == snake_case):
                names |= _hide_outputs(package, name, names[name], outputs, hidden)
            if variables or any(x["optional"] for x in described["inputs"]):
                names[name] = with_own_signature(names[name], described, is_raw=name == raw)
    for op, details in ops.items():
        if details["batched_inputs"]:
            register_converter(op, details["batched_inputs"])
        if plan := details["gradient"]:
            arguments = graph.op_def_for_type(op), plan, generated[plan["op"], True]
            add_gradient(op, functools.partial(call_gradient_op, *arguments))
            if plan["takes_saved"]:
                add_gradient(plan["op"], refuse_second_order)


def _hide_outputs(
    package: str, name: str, function: Any, outputs: Sequence[str], hidden: Sequence[str]
) -> dict[str, Any]:
    """Return the function without some outputs, and the type of its result, for pickle."""
    kept = [index for index, output in enumerate(outputs) if output not in hidden]
    fields = [parameter_name(outputs[index]) for index in kept]
    result_type = collections.namedtuple(f"_{name}_result", fields, module=package)  # type: ignore[misc]

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if not kept:  # TensorFlow's functions for ops with no output do the same.
            return None if tf.executing_eagerly() else tf.nest.flatten(result)[0].op
        return result_type._make(result[i] for i in kept) if len(kept) > 1 else result[kept[0]]

    return {name: call, result_type.__name__: result_type}


def _warn_of_missing_kernels(package: str, description: Any) -> None:
    kernels = (
        (name, k["device"]) for name, op in description["ops"].items() for k in op["kernels"]
    )
    ops = sorted({name for name, device in kernels if device == "GPU"})
    finds_streams = description["runtimes"]["tensorflow"]["finds_streams"]
    if ops and not finds_streams and tf.test.is_built_with_cuda():
        warnings.warn(
            f"{package}: the GPU kernels of {', '.join(ops)} are left out, because they cannot "
            f"find the CUDA stream in TensorFlow {tf.__version__}. Rebuild it with a later "
            "tf-build-ext, or install the TensorFlow that it was built with.",
            stacklevel=6,
        )


def completing_nodes(
    function: Callable[..., Any], steps: Sequence[Callable[[Any], None]]
) -> Callable[..., Any]:
    """Wrap an op's function so that each step is called on the node that it adds to a graph."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if tf.executing_eagerly():
            return result
        for first in tf.nest.flatten(result)[:1]:
            for step in steps:
                step(first if isinstance(first, tf.Operation) else first.op)
        return result

    return call


def _set_static_shapes(library: Any, op: Any) -> None:
    """A shape function on the C API cannot read attrs, so shapes that need them are set here."""
    answer = infer_shapes(library, *shape_query(op))
    if "error" in answer:  # TensorFlow's own shape inference raises this type too.
        raise ValueError(f"{op.type}: {answer['error']}")
    for output, shape in zip(op.outputs, answer["shapes"], strict=False):
        output.set_shape(shape)


def shape_query(op: Any) -> tuple[bytes, tuple[int, ...]]:
    """Return all that a node's static shapes depend on: its attrs, and its inputs' shapes."""
    numbers = []
    for shape in map(_shape_of, op.inputs):
        numbers += [-1] if shape.rank is None else [shape.rank, *shape.as_list()]
    node = tf.compat.v1.NodeDef(op=op.type, attr=op.node_def.attr)
    sizes = tuple(-1 if n is None else n for n in numbers)
    return node.SerializeToString(deterministic=True), sizes


def _shape_of(tensor: Any) -> Any:
    if tensor.dtype != tf.resource:
        return tensor.shape
    with contextlib.suppress(AttributeError, LookupError):  # The module is private.
        data = sys.modules["tensorflow.python.ops.handle_data_util"].get_resource_handle_data(
            tensor
        )
        return tf.TensorShape(data.shape_and_type[0].shape)
    return tf.TensorShape(None)


def infer_shapes(library: Any, node: bytes, sizes: Sequence[int]) -> Any:
    shapes = (ctypes.c_int64 * len(sizes))(*sizes)
    return read_json(library.tfop_infer_node, node, ctypes.c_size_t(len(node)), shapes)
