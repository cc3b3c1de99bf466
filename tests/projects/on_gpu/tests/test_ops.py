from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from on_gpu import _ops

X = np.float32([1, 2, 3])


def run(mode, function, *inputs):
    return np.asarray(mode(function)(*map(tf.constant, inputs))).tolist()


def test_the_current_device_and_the_stream_are_the_ops(mode):
    assert run(mode, _ops.devices, X) == [1, 1]


@pytest.mark.parametrize("dtype", [np.float16, tf.bfloat16.as_numpy_dtype, np.float32, np.int32])
def test_a_launch_with_an_input_on_the_host(mode, dtype):
    def twice(x, term):
        return _ops.add_term(_ops.add_term(x, term), term)

    assert run(mode, twice, X.astype(dtype), 5.0) == [11, 12, 13]


def test_int32_passes_between_the_host_and_the_device(mode):
    def function(x):
        return _ops.add_on_host(_ops.add_term(_ops.add_on_host(x), 10.0))

    assert run(mode, function, [1, 2]) == [13, 14]
    assert run(mode, _ops.add_on_host, np.int32([])) == []


def test_an_op_with_only_a_cpu_kernel(mode):
    assert run(mode, lambda x: _ops.add_term(_ops.add_on_cpu(x), 1.0), X) == [3, 4, 5]


def test_temporaries_are_aligned_and_outlast_the_queued_work(mode):
    def function(x):
        return _ops.add_in_steps(_ops.add_in_steps(x, steps=4), steps=2)

    assert run(mode, function, X) == [7, 8, 9]


def test_a_host_output_is_complete_when_the_next_op_reads_it(mode):
    def function(x):
        return _ops.add_on_cpu(_ops.download(_ops.add_term(x, 1.0)))

    assert run(mode, function, X) == [3, 4, 5]
    assert run(mode, lambda x: _ops.add_on_cpu(_ops.echo_later(x)), X) == [2, 3, 4]


@pytest.mark.parametrize("upload", [_ops.upload, _ops.upload_later])
@pytest.mark.parametrize("size", [3, 300_000])
def test_host_inputs_and_temporaries_outlast_the_queued_work(mode, upload, size):
    def function(x):
        uploads = []
        for _ in range(4):
            x = _ops.add_on_cpu(x)
            uploads.append(upload(x))
        return uploads

    x = np.arange(size, dtype=np.float32)
    np.testing.assert_array_equal(run(mode, function, x), [x + 1, x + 2, x + 3, x + 4])


def test_host_memory_is_freed_in_the_end(mode):
    function, x = mode(lambda x: _ops.upload(x)), tf.zeros([200_000])

    def resident_megabytes():
        for _ in range(200):
            function(x).numpy()
        return int(Path("/proc/self/statm").read_text().split()[1]) / 256

    before = resident_megabytes()
    assert resident_megabytes() - before < 40  # A leak would be 160.


def test_each_logical_device_has_its_own_state(mode):
    function, addresses = mode(lambda x: _ops.state_address(x)), []
    for device in ("GPU:0", "GPU:1", "GPU:2") * 2:
        with tf.device(device):
            addresses.append(int(function(tf.constant(X))))
    assert len(set(addresses)) == 3
    assert addresses[:3] == addresses[3:]


def test_cufft_with_a_plan_as_state(mode):
    np.testing.assert_allclose(run(mode, _ops.fourier, np.complex64(X)), np.fft.fft(X), atol=1e-6)


@pytest.mark.parametrize(
    ("how", "error", "words"),
    [
        ("launch", tf.errors.InternalError, "CUDA failed with cudaErrorInvalidConfiguration"),
        ("launch and throw", tf.errors.InvalidArgumentError, "thrown"),
        ("malloc", tf.errors.ResourceExhaustedError, "cudaErrorMemoryAllocation"),
        ("temp", tf.errors.ResourceExhaustedError, r"OOM when|XLA cannot allocate .*\]: \w"),
    ],
)
def test_a_failure_is_reported_and_does_not_reach_the_next_op(mode, how, error, words):
    with pytest.raises(error, match=words):
        run(mode, lambda x: _ops.misuse(x, how=how), X)
    assert run(mode, _ops.add_term, X, 1.0) == [2, 3, 4]
