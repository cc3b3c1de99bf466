"""Call the ops, once they are built."""

import tensorflow as tf
from legacy import _ops

for call in (1, 2):
    sums, calls = _ops.window_sum([1.0, 2, 3, 4, 5], window=3, stride=2)
    assert (sums.numpy().tolist(), calls) == ([6, 12], call)

try:
    _ops.window_sum([1.0], window=0)
except tf.errors.InvalidArgumentError as error:
    print(error.message)

with tf.device("CPU"):
    results = _ops.old_helpers([2, 3]).numpy().decode().splitlines()
assert results == [
    "status 1 1 0 1 a message that is too long for a small string",
    "ok 1 0",
    "value 7 7",
    "shape 6 2 3 0",
    "dilated 6 0",
    "same 5 1 2",
    "both 10 3 3",
    "volume 7 4 3",
    "numbers 1 12",
    "event 0 1",
    "gpu 0",
    "types 1",
    f"version {tf.__version__}",
    "strings 30 short 1",
], results
