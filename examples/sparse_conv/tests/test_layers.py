import keras
import numpy as np
import pytest
import sparse_conv
import tensorflow as tf

if keras.__version__.startswith("2."):
    pytest.skip("the layer needs Keras 3", allow_module_level=True)

from sparse_conv.layers import SubmanifoldSparseConv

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


def test_keras_leaves_xla_off():
    model = make_model(3)
    with pytest.warns(UserWarning, match="jit_compile"):
        model.compile(loss="mse", jit_compile=True)
    assert model.predict(make_inputs(3), verbose=0).shape == (8, 20, 2)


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
