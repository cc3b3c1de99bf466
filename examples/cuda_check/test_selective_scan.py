"""selective_scan and its gradients beside the recurrence, which PyTorch runs on the CPU."""

import example_ops as ops
import numpy as np
import pytest
import torch
from conftest import Torch

RANDOM = np.random.default_rng(0)


def make_inputs(shape, states):
    x, delta = RANDOM.standard_normal((2, *shape), np.float32)
    b, c = RANDOM.standard_normal((2, *shape[:-1], states), np.float32)
    a = -RANDOM.random((shape[-1], states), np.float32)
    return x, delta, a, b, c, RANDOM.standard_normal(shape[-1], np.float32)


def recurrence(x, delta, a, b, c, bias):
    step, h, y = torch.nn.functional.softplus(delta + bias).double(), 0, []
    for t in range(x.shape[-2]):
        now = step[..., t, :, None]
        h = torch.exp(now * a) * h + now * x[..., t, :, None] * b[..., t, None, :]
        y.append((h * c[..., t, None, :]).sum(-1))
    return torch.stack(y, -2).float()


def compare(framework, function, shape, states):
    inputs = make_inputs(shape, states)
    for upstream in (None, RANDOM.standard_normal(shape, np.float32)):
        expected = Torch("cpu").call(recurrence, inputs, upstream)
        framework.expect(function, inputs, expected, 1e-4, upstream)


@pytest.mark.parametrize(("shape", "states"), [((4, 2), 19), ((2, 3, 100, 130), 16)])
def test_scan(framework, shape, states):
    compare(framework, ops.selective_scan, shape, states)


def test_torch_compile(device):
    compiled = torch.compile(lambda *inputs: ops.selective_scan(*inputs), fullgraph=True)
    compare(Torch(device), compiled, (2, 5, 3), 4)
