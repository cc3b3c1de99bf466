"""A Keras 3 layer for compact bilinear pooling."""

from __future__ import annotations

from typing import Any

import keras

from . import _ops
from ._pooling import compact_bilinear_pooling_layer

__all__ = ["CompactBilinearPooling"]

_cast = getattr(keras, "ops", keras.backend).cast  # Keras 2 has no keras.ops.


@keras.saving.register_keras_serializable("bilinear_fft")
class CompactBilinearPooling(keras.layers.Layer):
    """Pools a pair of NHWC tensors, or one with itself. It has no weights.

    The arguments are those of `compact_bilinear_pooling_layer`.
    """

    def __init__(
        self,
        output_dim: int,
        sum_pool: bool = True,
        *,
        seed_h_1: int = 1,
        seed_s_1: int = 3,
        seed_h_2: int = 5,
        seed_s_2: int = 7,
        compute_size: int = 128,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.autocast = False  # The op takes only float32.
        self.supports_jit = "CompactBilinearPool" in _ops.xla_ops
        self._options: dict[str, Any] = {
            "output_dim": output_dim,
            "sum_pool": sum_pool,
            "seed_h_1": seed_h_1,
            "seed_s_1": seed_s_1,
            "seed_h_2": seed_h_2,
            "seed_s_2": seed_s_2,
            "compute_size": compute_size,
        }

    def call(self, inputs: Any) -> Any:
        pair = inputs if isinstance(inputs, list | tuple) else (inputs, inputs)
        if len(pair) != 2:
            raise ValueError(f"Pass one tensor or a pair, not a list of {len(pair)}.")
        first, second = (_cast(tensor, "float32") for tensor in pair)
        top = compact_bilinear_pooling_layer(first, second, **self._options)
        # Sums of products overflow float16, so mixed precision gets float32.
        return _cast(top, self.variable_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._options}
