"""docs/how-to/deploy.md: LiteRT, a C program on libtensorflow, and tf.distribute's workers."""

import contextlib
import socket
import subprocess

import pytest

import environments
from support.reader import Reader
from support.shell import environment, run

pytestmark = [pytest.mark.compiler, pytest.mark.pip, pytest.mark.suite(name="runtimes")]

PAGE = "docs/how-to/deploy.md"


@pytest.fixture(scope="module")
def reader(tmp_path_factory, wheelhouse):
    """It has installed the op, and saved the model."""
    reader = Reader(tmp_path_factory.mktemp("deploy"), wheelhouse).install_plugin()
    reader.follow(PAGE, until="## LiteRT")
    return reader


def python(reader, *arguments, **options):
    return run(reader.venv.python, *arguments, cwd=reader.cwd, **options)


def test_litert(reader):
    reader.venv.uv_install("ai-edge-litert")
    reader.follow(PAGE, "## LiteRT", until="## C, Go")


def test_quantization(reader):
    code = """if True:
        import numpy as np, tensorflow as tf
        from my_op import _ops

        weights = np.random.default_rng(0).standard_normal((64, 64), np.float32)
        x, module = weights[:1] / 8, tf.Module()
        module.call = tf.function(lambda x: _ops.swish(x @ weights), autograph=False)

        def convert(types=(), dataset=None):
            function = module.call.get_concrete_function(x)
            converter = tf.lite.TFLiteConverter.from_concrete_functions([function], module)
            converter.allow_custom_ops, converter.optimizations = True, [tf.lite.Optimize.DEFAULT]
            converter.target_spec.supported_types = types
            converter.representative_dataset = dataset
            return converter.convert()

        for content in (convert(), convert([tf.float16])):
            assert len(content) < weights.nbytes * 0.7
            delegates = [tf.lite.experimental.load_delegate(_ops.library_path)]
            model = tf.lite.Interpreter(model_content=content, experimental_delegates=delegates)
            (y,) = model.get_signature_runner()(x=x).values()
            np.testing.assert_allclose(y, module.call(x), atol=0.1)
        print("Weights can be quantized.")
        convert(dataset=lambda: [[x]])
    """
    log = python(reader, "-c", code, fails=True)
    assert "Weights can be quantized.\n" in log
    assert "unresolved custom op: Swish" in log


def test_libtensorflow(reader, monkeypatch):
    monkeypatch.setenv("PREFIX", str(environments.conda("libtensorflow", "libtensorflow=2.19")))
    reader.follow(PAGE, "## C, Go", until="## Workers")
    assert "Op type not registered 'Swish'" in run("./run", "model", cwd=reader.cwd, fails=True)

    export = (reader.cwd / "export.py").read_text().replace('"model"', '"compiled"')
    python(reader, "-c", export.replace("input_signature", "jit_compile=True, input_signature"))
    log = run("./run", "compiled", "./libmy_op.so", cwd=reader.cwd, fails=True)
    assert "XLA cannot run Swish, because this build of TensorFlow does not export" in log
    assert "Rebuild" not in log


def free_addresses(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]


def test_a_second_worker(reader):
    reader.follow(PAGE, "## Workers", until="## TensorFlow Serving")
    addresses, direct = free_addresses(2), {"no_grpc_proxy": "127.0.0.1"}
    # The first worker lacks the op, so a right result can only be the second's.
    without = (reader.cwd / "worker.py").read_text().replace("import my_op", "")
    client = (reader.cwd / "client.py").read_text()
    # A client waits for ever for a worker that has died.
    client = f"import signal; signal.alarm(300)\n{client}"
    with contextlib.ExitStack() as stack:
        for index, script in enumerate([["-c", without], ["worker.py"]]):
            command = [reader.venv.python, *script, str(index), *addresses]
            worker = subprocess.Popen(command, cwd=reader.cwd, env=environment(direct))
            stack.callback(stack.enter_context(worker).kill)
        log = python(reader, "-c", client, *addresses, env=direct)
        assert "/job:worker/replica:0/task:1/device:CPU:0 [0.    0.731 1.762]" in log
        client = client.replace("task:1", "task:0")
        log = python(reader, "-c", client, *addresses, env=direct, fails=True)
        assert "NotFoundError" in log
        assert "'Swish' is neither a type of a primitive operation" in log
