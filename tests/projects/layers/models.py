"""A model around each example's layer. The argument names a step, and KERAS_BACKEND a backend."""

import importlib.util
import pathlib
import sys

import keras
import numpy as np
from bilinear_fft.layers import CompactBilinearPooling
from selective_scan.layers import SelectiveScan

BACKEND = keras.backend.backend()
assert bool(importlib.util.find_spec("tensorflow")) == (BACKEND == "tensorflow")


def pooling():
    images = keras.Input((None, None, 4))
    pooled = CompactBilinearPooling(16)([keras.layers.Dense(n)(images) for n in (5, 6)])
    assert pooled.shape == (None, 16)
    return keras.Model(images, keras.layers.Dense(1)(pooled))


def scan():
    layers = [keras.layers.Dense(8), SelectiveScan(4), keras.layers.Dense(1)]
    return keras.Sequential([keras.Input((None, 4)), *layers])


MODELS = {"bilinear_fft": (pooling, (8, 3, 2, 4)), "selective_scan": (scan, (8, 6, 4))}


def train(name):
    make, shape = MODELS[name]
    model, random = make(), np.random.default_rng(0)
    # Each backend has its own random numbers.
    start = [random.normal(0, 0.3, weight.shape) for weight in model.weights]
    model.set_weights(start)
    x = random.standard_normal(shape, np.float32)
    y = random.standard_normal(model(x).shape, np.float32)
    model.compile(keras.optimizers.SGD(0.002), "mse")
    history = model.fit(x, y, batch_size=4, epochs=10, shuffle=False, verbose=0).history
    model.save(f"{name}-{BACKEND}.keras")
    weights = model.get_weights()
    np.savez(
        f"{name}-{BACKEND}.npz",
        inputs=x,
        outputs=model.predict_on_batch(x),
        losses=history["loss"],
        weights=np.concatenate(weights, axis=None),
        changes=[abs(new - old).max() for new, old in zip(weights, start, strict=True)],
    )


def load(name):
    for backend in ("tensorflow", "jax", "torch"):
        # Keras saves the optimizer of its PyTorch backend as a class that needs PyTorch.
        model = keras.saving.load_model(f"{name}-{backend}.keras", compile=False)
        saved = np.load(f"{name}-{backend}.npz")
        outputs = model.predict_on_batch(saved["inputs"])
        np.testing.assert_allclose(outputs, saved["outputs"], rtol=1e-4, atol=1e-5)


def convert(name):
    import tensorflow as tf

    model = keras.saving.load_model(f"{name}-torch.keras", compile=False)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.allow_custom_ops = True
    pathlib.Path(f"{name}.tflite").write_bytes(converter.convert())


for name in MODELS:
    {"train": train, "load": load, "convert": convert}[sys.argv[1]](name)
