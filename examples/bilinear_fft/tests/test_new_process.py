import subprocess
import sys
import textwrap
from pathlib import Path

import bilinear_fft
import numpy as np
import pytest
import tensorflow as tf

pytestmark = pytest.mark.slow


def python(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.check_output(command, text=True)


def test_saved_model(tmp_path):
    def model(x):
        top = bilinear_fft.compact_bilinear_pooling_layer(x, x, 12)
        spectrum = bilinear_fft.sequential_batch_fft(tf.cast(top, tf.complex64))
        return tf.math.real(bilinear_fft.sequential_batch_ifft(spectrum * spectrum))

    module = tf.Module()
    module.model = tf.function(model, input_signature=[tf.TensorSpec([None, None, None, 3])])
    tf.saved_model.save(module, str(tmp_path))
    output = python(
        """
        import sys, bilinear_fft, tensorflow as tf
        x = tf.reshape(tf.range(24.0), [2, 2, 2, 3])
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.saved_model.load(sys.argv[1]).model(x)
        print(*y.numpy().ravel(), *tape.gradient(y, x).numpy().ravel())
        """,
        tmp_path,
    )
    x = tf.reshape(tf.range(24.0), [2, 2, 2, 3])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = model(x)
    expected = np.r_[y.numpy().ravel(), tape.gradient(y, x).numpy().ravel()]
    np.testing.assert_allclose(np.float32(output.split()), expected, atol=1e-5 * expected.max())


@pytest.mark.parametrize("isa", ["avx2", "baseline"])
def test_each_instruction_set(monkeypatch, isa):
    """A process chooses its instruction set once."""
    monkeypatch.setenv("TFOP_MAX_ISA", isa)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    pytest_here = [sys.executable, "-m", "pytest", "--import-mode=importlib", Path(__file__).parent]
    chosen = "test_each_radix or (test_against_numpy and direct)"
    options = ("-pno:cacheprovider", "--ignore-glob=*test_check.py")  # That needs the plugin.
    subprocess.run([*pytest_here, *options, "-k", chosen], check=True)


def test_results_repeat_bit_for_bit_with_any_number_of_threads():
    code = """
        import hashlib, sys, numpy as np, tensorflow as tf
        from bilinear_fft import _ops
        tf.config.set_visible_devices([], "GPU")
        tf.config.threading.set_intra_op_parallelism_threads(int(sys.argv[1]))
        random = np.random.default_rng(0)
        x = random.standard_normal((3, 9, 9, 200), np.float32)
        inputs = x, x, *(random.integers(500, size=200), x[0, 0, 0]) * 2
        for _ in range(2):
            results = [_ops.sequential_batch_fft(np.complex64(x.reshape(-1, 100)))]
            for method in ("direct", "fft"):
                for sum_pool in (True, False):
                    options = dict(output_dim=500, sum_pool=sum_pool, method=method)
                    top = _ops.compact_bilinear_pool(*inputs, **options)
                    results += [top, *_ops.compact_bilinear_pool_grad(*inputs, top, **options)]
            content = b"".join(result.numpy().tobytes() for result in results)
            print(hashlib.sha256(content).hexdigest())
    """
    digests = [*python(code, 1).split(), *python(code, 5).split()]
    assert digests == digests[:1] * 4


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's peak of resident memory")
def test_working_memory_does_not_follow_the_batch():
    code = """
        import re, tensorflow as tf
        from bilinear_fft import _ops
        tf.config.set_visible_devices([], "GPU")
        for batch, compute_size in [(1, 128), (32, 128), (32, 8192)]:
            inputs = *[tf.ones([batch, 16, 16, 2])] * 2, *([0, 1], [1.0, 1.0]) * 2
            for method in ("direct", "fft"):
                options = dict(output_dim=4096, compute_size=compute_size, method=method)
                top = _ops.compact_bilinear_pool(*inputs, **options)
                _ops.compact_bilinear_pool_grad(*inputs, top, **options)
            print(re.search(r"VmHWM:(.*)kB", open("/proc/self/status").read())[1])
    """
    small, large, at_once = map(int, python(code).split())
    assert large - small < (at_once - small) / 4


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's size of a process")
def test_an_fft_that_runs_out_of_memory():
    code = """
        import re, resource, tensorflow as tf
        from bilinear_fft import sequential_batch_fft
        tf.config.set_visible_devices([], "GPU")
        row = tf.ones([1, 16_777_259], tf.complex64)  # a prime
        sequential_batch_fft(tf.ones([64, 8000], tf.complex64))
        used = int(re.search(r"VmSize:(.*)kB", open("/proc/self/status").read())[1]) * 1024
        resource.setrlimit(resource.RLIMIT_AS, (used + 700 * 10**6, resource.RLIM_INFINITY))
        try:
            sequential_batch_fft(row)
        except tf.errors.ResourceExhaustedError:
            print(sequential_batch_fft(row[:, :3]).numpy().real.round().sum())
    """
    assert float(python(code)) == 3
