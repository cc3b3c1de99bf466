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
    SparseBatchNormalization,
    SparseGlobalAveragePooling,
    SparseGlobalMaxPooling,
    SparseMasking,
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

    def normalize(sites, x):
        return SparseBatchNormalization(momentum=0.5, dtype=policy)([*sites, x])

    def block(sites, x):
        x = SubmanifoldSparseConv(8, dtype=policy)([*sites, x])
        return keras.ops.relu(normalize(sites, x + 1))  # Both drop Keras' mask.

    skip = block(sites, features)
    *cells, x = pooling(4, dtype=policy)([*sites, skip])
    x = block(cells, normalize(cells, x))
    x = SparseUnpooling(4, dtype=policy)([*sites, *cells, x])
    x = keras.layers.Concatenate()([skip, normalize(sites, skip + x)])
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
        inputs[2][np.arange(rows) >= inputs[1][:, None]] = np.nan
        output = model(inputs, training=True)
        loss = keras.losses.MeanSquaredError()(targets[..., None], output)
        results.append([output[:, :24], loss, *model.non_trainable_weights])
    for pair in zip(*results, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-3, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Model doesn't support")
@pytest.mark.slow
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


def normalize(rows):
    mean, variance = tf.nn.moments(tf.concat(rows, 0), [0])
    return [(item - mean) / tf.sqrt(variance + 1e-3) + 2 for item in rows]


def reduce_items(reduce):
    return lambda rows: [reduce(item, 0) if len(item) else tf.zeros(2, item.dtype) for item in rows]


# Each layer, its options, and what it makes of a list of each item's valid rows.
COUNTING_LAYERS = [
    (SparseMasking, {}, list),
    (SparseBatchNormalization, {"beta_initializer": keras.initializers.Constant(2)}, normalize),
    (SparseGlobalAveragePooling, {}, reduce_items(tf.reduce_mean)),
    (SparseGlobalMaxPooling, {}, reduce_items(tf.reduce_max)),
]
COUNTING_CLASSES = [kind for kind, *_ in COUNTING_LAYERS]


def in_each_mode(function):
    """Return it as it is, as a graph for any B and N, and under XLA where there is one."""
    specs = [tf.TensorSpec(shape, tf.int32) for shape in ([None, None, 2], [None])]
    specs.append(tf.TensorSpec([None, None, 2]))
    modes = {False, bool(_ops.xla_ops)}
    return [function, *(tf.function(function, specs, False, jit_compile) for jit_compile in modes)]


def make_padded(counts, rows):
    """The valid features are negative, so that a zero from the padding would be the maximum."""
    features = np.float32(np.random.default_rng(0).uniform(-9, -1, (len(counts), rows, 2)))
    padding = np.arange(rows) >= np.int32(counts)[:, None]
    features[padding] = np.resize([np.nan, np.inf, -np.inf, 1e30, 7], features[padding].shape)
    coordinates = tf.zeros([len(counts), rows, 2], tf.int32)
    return [coordinates, tf.constant(counts, tf.int32), tf.constant(features)]


@pytest.mark.parametrize(
    ("policy", "tolerance"),
    [
        ("float32", 1e-4),
        pytest.param("mixed_float16", 1e-2, marks=pytest.mark.slow),
        pytest.param("float64", 1e-4, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize(("kind", "options", "reference"), COUNTING_LAYERS)
def test_only_valid_rows_reach_results_and_gradients(kind, options, reference, policy, tolerance):
    counts = [3, 0, 6, 1]
    inputs, layer = make_padded(counts, 6), kind(dtype=policy, **options)
    assert layer(inputs).dtype == layer.compute_dtype

    def differentiate(function, features):
        with tf.GradientTape() as tape:
            tape.watch(features)
            output = tf.cast(function(features), tf.float32)
            loss = tf.reduce_sum(tf.exp(output / 4))
        return output, tf.convert_to_tensor(tape.gradient(loss, features))

    def without_padding(features):
        items = reference([features[item, :count] for item, count in enumerate(counts)])
        return tf.ragged.stack(items).to_tensor() if items[0].ndim == 2 else tf.stack(items)

    def run(coordinates, counts, features):
        return differentiate(lambda x: layer([coordinates, counts, x], training=True), features)

    expected = differentiate(without_padding, inputs[2])
    for function in in_each_mode(run):
        for pair in zip(function(*inputs), expected, strict=True):
            np.testing.assert_allclose(*pair, atol=tolerance, equal_nan=False)


@pytest.mark.parametrize("kind", COUNTING_CLASSES)
def test_batches_without_valid_rows_and_wrong_counts(kind):
    layer, inputs = kind(), make_padded([2, 3], 3)
    layer(inputs, training=True)
    weights = layer.get_weights()
    for function in in_each_mode(lambda c, n, x: layer([c, n, x], training=True)):
        for counts, rows in [([0, 0], 3), ([0, 0], 0), ([], 3)]:
            output = function(*make_padded(counts, rows)).numpy()
            assert len(output) == len(counts)
            assert not output.any()
            np.testing.assert_array_equal(layer.get_weights(), weights)
    for function in in_each_mode(lambda c, n, x: layer([c, n, x])):
        for count in (-1, 4):
            with pytest.raises(tf.errors.OpError, match="Pass a count from 0 to 3"):
                function(inputs[0], tf.constant([2, count]), inputs[2]).numpy()


def test_batch_normalization_learns_what_keras_does_without_padding():
    inputs = make_padded([3, 0, 6], 6)
    valid = np.arange(6) < inputs[1].numpy()[:, None]
    sparse, dense = SparseBatchNormalization(momentum=0.5), keras.layers.BatchNormalization(-1, 0.5)
    sparse(inputs)
    for function in in_each_mode(lambda c, n, x: sparse([c, n, x], training=True)):
        function(*inputs)
        dense(inputs[2][valid], training=True)
        np.testing.assert_allclose(sparse.get_weights(), dense.get_weights(), rtol=1e-5)
    sparse.trainable = False
    np.testing.assert_allclose(
        sparse(inputs, training=True)[valid], dense(inputs[2][valid]), atol=1e-5
    )


@pytest.mark.parametrize("options", [{"axis": 1}, {"synchronized": True}])
def test_options_that_batch_normalization_lacks(options):
    with pytest.raises(ValueError, match="Leave out axis and synchronized"):
        SparseBatchNormalization(**options)


def test_a_mean_of_many_rows_does_not_overflow_float16():
    inputs = [
        tf.zeros([1, 70000, 2], tf.int32),
        tf.constant([69999]),
        tf.ones([1, 70000, 1], "half"),
    ]
    assert SparseGlobalAveragePooling(dtype="mixed_float16")(inputs).numpy().tolist() == [[1]]


@pytest.mark.slow
def test_training_does_not_depend_on_padding_after_saving_and_loading(tmp_path):
    keras.utils.set_random_seed(0)
    sites = [keras.Input((None, 2), dtype="int32"), keras.Input((), dtype="int32")]
    features = keras.Input((None, 2))
    x = keras.layers.Dense(2)(SparseMasking()([*sites, features]))
    x = SparseBatchNormalization(momentum=0.5)([*sites, x + 1]) + 1
    outputs = [kind()([*sites, x]) for kind in COUNTING_CLASSES]
    keras.Model([*sites, features], outputs).save(tmp_path / "model.keras")

    results = []
    coordinates, counts, padded = make_padded([3, 0, 5], 40)
    for rows in (5, 40):
        model = keras.saving.load_model(tmp_path / "model.keras")
        model.compile("sgd", ["mse"] * 4, jit_compile=rows == 40 and bool(_ops.xla_ops))
        inputs = [coordinates[:, :rows], counts, padded[:, :rows]]
        targets = [tf.ones_like(output) / 2 for output in model(inputs)]
        results.append([model.train_on_batch(inputs, targets), *model.get_weights()])
    for pair in zip(*results, strict=True):
        np.testing.assert_allclose(*pair, atol=1e-4, equal_nan=False)

    model.export(tmp_path / "saved_model")
    exported = tf.saved_model.load(str(tmp_path / "saved_model"))
    for pair in zip(exported.serve(inputs), model(inputs), strict=True):
        np.testing.assert_allclose(*pair, atol=1e-5, equal_nan=False)
