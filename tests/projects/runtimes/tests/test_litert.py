"""It runs convert.py's models, in ai-edge-litert if that is installed and otherwise in tf.lite."""

import importlib.util
import pathlib
import random

import dual
import numpy as np
import ops
import pytest
from cases import CASES, GAIN, ONE, ROW, X, check, rms_norm

if importlib.util.find_spec("ai_edge_litert"):
    from ai_edge_litert.interpreter import Interpreter, load_delegate
else:
    import tensorflow as tf

    Interpreter, load_delegate = tf.lite.Interpreter, tf.lite.experimental.load_delegate

MODELS = pathlib.Path(__file__).parents[1]


def model(name, content=None):
    delegates = [load_delegate(module.library_path) for module in (ops, dual)]
    content = content or (MODELS / f"{name}.tflite").read_bytes()
    interpreter = Interpreter(
        model_content=content, experimental_delegates=delegates, num_threads=2
    )

    def call(*inputs):
        results = interpreter.get_signature_runner()(**{f"x{i}": x for i, x in enumerate(inputs)})
        outputs = [results[key] for key in sorted(results)]
        return outputs if len(outputs) > 1 else outputs[0]

    return call


@pytest.mark.parametrize("name", CASES)
def test_values(name):
    check(name, np.asarray, np.ndarray, lambda function: model(name))


def test_resized_inputs():
    norm = model("an attr")
    for x in (X, X[:1], X.repeat(999, 0), X[:0], X):
        np.testing.assert_allclose(norm(x, GAIN), rms_norm(x, GAIN, 1), 1e-5)


def test_two_libraries_with_neighbours_and_a_repeated_input():
    np.testing.assert_allclose(model("two libraries")(X), 2 * X**9 + (X * X).cumsum(-1), 1e-5, 1e-6)
    assert model("list")(GAIN.astype("float64")).tolist() == [4, 10, 20]


def test_sizes_that_depend_on_values():
    dynamic, loop = model("dynamic"), model("loop")
    for x in (ROW, -ROW, -abs(ROW), X.ravel()):
        np.testing.assert_allclose(dynamic(x), np.tanh(x[x > 0] ** 3), 1e-5)
    assert loop(np.float32([1, 5, 4])).tolist() == [2, 1] * 8


def test_errors_of_the_op():
    with pytest.raises(RuntimeError, match=r"RmsNorm: .*gain"):
        model("an attr")(X, ROW)
    echo = model("defaults")
    with pytest.raises(RuntimeError, match="Echo: x is negative"):
        echo(np.asarray(-ONE))
    assert echo(ONE)[0] == 1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dropped", "Dropped: LiteRT cannot run it, because the converter drops its attr flags"),
        ("device", "Placed: LiteRT cannot run it, because the converter drops its attr device"),
        ("empty list", "Echo: The model has no value for the attr sizes"),
        ("unknown dtype", "Echo: The model has no value for the attr dtype"),
        ("nul", "Echo: LiteRT cannot pass a list of strings of which one has a NUL"),
        ("stateful", "Count: LiteRT cannot run it, because it is stateful"),
        ("strings", "Shout: LiteRT cannot run it, because text holds strings"),
    ],
)
def test_what_it_cannot_run(name, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        model(name)(ROW[:1] if name == "strings" else ONE)


def test_damaged_attrs_never_crash():
    content, chance, failures = (MODELS / "defaults.tflite").read_bytes(), random.Random(0), []
    start = min(content.index(key + b"\0") for key in (b"count", b"flag", b"sizes", b"word"))
    for _ in range(300):
        damaged = bytearray(content)
        damaged[start + chance.randrange(75)] = chance.randrange(256)
        try:
            model("", bytes(damaged))(ONE)
        except (RuntimeError, ValueError) as error:
            failures.append(str(error))
    assert any("The node's attrs are damaged" in failure for failure in failures)
