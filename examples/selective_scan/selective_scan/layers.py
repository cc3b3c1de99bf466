"""A Keras 3 layer around the scan."""

from __future__ import annotations

import math
from typing import Any

import keras
from keras import ops

from . import _ops

__all__ = ["SelectiveScan"]


@keras.saving.register_keras_serializable("selective_scan")
class SelectiveScan(keras.layers.Layer):
    """The state space layer of a Mamba block, for inputs of the shape [batch, length, channels].

    It projects each input to the scan's delta, b and c, and adds the input to the result.
    """

    def __init__(self, states: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.states = states
        self.supports_jit = "SelectiveScan" in _ops.xla_ops

    def build(self, shape: tuple[int, ...]) -> None:
        channels = shape[-1]
        self.projection = self.add_weight(
            name="projection", shape=(channels, channels + 2 * self.states)
        )
        self.skip = self.add_weight(name="skip", shape=(channels,), initializer="ones")
        # As in the paper, the rates start as 1, 2, 3 and so on, and the steps from 0.001 to 0.1.
        rates = [math.log(n + 1) for n in range(self.states)]
        self.log_rates = self.add_weight(
            name="log_rates",
            shape=(channels, self.states),
            initializer=lambda shape, dtype: ops.tile(ops.array([rates], dtype), (channels, 1)),
            autocast=False,
        )
        steps = keras.initializers.RandomUniform(math.log(0.001), math.log(0.1))
        self.bias = self.add_weight(
            name="bias", shape=(channels,), initializer=steps, autocast=False
        )

    def call(self, x: Any) -> Any:
        channels = x.shape[-1]
        # The op has no kernel for float16, and none for float64.
        dtype = "bfloat16" if self.compute_dtype == "bfloat16" else "float32"
        projected = ops.cast(ops.matmul(x, self.projection), dtype)
        delta, b, c = ops.split(projected, [channels, channels + self.states], axis=-1)
        a, bias = (ops.cast(weight, "float32") for weight in (-ops.exp(self.log_rates), self.bias))
        y = _ops.selective_scan(ops.cast(x, dtype), delta, a, b, c, bias)
        return ops.cast(y, self.compute_dtype) + x * self.skip

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "states": self.states}
