"""The Keras 3 layers. Import this module before loading a model that holds them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from . import (
    _ops,
    average_pool,
    max_pool,
    submanifold_sparse_conv2d,
    submanifold_sparse_conv3d,
    unpool,
)

if keras.__version__.startswith("2."):
    raise ImportError(
        f"sparse_conv.layers needs Keras 3, and this is Keras {keras.__version__}. "
        "Use TensorFlow 2.16 or later, or call the functions in sparse_conv."
    )

__all__ = [
    "SparseAveragePooling",
    "SparseBatchNormalization",
    "SparseGlobalAveragePooling",
    "SparseGlobalMaxPooling",
    "SparseMasking",
    "SparseMaxPooling",
    "SparseUnpooling",
    "SubmanifoldSparseConv",
]

Shape = tuple[int | None, ...]
_CONVOLUTIONS = {2: submanifold_sparse_conv2d, 3: submanifold_sparse_conv3d}
_serializable = keras.saving.register_keras_serializable(package="sparse_conv")


class _SparseLayer(keras.layers.Layer):
    """Its first two inputs are coordinates and counts. Its features carry a mask of valid rows."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_jit = bool(_ops.xla_ops)
        self.autocast = False  # The ops compute in float32 under any dtype policy.

    def compute_mask(self, inputs: Sequence[Any], previous_mask: Any = None) -> Any:
        return _valid_rows(*inputs[:2])


@_serializable
class SubmanifoldSparseConv(_SparseLayer):
    """Map `[coordinates, num_valid_coordinates, features]` to new features at the same sites.

    The coordinates' last size makes it 2D or 3D. Ignored rows give zero, with a bias and an
    activation too.

    Args:
        filters: The output's channels.
        kernel_size: An odd size, or one for each axis.
        activation: A Keras activation, or its name.
        use_bias: Whether to add a learned vector to each valid row.
        kernel_initializer: A Keras initializer, or its name.
        kernel_regularizer: A Keras regularizer, or its name.
        bias_regularizer: The same for the bias.
        activity_regularizer: The same for the output.
        mask_padding: Whether the output carries a Keras mask of the valid rows.
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int | Sequence[int] = 3,
        *,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: str | keras.Initializer = "glorot_uniform",
        kernel_regularizer: str | keras.Regularizer | None = None,
        bias_regularizer: str | keras.Regularizer | None = None,
        activity_regularizer: str | keras.Regularizer | None = None,
        mask_padding: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(activity_regularizer=activity_regularizer, **kwargs)
        self.filters = filters
        self.kernel_size = tuple(kernel_size) if isinstance(kernel_size, Sequence) else kernel_size
        self.activation = keras.activations.get(activation)
        self.use_bias = use_bias
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        self.mask_padding = mask_padding

    def build(self, input_shape: Sequence[Shape]) -> None:
        dimensions, channels = _read_shapes(input_shape)
        sizes = self.kernel_size
        if not isinstance(sizes, Sequence):
            sizes = (sizes,) * dimensions
        if len(sizes) != dimensions or any(size < 1 or size % 2 == 0 for size in sizes):
            raise ValueError(
                f"kernel_size is {self.kernel_size}. Pass an odd size, or {dimensions} of them."
            )
        shape = (*sizes, channels, self.filters)
        self.kernel = self._add("kernel", shape, self.kernel_initializer, self.kernel_regularizer)
        self.bias = None
        if self.use_bias:
            self.bias = self._add("bias", (self.filters,), "zeros", self.bias_regularizer)

    def _add(self, name: str, shape: Shape, initializer: Any, regularizer: Any) -> keras.Variable:
        return self.add_weight(
            shape, initializer, "float32", autocast=False, regularizer=regularizer, name=name
        )

    def call(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        coordinates, counts, features = inputs
        convolve = _CONVOLUTIONS[len(self.kernel.shape) - 2]
        kernel = tf.convert_to_tensor(self.kernel)
        output = convolve(coordinates, counts, tf.cast(features, tf.float32), kernel)
        if self.use_bias:
            output += self.bias
        output = tf.where(_valid_rows(coordinates, counts)[..., None], self.activation(output), 0.0)
        return tf.cast(output, self.compute_dtype)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return (*input_shape[2][:2], self.filters)

    def compute_mask(self, inputs: Sequence[Any], previous_mask: Any = None) -> Any:
        return super().compute_mask(inputs) if self.mask_padding else None

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        # A file without this key was trained with no mask, which the layers after it would notice.
        return super().from_config({"mask_padding": False, **config})

    def get_config(self) -> dict[str, Any]:
        regularizers = ("kernel_regularizer", "bias_regularizer", "activity_regularizer")
        return {
            **super().get_config(),
            "filters": self.filters,
            "kernel_size": self.kernel_size,
            "activation": keras.activations.serialize(self.activation),
            "use_bias": self.use_bias,
            "mask_padding": self.mask_padding,
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            **{name: keras.regularizers.serialize(getattr(self, name)) for name in regularizers},
        }


class _StridedLayer(_SparseLayer):
    def __init__(self, stride: int | Sequence[int] = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stride = tuple(stride) if isinstance(stride, Sequence) else stride

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "stride": self.stride}


class _Pooling(_StridedLayer):
    _pool: Any

    def build(self, input_shape: Sequence[Shape]) -> None:
        _read_shapes(input_shape)

    def call(self, inputs: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        *sites, features = self._pool(*inputs[:2], tf.cast(inputs[2], tf.float32), self.stride)
        return [*sites, tf.cast(features, self.compute_dtype)]

    def compute_output_spec(self, inputs: Sequence[keras.KerasTensor]) -> list[keras.KerasTensor]:
        dtypes = ("int32", "int32", self.compute_dtype)
        return [keras.KerasTensor(x.shape, dtype) for x, dtype in zip(inputs, dtypes, strict=True)]

    def compute_mask(self, inputs: Sequence[Any], previous_mask: Any = None) -> Any:
        """Return no mask. It depends on the outputs, so __call__ sets it."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        outputs = super().__call__(*args, **kwargs)
        outputs[2]._keras_mask = _valid_rows(*outputs[:2])
        return outputs


@_serializable
class SparseMaxPooling(_Pooling):
    """Map `[coordinates, num_valid_coordinates, features]` to the same three on a coarser grid.

    Args:
        stride: A cell's size, or one for each axis. See `sparse_conv.max_pool`.
    """

    _pool = staticmethod(max_pool)


@_serializable
class SparseAveragePooling(_Pooling):
    """Like `SparseMaxPooling`, with the mean of each cell's rows."""

    _pool = staticmethod(average_pool)


@_serializable
class SparseUnpooling(_StridedLayer):
    """Map the fine coordinates and counts, and then a pooling layer's three, to fine features.

    Args:
        stride: That of the pooling. See `sparse_conv.unpool`.
    """

    def build(self, input_shape: Sequence[Shape]) -> None:
        if len(input_shape) != 5:
            raise ValueError(
                f"The inputs have the shapes {input_shape}. Pass a list of the fine coordinates "
                "and counts, and the pooled coordinates, counts and features."
            )

    def call(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        coordinates, counts, cells, cell_counts, features = inputs
        features = tf.cast(features, tf.float32)
        output = unpool(coordinates, counts, cells, cell_counts, features, self.stride)
        return tf.cast(output, self.compute_dtype)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return (*input_shape[0][:2], input_shape[4][2])


@_serializable
class SparseMasking(_SparseLayer):
    """Map `[coordinates, num_valid_coordinates, features]` to the same features with zeros in the
    ignored rows, and with the mask that Keras' own layers and losses read.
    """

    def build(self, input_shape: Sequence[Shape]) -> None:
        _read_shapes(input_shape)

    def call(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        features, _ = _clear_padding(inputs, self.compute_dtype)
        return tf.cast(features, self.compute_dtype)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return input_shape[2]


@_serializable
class SparseBatchNormalization(_SparseLayer, keras.layers.BatchNormalization):
    """Normalize `[coordinates, num_valid_coordinates, features]` over the batch's valid rows.

    It has the keywords and the weights of Keras' layer. Ignored rows give zero, and a batch with
    no valid row leaves the moving statistics as they were.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # With a mask, Keras would silently ignore `synchronized`.
        if self.axis not in (-1, 2) or self.synchronized:
            raise ValueError(
                "SparseBatchNormalization normalizes each channel, on each replica alone. "
                "Leave out axis and synchronized."
            )

    def build(self, input_shape: Sequence[Shape]) -> None:
        _read_shapes(input_shape)
        super().build(input_shape[2])
        self.input_spec = None  # Keras' own is for a single tensor.

    def call(self, inputs: Sequence[tf.Tensor], training: bool | None = None) -> tf.Tensor:
        features, valid = _clear_padding(inputs, self.compute_dtype)
        statistics = self.non_trainable_weights if training and self.trainable else []
        before = [tf.identity(statistic.value) for statistic in statistics]
        output = super().call(features, training=training, mask=valid[..., 0])
        # Keras takes a batch with no valid row to have a mean and a variance of zero.
        for statistic, value in zip(statistics, before, strict=True):
            statistic.assign(tf.where(tf.reduce_any(valid), statistic.value, value))
        return tf.cast(tf.where(valid, output, tf.zeros((), output.dtype)), self.compute_dtype)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return input_shape[2]


class _GlobalPooling(_SparseLayer):
    def build(self, input_shape: Sequence[Shape]) -> None:
        _read_shapes(input_shape)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return input_shape[2][0], input_shape[2][2]

    def compute_mask(self, inputs: Sequence[Any], previous_mask: Any = None) -> Any:
        """Return no mask, as the output has no padding."""


@_serializable
class SparseGlobalAveragePooling(_GlobalPooling):
    """Map `[coordinates, num_valid_coordinates, features]` to [B, C]: the mean of each item's valid
    rows, or zeros if it has none.
    """

    def call(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        features, _ = _clear_padding(inputs, self.compute_dtype)
        counts = tf.cast(tf.maximum(inputs[1], 1), features.dtype)
        return tf.cast(tf.reduce_sum(features, axis=1) / counts[:, None], self.compute_dtype)


@_serializable
class SparseGlobalMaxPooling(_GlobalPooling):
    """Like `SparseGlobalAveragePooling`, with each channel's maximum."""

    def call(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        features, valid = _clear_padding(inputs, self.compute_dtype)
        maxima = tf.reduce_max(tf.where(valid, features, -math.inf), axis=1)
        return tf.cast(tf.where(inputs[1][:, None] > 0, maxima, 0.0), self.compute_dtype)


def _clear_padding(inputs: Sequence[tf.Tensor], dtype: str) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the features with zeros in the ignored rows, and a mask [B, N, 1] of the others.

    The features have at least the precision of float32, as sums over the rows overflow float16.
    """
    _, counts, features = inputs
    features = tf.cast(features, tf.float64 if dtype == "float64" else tf.float32)
    # Unpooling a single cell marks the valid rows. Unlike a comparison or an assertion, the op
    # refuses a wrong count under XLA too.
    batch, rows = tf.shape(features)[0], tf.shape(features)[1]
    cell = tf.zeros([batch, 1, 2], tf.int32), tf.ones([batch], tf.int32), tf.ones([batch, 1, 1])
    valid = unpool(tf.zeros([batch, rows, 2], tf.int32), counts, *cell) > 0
    return tf.where(valid, features, tf.zeros((), features.dtype)), valid


def _valid_rows(coordinates: Any, counts: Any) -> Any:
    """Return a mask [B, N]. It uses Keras' ops, as the tensors may be symbolic and N unknown."""
    numbers = keras.ops.cumsum(keras.ops.ones_like(keras.ops.sum(coordinates, axis=2)), axis=1)
    return keras.ops.less_equal(numbers, keras.ops.expand_dims(counts, 1))


def _read_shapes(shapes: Sequence[Shape]) -> tuple[int, int]:
    """Return the inputs' dimensions and channels."""
    match shapes:
        case [[_, _, 2 | 3 as dimensions], [_], [_, _, int(channels)]]:
            return dimensions, channels
    raise ValueError(
        f"The inputs have the shapes {shapes}. Pass a list of coordinates [B, N, 2 or 3], "
        "counts [B] and features [B, N, C], with C known."
    )
