import keras
import numpy as np
import pytest
from selective_scan.layers import SelectiveScan


@pytest.mark.parametrize(
    "policy", ["float32", pytest.param("mixed_bfloat16", marks=pytest.mark.slow)]
)
def test_a_model_learns_to_remember_and_is_saved(tmp_path, policy):
    keras.utils.set_random_seed(0)
    x = np.random.default_rng(0).normal(size=(64, 6, 1)).astype(np.float32)
    # No layer but the scan sees the past.
    y = np.cumsum(x, axis=1) - x
    layers = [keras.layers.Dense(8), SelectiveScan(4, dtype=policy), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((None, 1)), *layers])
    model.compile(keras.optimizers.Adam(0.03), "mse")
    losses = [model.train_on_batch(x, y) for _ in range(300)]
    assert float(np.mean((model.predict_on_batch(x) - y) ** 2)) < y.var() / 4 < losses[0]
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(x), model(x))
