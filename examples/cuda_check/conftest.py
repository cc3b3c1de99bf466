"""The fixture `framework` calls a function with JAX's or PyTorch's tensors on the GPU."""

import contextlib
import functools
import os

import jax
import numpy as np
import pytest
import torch

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch needs memory too.
jax.config.update("jax_enable_x64", True)


def pytest_addoption(parser):
    parser.addoption("--cpu", action="store_true", help="run the CPU kernels, and no CUDA kernel")


def pytest_configure(config):
    found = {"JAX": jax.default_backend() == "gpu", "PyTorch": torch.cuda.is_available()}
    if not (config.option.cpu or all(found.values())):
        names = " or ".join(name for name in found if not found[name])
        raise pytest.UsageError(f"There is no GPU for {names}. --cpu checks only the CPU kernels.")


def pytest_terminal_summary(terminalreporter, config):
    device = "the CPU: no CUDA kernel ran" if config.option.cpu else torch.cuda.get_device_name()
    terminalreporter.line(f"JAX {jax.__version__} and PyTorch {torch.__version__}, on {device}")


class Framework:
    def __init__(self, device):
        self.device = device

    def expect(self, function, inputs, expected, tolerance, upstream=None, **attrs):
        """Compare the outputs, or the gradients for `upstream`. A second call must be equal."""
        call = functools.partial(self.call, functools.partial(function, **attrs), inputs, upstream)
        for first, second, exact in zip(call(), call(), expected, strict=True):
            scale = 0 if first.dtype.kind == "i" else np.abs(exact).max(initial=0)
            np.testing.assert_allclose(first, exact, rtol=0, atol=tolerance * scale)
            np.testing.assert_array_equal(first, second)


class Jax(Framework):
    def call(self, function, inputs, upstream=None):
        def gradients(*arrays):
            return jax.vjp(function, *arrays)[1](upstream)

        arrays = jax.device_put(list(inputs), jax.devices(self.device)[0])
        results = jax.jit(function if upstream is None else gradients)(*arrays)
        return [np.asarray(x) for x in jax.tree.leaves(results) if x.dtype != jax.float0]


class Torch(Framework):
    def call(self, function, inputs, upstream=None):
        on_gpu = self.device == "cuda"
        with torch.cuda.stream(torch.cuda.Stream()) if on_gpu else contextlib.nullcontext():
            tensors = [torch.tensor(x, device=self.device) for x in inputs]
            floats = [x for x in tensors if x.is_floating_point() and upstream is not None]
            for x in floats:
                x.requires_grad_()
            results = function(*tensors)
            if upstream is not None:
                given = torch.tensor(upstream, device=self.device)
                results = torch.autograd.grad(results, floats, given)
            return [x.cpu().numpy() for x in jax.tree.leaves(results)]


@pytest.fixture
def device(request):
    return "cpu" if request.config.option.cpu else "cuda"


@pytest.fixture(params=[Jax, Torch])
def framework(request, device):
    return request.param(device)
