"""It runs the models that models.py has converted."""

import importlib

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, load_delegate


@pytest.mark.parametrize("name", ["bilinear_fft", "selective_scan"])
def test_values_with_a_resized_batch(name):
    delegate = load_delegate(importlib.import_module(f"{name}._ops").library_path)
    model = Interpreter(f"{name}.tflite", experimental_delegates=[delegate])
    (given,), (result,) = model.get_input_details(), model.get_output_details()
    saved = np.load(f"{name}-torch.npz")
    for batch in (1, 8, 3):
        x = saved["inputs"][:batch]
        model.resize_tensor_input(given["index"], x.shape)
        model.allocate_tensors()
        model.set_tensor(given["index"], x)
        model.invoke()
        expected = saved["outputs"][:batch]
        np.testing.assert_allclose(model.get_tensor(result["index"]), expected, 1e-4, 1e-5)
