"""Between TensorFlow's forms of ops and attrs, and those of the C interface."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from .._shared._defaults import default_of
from .model import DTYPES, numpy_dtype

_SPEC_NAMES = {"float32": "float", "float64": "double", "float16": "half"}
_BYTES = ("utf-8", "surrogateescape")


def describe_classic(definition: Any, kernels: Sequence[Any]) -> dict[str, Any]:
    """Describe an OpDef as the header would. `kernels` are as in the manifest."""
    attrs = {attr.name: _describe_attr(attr, definition.input_arg) for attr in definition.attr}
    return {
        "name": definition.name,
        "inputs": [_describe_argument(x, attrs) for x in definition.input_arg],
        "outputs": [_describe_argument(x, attrs) for x in definition.output_arg],
        "attrs": list(attrs.values()),
        "kernels": [
            {
                "device": kernel["device"],
                "types": dict(zip(kernel["constraints"], names, strict=True)),
            }
            for kernel in kernels
            if kernel["op"] == definition.name and kernel["device"] in ("CPU", "GPU")
            for names in itertools.product(
                *(
                    [x[len("DT_") :].lower() for x in listed]
                    for listed in kernel["constraints"].values()
                )
            )
        ],
        "gradient": None,
        "stateful": definition.is_stateful,
        "batched": False,
    }


def _describe_argument(argument: Any, attrs: Mapping[str, Any]) -> dict[str, Any]:
    type_attr = argument.type_attr or argument.type_list_attr or None
    dtypes = attrs[type_attr]["allowed"] if type_attr else [to_json("type", argument.type)]
    return {
        "name": argument.name,
        "dtypes": ["reference"] if argument.is_ref else dtypes,
        "type_attr": None if argument.is_ref else type_attr,
        "length_attr": argument.number_attr or None,
        "is_list": bool(argument.number_attr or argument.type_list_attr),
        "shape": None,
        **dict.fromkeys(("saved", "optional", "variable"), False),
    }


def _describe_attr(attr: Any, inputs: Sequence[Any]) -> dict[str, Any]:
    inferred = (name for x in inputs for name in (x.type_attr, x.number_attr, x.type_list_attr))
    described = {"name": attr.name, "kind": attr.type, "is_inferred": attr.name in inferred}
    allowed = attr.allowed_values.list
    if "type" in attr.type:
        described["allowed"] = to_json("list(type)", allowed.type) or list(DTYPES)
    elif allowed.s:
        described["allowed"] = to_json("list(string)", allowed.s)
    if attr.has_minimum:
        described["minimum"] = attr.minimum
    if attr.HasField("default_value"):
        described["default"] = to_json(attr.type, default_of(attr))
    return described


def to_json(kind: str, value: Any) -> Any:
    if kind.startswith("list("):
        return [to_json(kind[5:-1], item) for item in value]
    if kind == "type":
        return _SPEC_NAMES.get(name := tf.as_dtype(value).name, name)
    if kind == "shape":
        return None if (shape := tf.TensorShape(value)).rank is None else shape.as_list()
    if kind == "tensor":
        array = tf.make_ndarray(value)
        data = array.tobytes().decode(*_BYTES)
        return {"dtype": to_json("type", value.dtype), "shape": list(array.shape), "bytes": data}
    if kind == "float":
        return value if math.isfinite(value) else str(value)
    return value.decode(*_BYTES) if kind == "string" else value.name if kind == "func" else value


def from_json(kind: str, value: Any) -> Any:
    if kind.startswith("list("):
        return [from_json(kind[5:-1], item) for item in value]
    if kind == "tensor":
        flat = np.frombuffer(value["bytes"].encode(*_BYTES), numpy_dtype(DTYPES[value["dtype"]]))
        return tf.make_tensor_proto(flat.reshape(value["shape"]))
    if kind == "string":
        return value.encode(*_BYTES)
    convert = {"type": tf.as_dtype, "shape": tf.TensorShape, "float": float}.get(kind)
    return convert(value) if convert else value
