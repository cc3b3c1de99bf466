"""PyTorch's own kernels have no PTX for the emulator, so it only allocates and copies."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import ops
import pytest
import torch
import without_cuda
from cases import CASES, X
from numpy.testing import assert_allclose


@pytest.fixture(params=["cuda:0", "cuda:1"])
def x(request):
    return torch.tensor(X, device=request.param)


@pytest.mark.parametrize("name", CASES)
def test_values(x, name):
    function, expected = CASES[name]
    assert function(x).device == x.device
    assert_allclose(function(x).cpu(), expected)


@pytest.mark.parametrize("name", CASES)
def test_the_current_stream(x, name):
    """The emulator runs only the stream that is waited for."""
    function, expected = CASES[name]
    with torch.cuda.stream(torch.cuda.Stream(x.device)):
        same = ops.add_in_steps(ops.affine(x, sign=1, extra=-1), 1)
        assert_allclose(function(same).cpu(), expected)


def test_the_device_is_the_tensors(x):
    for current in (0, 1):
        with torch.cuda.device(current):
            assert ops.devices(x).tolist() == [x.device.index] * 2
            assert torch.cuda.current_device() == current


def test_each_device_and_stream_has_its_own_state():
    addresses = set()
    for device in ("cuda:0", "cuda:1"):
        x = torch.tensor(X, device=device)
        for stream in 2 * [torch.cuda.default_stream(device), torch.cuda.Stream(device)]:
            with torch.cuda.stream(stream):
                addresses.add(ops.state_address(x).cpu().item())
    assert len(addresses) == 4


@pytest.mark.parametrize("name", CASES)
def test_a_thread_that_has_not_used_cuda(x, name):
    function, expected = CASES[name]
    with ThreadPoolExecutor(1) as pool:
        assert_allclose(pool.submit(function, x).result().cpu(), expected)


def test_cufft(x):
    given = torch.tensor(X + 1j, device=x.device)
    assert_allclose(ops.fourier(given).cpu(), np.fft.fft(X + 1j), 1e-6)


@pytest.mark.parametrize("backend", [None, "aot_eager", "inductor"])
def test_the_gradient(x, backend):
    def function(x, gain):
        return ops.affine(x, gain=gain, sign=2)

    if backend:
        function = torch.compile(function, backend=backend, fullgraph=True)
    leaves = [torch.tensor(values, device=x.device, requires_grad=True) for values in (X, X + 1)]
    dx, dgain = torch.autograd.grad(function(*leaves), leaves, x)
    assert_allclose(dx.cpu(), 2 * X * (X + 1))
    assert_allclose(dgain.cpu(), 2 * X * X)


def test_no_zeros_are_made_for_the_gradient_of_a_saved_output(x):
    leaf = torch.tensor(X, device=x.device, requires_grad=True)
    (gradient,) = torch.autograd.grad(without_cuda.swish(leaf), leaf, x)
    gate = 1 / (1 + np.exp(-X))
    assert_allclose(gradient.cpu(), X * gate * (1 + X * (1 - gate)), 1e-6)


def test_temporaries_are_torchs_and_are_freed(x):
    before = torch.cuda.memory_allocated(x.device)
    torch.cuda.reset_peak_memory_stats(x.device)
    ops.add_in_steps(x, 10)
    assert torch.cuda.max_memory_allocated(x.device) >= before + 19 * 512  # its least size
    assert torch.cuda.memory_allocated(x.device) == before


def test_errors(x):
    with pytest.raises(torch.OutOfMemoryError):
        ops.misuse(x, "temp")
    with pytest.raises(RuntimeError, match=r"Misuse.*InvalidConfiguration"):
        ops.misuse(x, "launch")
    with pytest.raises(ValueError, match=f"AddTerm got tensors on cpu and {x.device}"):
        ops.add_term(x, torch.tensor(1.0))
    with pytest.raises(TypeError, match="AddTerm has no CPU kernel"):
        ops.add_term(x.cpu(), 1)
