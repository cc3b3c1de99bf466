"""The values of attrs, as the C interface takes them in JSON."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

_NUMPY_NAMES = {"half": "float16", "float": "float32", "double": "float64"}


def dtype_name(dtype: Any) -> str:
    """Return NumPy's name for a dtype of any framework, or for one in a spec string."""
    name = str(getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype))
    name = name.removeprefix("torch.")
    return _NUMPY_NAMES.get(name, name)


def _float(value: Any) -> float | str:
    return float(value) if math.isfinite(value) else str(float(value))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else str(value, "utf-8", "surrogateescape")


def _shape(value: Any) -> list[int | None] | None:
    is_unknown = value is None or getattr(value, "rank", 0) is None  # as a TensorShape may be
    return None if is_unknown else [x if x is None else operator.index(x) for x in value]


def _tensor(value: Any) -> dict[str, Any]:
    import numpy as np

    array = np.asarray(value)
    return {"dtype": array.dtype.name, "shape": array.shape, "bytes": _text(array.tobytes())}


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "int": operator.index,
    "float": _float,
    "bool": {False: False, True: True}.__getitem__,
    "string": _text,
    "func": _text,
    "type": dtype_name,
    "shape": _shape,
    "tensor": _tensor,
}


def to_json(op: str, attr: Any, value: Any) -> Any:
    """`attr` is as in the library's description."""
    kind = attr["kind"].removeprefix("list(").removesuffix(")")
    try:
        if kind == attr["kind"]:
            return _CONVERTERS[kind](value)
        if not isinstance(value, str | bytes):
            return list(map(_CONVERTERS[kind], value))
    except (TypeError, KeyError):
        pass
    raise TypeError(
        f"{op}: the attr {attr['name']} takes a constant of the kind {attr['kind']}, not {value!r}."
    )
