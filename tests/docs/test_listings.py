"""The complete C++ listings of the pages about portable ops, built as one extension."""

import re

import pytest

from environments import ROOT
from support.gpu import with_gpus
from support.projects import compiler_warnings

pytestmark = [pytest.mark.compiler, pytest.mark.nvcc, pytest.mark.pip]

PAGES = ["reference/op-header.md", "how-to/port-classic-op.md", "how-to/cuda.md"]
# A complete listing's first line names its file.
_LISTING = re.compile(r"^```cpp\n(// (\w+\.c[cu])\n.*?)^```$", re.MULTILINE | re.DOTALL)


def test_the_listings_build_and_do_what_the_pages_say(project):
    text = "".join((ROOT / "docs" / page).read_text("utf-8") for page in PAGES)
    sources = [project.write(name, code).name for code, name in _LISTING.findall(text)]
    project.declare(sources, dual_sources=["dropout.cc"], stable_abi=True)
    gpus = with_gpus()
    log = project.build(env=gpus)
    assert re.search(
        r"DropGrad \(CPU, GPU\), EveryNth \(CPU\), Positives \(CPU, GPU\), RmsNorm \(CPU\)", log
    )
    assert compiler_warnings(log) == []

    (message,) = re.findall(r"^gain has the shape .*", text, re.MULTILINE)
    (layer,) = re.findall(r"^class Dropout.*?(?=^```)", text, re.MULTILINE | re.DOTALL)
    project.write("layer.py", f"import keras\nfrom demo import _ops\n{layer}")
    code = """
        import numpy as np, tensorflow as tf
        from demo import _ops

        for dtype in ("f2", "f4", "f8"):
            y = _ops.rms_norm(np.array([[300, -300]], dtype), np.array([1, 2], dtype))
            np.testing.assert_allclose(y, [[1, -2]], rtol=1e-3)
        assert _ops.every_nth([0, 1, 2, 3, 4], step=2).numpy().tolist() == [0, 2, 4]
        for device in ("CPU:0", "GPU:1"):
            with tf.device(device):
                for positives in (_ops.positives, tf.function(_ops.positives)):
                    for x in map(np.float32, ([[1, -2], [0, 4]], [-1], [], np.sin(range(9000)))):
                        assert positives(tf.constant(x)).numpy().tolist() == x[x > 0].tolist()
                assert _ops.zero_out([[4, 5], [6, 7]]).numpy().tolist() == [[4, 0], [0, 0]]
        with tf.device("CPU:0"):
            rows = tf.vectorized_map(_ops.zero_out, tf.constant([[1, 2], [3, 4]]))
            assert rows.numpy().tolist() == [[1, 0], [3, 0]]
            x = tf.Variable(3.0)
            with tf.GradientTape() as outer, tf.GradientTape(persistent=True) as inner:
                slopes = [inner.gradient(y, x) for y in (_ops.swish(x), tf.nn.silu(x))]
                slope = inner.gradient(_ops.squared(x), x)
            np.testing.assert_allclose(*slopes, rtol=1e-6)
            assert (slope, outer.gradient(slope, x)) == (6, 2)
            average = tf.Variable([1.0])
            _ops.decay(average, [3], rate=0.25)
            assert average.numpy() == 1.5
        from layer import Dropout
        dropout, x = Dropout(0.75), tf.ones(4000)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = dropout(x, training=True)
        assert set(y.numpy()) == {0, 4} and abs(np.mean(y) - 1) < 0.2
        assert np.all(tape.gradient(y, x) == y) and np.any(dropout(x, training=True) != y)
        try:
            _ops.rms_norm(tf.ones([2, 3]), tf.ones([4]))
        except tf.errors.InvalidArgumentError as error:
            print(error.message)
    """
    assert message in project.python(code, env=gpus)
