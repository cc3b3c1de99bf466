"""A call on the symbolic tensors of Keras 3, which becomes a node of a functional model."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import keras

_functions: dict[tuple[str, str], Any] = {}  # by package and name


def register(functions: Sequence[Any]) -> None:
    for function in functions:
        _operation(function.package)
        _functions[function.package, function.name] = function


def call(function: Any, arguments: dict[str, Any]) -> Any:
    arguments = {name: x for name, x in arguments.items() if x is not function.defaults[name]}
    for attr in function.portable.attrs.values() if function.portable else ():
        if attr["kind"] == "type" and arguments.get(attr["name"]) is not None:
            # A backend's own dtype could be neither saved nor given to another backend.
            arguments[attr["name"]] = keras.backend.standardize_dtype(arguments[attr["name"]])
    # Keras would trace the members of a list that it is called with, so constants are kept apart.
    symbolic = {name: x for name, x in arguments.items() if _is_symbolic(x)}
    constants = {name: x for name, x in arguments.items() if name not in (*symbolic, "name")}
    return _operation(function.package)(function.name, constants, arguments.get("name"))(**symbolic)


def _is_symbolic(value: Any) -> bool:
    return any(isinstance(x, keras.KerasTensor) for x in keras.tree.flatten(value))


def _infer(function: Any, arguments: dict[str, Any]) -> Any:
    from ._node import flat, groups_of, node_for, values_of

    def symbolic(shape: Any, dtype: str) -> Any:
        return keras.KerasTensor([n if isinstance(n, int) else None for n in shape], dtype)

    op = function.portable
    op.require("JAX" if keras.backend.backend() == "jax" else "PyTorch")
    groups = groups_of(op.inputs, [arguments.get(name) for name in op.parameters])
    groups = op.converted(groups, keras.KerasTensor, lambda x, dtype: symbolic(x.shape, dtype))
    node = node_for(op, op.attrs_json(arguments, {}), groups)
    outputs = (symbolic(spec.shape, spec.dtype) for spec in node.infer(flat(groups)))
    return function.result(values_of(op.outputs, node.outputs(outputs)))


@functools.cache
def _operation(package: str) -> Any:
    class CustomOp(keras.Operation):  # type: ignore[misc]
        """A .keras file has this class's name, and the function's."""

        def __init__(self, function: str, constants: Any, name: str | None = None) -> None:
            super().__init__(name=name)
            self.function, self.constants = function, constants

        def call(self, **tensors: Any) -> Any:
            return _functions[package, self.function].public(**tensors, **self.constants)

        def compute_output_spec(self, **tensors: Any) -> Any:
            function = _functions[package, self.function]
            if function.portable is None or keras.backend.backend() == "tensorflow":
                return super().compute_output_spec(**tensors)  # It traces `call`.
            return _infer(function, tensors | self.constants)

        def get_config(self) -> dict[str, Any]:
            return {"function": self.function, "constants": self.constants, "name": self.name}

        @classmethod
        def from_config(cls, config: Any) -> Any:
            return cls(**keras.saving.deserialize_keras_object(config))

    return keras.saving.register_keras_serializable(package)(CustomOp)
