import json
from pathlib import Path

import tensorflow as tf
from portable import _ops
from tensorflow.python.framework.kernels import get_registered_kernels_for_op


def test_gpu_kernels_are_registered_wherever_tensorflow_has_cuda():
    manifest = json.loads(Path(_ops.__file__).with_name("manifest.json").read_text())
    has_cuda = bool(manifest["libraries"][0]["cuda"]) and tf.test.is_built_with_cuda()
    kernels = get_registered_kernels_for_op("Fft64").kernel
    kernels = [kernel for kernel in kernels if not kernel.device_type.startswith("XLA")]
    assert [(k.device_type, k.host_memory_arg) for k in kernels] == [
        ("GPU", ["inverse"])
    ] * has_cuda
