"""Time the examples' kernels through PyTorch: on the GPU, or with --cpu on the CPU."""

import itertools
import sys

import example_ops as ops
import numpy as np
import test_bilinear_fft
import test_selective_scan
import torch
from test_sparse_conv import floats, sphere
from torch.utils.benchmark import Timer

DEVICE = "cpu" if sys.argv[1:] == ["--cpu"] else "cuda"
if DEVICE == "cuda" and not torch.cuda.is_available():
    sys.exit("There is no GPU for PyTorch. --cpu times the CPU kernels.")


def time(title, op, *inputs, **attrs):
    """Print the median time of a call, and return its result."""
    tensors = [torch.as_tensor(x, device=DEVICE) for x in inputs]
    result = op(*tensors, **attrs)
    timer = Timer("op(*tensors, **attrs)", globals=locals(), num_threads=torch.get_num_threads())
    print(f"{1e3 * timer.blocked_autorange().median:9.3f} ms  {op.__name__}, {title}", flush=True)
    return result


def scan_and_gradients(*inputs):
    y = ops.selective_scan(*(x.requires_grad_() for x in inputs))
    return torch.autograd.grad(y, inputs, y)


print("on", torch.cuda.get_device_name() if DEVICE == "cuda" else "the CPU")
inputs = test_bilinear_fft.make_inputs((8, 14, 14), (512, 512), 8000)
for method, sum_pool in itertools.product(("direct", "fft", "auto"), (True, False)):
    title, attrs = f"{method}, {sum_pool=}", {"method": method, "sum_pool": sum_pool}
    top = time(title, ops.compact_bilinear_pool, *inputs, output_dim=8000, **attrs)
    time(title, ops.compact_bilinear_pool_grad, *inputs, top, output_dim=8000, **attrs)
time("512 rows of 8000", ops.sequential_batch_fft, np.ones((512, 8000), np.complex64))

sites = sphere(73)
for channels in (16, 32, 64):
    inputs = [*sites, floats(1, sites[1][0], channels), floats(3, 3, 3, channels, channels)]
    title = f"{sites[1][0]} voxels, {channels} channels"
    output = time(title, ops.submanifold_sparse_conv3d, *inputs)
    time(title, ops.submanifold_sparse_conv3d_backprop_input, *inputs, output)
    time(title, ops.submanifold_sparse_conv3d_backprop_filter, *inputs, output)
    time(title, ops.sparse_site_pool, *inputs[:3], strides=[2], reduction="max")

inputs, title = test_selective_scan.make_inputs((4, 1024, 512), 16), "4 x 1024 x 512, 16 states"
time(title, ops.selective_scan, *inputs)
time(title, scan_and_gradients, *inputs)
if DEVICE == "cuda":
    time("2^26 floats", ops.zero_out, np.ones(2**26, np.float32))
