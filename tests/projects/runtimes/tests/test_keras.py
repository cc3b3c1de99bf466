"""KERAS_BACKEND chooses the backend."""

import subprocess
import sys

import dual
import keras
import numpy as np
import ops
from cases import GAIN, X, rms_norm


@keras.saving.register_keras_serializable("test")
class Norm(keras.layers.Layer):
    def build(self, shape):
        self.gain = self.add_weight(shape=shape[-1:], initializer="ones")

    def call(self, x):
        return ops.rms_norm(x, self.gain)


def test_a_layer_trains_saves_and_loads(tmp_path):
    model = keras.Sequential([keras.Input((2, 3)), Norm()])
    model.compile(keras.optimizers.SGD(0.5), "mse")
    model.fit(X, rms_norm(X, GAIN), epochs=40, verbose=0)
    model.save(tmp_path / "model.keras")
    (weights,) = keras.saving.load_model(tmp_path / "model.keras").get_weights()
    np.testing.assert_allclose(weights, GAIN, 1e-3)


def test_symbolic_tensors(tmp_path):
    given = keras.Input((2, 3))
    normal = ops.rms_norm(given, GAIN, epsilon=1, name="norm")
    gate, y = ops.Swish(x=dual.affine(normal, 2, [1, 1, 0]))
    columns = ops.columns(keras.ops.sum(y + gate, 1), 3)
    outputs = [normal, ops.convert(ops.copy_all(columns)[2], np.float16)]
    assert [(x.shape, x.dtype) for x in outputs] == [
        ((None, 2, 3), "float32"),
        ((None,), "float16"),
    ]
    assert ops.strided(keras.Input((5, None)), 2).shape == (None, 5, None)
    assert ops.rms_norm(keras.Input((None,)), GAIN).shape == (None, 3)
    model = keras.Model(given, outputs)
    results = model.predict(X, verbose=0)
    np.testing.assert_allclose(results[0], rms_norm(X, GAIN, 1), 1e-5)
    assert results[1].tolist() == [1] * 4
    model.save(tmp_path / "model.keras")
    code = f"""import dual, ops, keras
model = keras.saving.load_model({str(tmp_path / "model.keras")!r})
assert abs(model.predict(keras.ops.ones((1, 2, 3)))[0][0, 0, 0] ** 2 - 0.5) < 1e-5"""
    subprocess.run([sys.executable, "-c", code], check=True)
