"""Earlier releases wrote the files in stored/, so they must never be written again."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from sparse_conv import _ops

STORED = Path(__file__).with_name("stored")


# The first of the outer folder's results is its Keras model's.
@pytest.mark.parametrize(("folder", "first"), [(STORED, 1), (STORED / "unet", 0)])
def test_a_saved_model_gives_the_same_numbers_with_and_without_xla(folder, first):
    module = tf.saved_model.load(str(folder / "saved_model"))
    inputs = list(np.load(folder / "inputs.npz").values())
    expected = list(np.load(folder / "results.npz").values())[first:]
    for jit_compile in {False, bool(_ops.xla_ops)}:
        results = tf.function(lambda *xs: module.run(*xs), jit_compile=jit_compile)(*inputs)
        for result, stored in zip(results, expected, strict=True):
            np.testing.assert_allclose(result, stored, rtol=0, atol=1e-5 * abs(stored).max())
