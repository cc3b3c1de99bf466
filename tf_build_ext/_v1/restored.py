"""The private names that op wrappers used in TensorFlow 1, and that compat.v1 lacks."""

import functools
import importlib
import os
from collections.abc import Callable
from typing import Any

from .dialect import dialects

_shape_functions: dict[str, Callable[[Any], Any]] = {}  # by op type


class RegisterShape:
    """Give an op its static shapes from Python, for ops that have no SetShapeFn."""

    def __init__(self, op_type: str) -> None:
        self._op_type = op_type

    def __call__(self, function: Callable[[Any], Any] | None) -> Any:
        if function:
            _shape_functions[self._op_type] = function
        return function


def restore_removed_names(tf: Any) -> None:
    """Add what is missing to TensorFlow's private modules."""
    shape = tf.TensorShape

    def unchanged(check: str) -> Callable[[int], Any]:
        return lambda rank: lambda op: [getattr(op.inputs[0].shape, check)(rank)]

    removed = {
        "framework.ops": {
            "RegisterShape": RegisterShape,
            "IndexedSlices": tf.IndexedSlices,
            "Tensor": tf.Tensor,
            "op_scope": tf.compat.v1.op_scope,
        },
        "framework.common_shapes": {
            "call_cpp_shape_fn": lambda op, *_, **__: [output.shape for output in op.outputs],
            "scalar_shape": lambda op: [shape([])],
            "unknown_shape": lambda op: [shape(None) for _ in op.outputs],
            "unchanged_shape": lambda op: [op.inputs[0].shape],
            "unchanged_shape_with_rank": unchanged("with_rank"),
            "unchanged_shape_with_rank_at_least": unchanged("with_rank_at_least"),
            "unchanged_shape_with_rank_at_most": unchanged("with_rank_at_most"),
        },
        "framework.tensor_shape": {
            "scalar": lambda: shape([]),
            "vector": lambda length: shape([length]),
            "matrix": lambda rows, columns: shape([rows, columns]),
        },
    }
    moved = {
        "framework.ops": (
            "convert_to_tensor_or_indexed_slices",
            "register_tensor_conversion_function",
        ),
        "ops.array_ops": ("stack", "unstack"),
        "ops.control_flow_ops": ("Assert", "case", "cond", "while_loop"),
    }
    removed["pywrap_tensorflow"] = {"NewCheckpointReader": tf.compat.v1.train.NewCheckpointReader}
    removed["ops.variable_scope"] = {"variable": tf.compat.v1.Variable}
    for module_name, listed in moved.items():
        removed.setdefault(module_name, {}).update(
            {name: getattr(tf.compat.v1, name) for name in listed}
        )
    for module_name, names in removed.items():
        module = importlib.import_module(f"tensorflow.python.{module_name}")
        vars(module).update(
            {name: value for name, value in names.items() if not hasattr(module, name)}
        )
    tf.Graph._create_op_internal = _with_shapes(tf.Graph._create_op_internal)
    _keep_autograph_from_python_2()


def _keep_autograph_from_python_2() -> None:
    """AutoGraph compiles a function again from its file, which would undo the conversion."""
    conversion: Any = importlib.import_module("tensorflow.python.autograph.impl.conversion")
    is_unsupported = conversion.is_unsupported

    def is_left_alone(function: Any) -> bool:
        code = getattr(function, "__code__", None) or getattr(
            type(function).__call__, "__code__", None
        )
        dialect = code and dialects.get(os.path.abspath(code.co_filename))
        return bool(dialect and dialect.version == 2) or is_unsupported(function)

    conversion.is_unsupported = is_left_alone


def _with_shapes(create_op: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(create_op)
    def create(*arguments: Any, **keywords: Any) -> Any:
        op = create_op(*arguments, **keywords)
        if op.type in _shape_functions:
            for output, shape in zip(op.outputs, _shape_functions[op.type](op), strict=True):
                output.set_shape(shape)
        return op

    return create
