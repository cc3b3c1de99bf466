from pathlib import Path

import keras
import numpy as np
import pytest
import sparse_conv
import tensorflow as tf
from sparse_conv import _ops

if keras.__version__.startswith("2."):
    pytest.skip("the layer needs Keras 3", allow_module_level=True)

from sparse_conv.layers import (
    SparseAveragePooling,
    SparseMaxPooling,
    SparseUnpooling,
    SubmanifoldSparseConv,
)

pytestmark = pytest.mark.usefixtures("device")


def make_inputs(dimensions):
    rng = np.random.default_rng(0)
    coordinates = rng.integers(0, 5, (8, 20, dimensions), np.int32)
    return [coordinates, rng.integers(0, 21, 8, np.int32), rng.standard_normal((8, 20, 2), "f")]


def make_model(dimensions):
    keras.utils.set_random_seed(0)
    sites = [keras.Input((None, dimensions), dtype="int32"), keras.Input((), dtype="int32")]
    features = keras.Input((None, 2))
    hidden = SubmanifoldSparseConv(4, (3, 1, 5)[:dimensions])([*sites, features])
    last = SubmanifoldSparseConv(2, use_bias=False, kernel_initializer="he_normal")
    return keras.Model([*sites, features], last([*sites, keras.layers.ReLU()(hidden)]))


def test_adds_the_bias_to_valid_rows_only():
    inputs = make_inputs(3)
    layer = SubmanifoldSparseConv(3)
    layer(inputs)
    layer.bias.assign([1, 2, 3])
    expected = sparse_conv.submanifold_sparse_conv3d(*inputs, layer.kernel.numpy()).numpy()
    expected[np.arange(20) < inputs[1][:, None]] += [1, 2, 3]
    np.testing.assert_allclose(layer(inputs), expected, rtol=1e-6)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_trains_saves_and_reloads(tmp_path, dimensions):
    model, inputs = make_model(dimensions), make_inputs(dimensions)
    assert model.output_shape == (None, None, 2)
    model.compile(keras.optimizers.Adam(0.03), "mse")
    targets = inputs[2] * (np.arange(20) < inputs[1][:, None])[..., None]
    losses = model.fit(inputs, targets, batch_size=3, epochs=8, verbose=0).history["loss"]
    assert losses[-1] < 0.7 * losses[0]

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.layers[-1].get_config() == model.layers[-1].get_config()
    np.testing.assert_array_equal(loaded.predict(inputs, verbose=0), model(inputs))


def test_a_file_from_an_earlier_release():
    stored = Path(__file__).with_name("stored")
    loaded = keras.saving.load_model(stored / "model.keras")
    inputs, results = np.load(stored / "inputs.npz"), np.load(stored / "results.npz")
    np.testing.assert_allclose(loaded(list(inputs.values())), results["arr_0"], atol=1e-6)
    convolutions = [layer for layer in loaded.layers if isinstance(layer, SubmanifoldSparseConv)]
    assert {layer.mask_padding for layer in convolutions} == {False}


def test_a_unet_with_masks_from_an_earlier_release():
    stored = Path(__file__).with_name("stored") / "unet"
    loaded = keras.saving.load_model(stored / "model.keras")
    inputs = list(np.load(stored / "inputs.npz").values())
    # Its batch normalizations read the masks only in training.
    for training, name in [(False, "results.npz"), (True, "training_results.npz")]:
        expected = np.load(stored / name).values()
        for pair in zip(loaded(inputs, training=training), expected, strict=True):
            np.testing.assert_allclose(*pair, atol=1e-4)


@pytest.mark.parametrize("mask_padding", [False, True])
def test_the_layers_after_it_count_the_padding_only_without_the_mask(mask_padding):
    inputs = make_inputs(3)
    layer = SubmanifoldSparseConv(3, mask_padding=mask_padding)
    features = SubmanifoldSparseConv.from_config(layer.get_config())(inputs)
    rows = inputs[1][0] if mask_padding else features.shape[1]
    mean = keras.layers.GlobalAveragePooling1D()(features)
    assert inputs[1][0] < features.shape[1]
    np.testing.assert_allclose(mean[0], features[0].numpy().sum(axis=0) / rows, atol=1e-6)


def test_activation_and_regularizers():
    inputs = make_inputs(3)
    penalties = {f"{name}_regularizer": keras.regularizers.L1(1) for name in ("kernel", "bias")}
    layer = SubmanifoldSparseConv(3, activation="sigmoid", activity_regularizer="l2", **penalties)
    layer = SubmanifoldSparseConv.from_config(layer.get_config())
    layer(inputs)
    layer.bias.assign([1, 2, 3])
    linear = sparse_conv.submanifold_sparse_conv3d(*inputs, layer.kernel.numpy()) + layer.bias
    expected = tf.sigmoid(linear).numpy() * (np.arange(20) < inputs[1][:, None])[..., None]
    np.testing.assert_allclose(layer(inputs), expected, rtol=1e-6)
    activity, *weights = map(float, layer.losses)
    assert activity > 0
    assert weights == pytest.approx([abs(layer.kernel.numpy()).sum(), 6])


def make_unet(pooling, policy="float32"):
    keras.utils.set_random_seed(0)
    sites = [keras.Input((None, 2), dtype="int32"), keras.Input((), dtype="int32")]
    features = keras.Input((None, 1))

    def block(sites, x):
        x = SubmanifoldSparseConv(8, dtype=policy)([*sites, x])
        return keras.layers.ReLU()(keras.layers.BatchNormalization(momentum=0.5)(x))

    skip = block(sites, features)
    *cells, x = pooling(4, dtype=policy)([*sites, skip])
    x = block(cells, keras.layers.BatchNormalization(momentum=0.5)(x))
    x = SparseUnpooling(4, dtype=policy)([*sites, *cells, x])
    x = keras.layers.Concatenate()([skip, keras.layers.BatchNormalization(momentum=0.5)(x)])
    return keras.Model([*sites, features], SubmanifoldSparseConv(1, 1)([*sites, block(sites, x)]))


def make_lines(rows):
    """Each item is a line with one marked site. The task is to find the sites in the cell that has
    the mark, or beside that cell, most of which are beyond the fine convolutions' reach.
    """
    rng = np.random.default_rng(0)
    counts = rng.integers(16, 25, 32, np.int32)
    marks, places = rng.integers(0, counts)[:, None], np.arange(rows, dtype=np.int32)
    coordinates = np.tile(np.c_[places, 0 * places], (32, 1, 1))
    targets = abs(places // 4 - marks // 4) <= 1
    return [coordinates, counts, np.float32(places == marks)[..., None]], np.float32(targets)


@pytest.mark.parametrize("pooling", [SparseMaxPooling, SparseAveragePooling])
def test_results_do_not_depend_on_padding(pooling):
    results = []
    for rows in (24, 90):
        model, (inputs, targets) = make_unet(pooling), make_lines(rows)
        output = model(inputs, training=True)
        loss = keras.losses.MeanSquaredError()(targets[..., None], output)
        results.append([output[:, :24], loss, *model.non_trainable_weights])
    for pair in zip(*results, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-3, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Model doesn't support")
def test_a_unet_trains_under_xla_where_there_is_one(tmp_path):
    model, (inputs, targets) = make_unet(SparseMaxPooling, "mixed_float16"), make_lines(24)
    loss = keras.losses.BinaryCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.03), loss, jit_compile=True)
    model.fit(inputs, targets[..., None], epochs=40, verbose=0)
    assert model.jit_compile == bool(_ops.xla_ops)
    valid = np.arange(24) < inputs[1][:, None]
    assert ((model(inputs)[..., 0].numpy() > 0) == targets)[valid].mean() > 0.99

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(inputs, training=True), model(inputs, training=True))


@pytest.mark.parametrize("policy", ["mixed_float16", "float64"])
def test_other_dtype_policies(policy):
    inputs = make_inputs(3)
    layer = SubmanifoldSparseConv(3, dtype=policy)
    output = layer(inputs)
    expected = sparse_conv.submanifold_sparse_conv3d(*inputs, layer.kernel.numpy())
    np.testing.assert_array_equal(output, tf.cast(expected, layer.compute_dtype), strict=True)


@pytest.mark.parametrize("kernel_size", [2, -1, (3, 3), (3, 4, 3)])
def test_a_wrong_kernel_size(kernel_size):
    with pytest.raises(ValueError, match="Pass an odd size, or 3 of them"):
        SubmanifoldSparseConv(3, kernel_size)(make_inputs(3))


@pytest.mark.parametrize("inputs", [make_inputs(4), make_inputs(3)[:2], make_inputs(3)[2]])
def test_wrong_inputs(inputs):
    with pytest.raises(ValueError, match="Pass a list of coordinates"):
        SubmanifoldSparseConv(3)(inputs)
