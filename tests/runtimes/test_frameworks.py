"""One build of two libraries, in each runtime other than TensorFlow's own."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import environments
from support.projects import PROJECTS, Project
from support.runtimes import build_runtimes, run_in
from support.shell import run
from support.venvs import site_packages

pytestmark = pytest.mark.compiler
in_suite = pytest.mark.suite(name="runtimes")
DIFFERS_IN_TORCH = """
#include <tf_build_ext/op.h>
TFOP(Moody).Input("x: float[]").Output("y: float[]");
TFOP_KERNEL(Moody, [](tfop::Cpu&, tfop::In<float>, tfop::Out<float> y) {
  y[0] = tfop::detail::FindLibrary("libtorch_cpu.so") != nullptr;
});
"""
FILLS = """
#include <tf_build_ext/op.h>
TFOP(Fills).Input("x: float[n]").Output("y: {0}[{1}]");
TFOP_KERNEL(Fills, [](tfop::Cpu&, tfop::In<float>, tfop::Out<{2}> y) {{
  for (auto& value : y) value = {1};
}});
"""


@pytest.fixture(scope="module")
def built(once):
    return Project(once("runtimes", build_runtimes))


@pytest.fixture(scope="module")
def converted(once, built):
    code = "import sys; sys.path.append('tests'); import convert"
    once("converted", lambda folder: built.python(code))
    return built


@pytest.mark.long
def test_jax(built):
    run_in(environments.jax(), built, "tests/test_jax.py")


def test_litert(converted):
    run_in(environments.jax(), converted, "tests/test_litert.py")


def test_tf_lite(converted):
    run_in(Path(sys.prefix), converted, "tests/test_litert.py")


@in_suite
def test_torch(built):
    run_in(environments.frameworks(), built, "tests/test_torch.py")


@pytest.mark.parametrize(
    "backend", ["tensorflow", *(pytest.param(x, marks=in_suite) for x in ("jax", "torch"))]
)
def test_keras(built, backend):
    prefix = Path(sys.prefix) if backend == "tensorflow" else environments.frameworks()
    run_in(prefix, built, "tests/test_keras.py", KERAS_BACKEND=backend)


@in_suite
def test_inductor_does_not_reuse_the_graph_of_another_build(project, tmp_path):
    project.declare(stable_abi=True)
    code = """import torch; from demo._ops import fills
print(torch.compile(lambda x: fills(x) + 1, fullgraph=True)(torch.ones(2)).tolist())"""
    python = environments.program(environments.frameworks())
    env = {"TORCHINDUCTOR_CACHE_DIR": tmp_path / "inductor"}
    for dtype, size, cpp_type in (("float", 2, "float"), ("int32", 3, "int32_t")):
        project.write("op.cc", FILLS.format(dtype, size, cpp_type))
        project.build()
        printed = run(python, "-c", code, cwd=project.root, env=env)
        assert json.loads(printed.splitlines()[-1]) == [size + 1] * size


@in_suite
def test_each_build_from_load_inline_runs_its_own_code(tmp_path):
    prefix = environments.frameworks("all-frameworks", "tensorflow==2.22.*", "--editable=.")
    code = f"""import jax, keras, pytest, tf_build_ext, torch
earlier = []
for size in (2, 3, 2):
    fills = tf_build_ext.load_inline("edited", {FILLS!r}.format("float", size, "float")).fills
    assert fills(torch.ones(1)).tolist() == fills(jax.numpy.ones(1)).tolist() == [size] * size
    assert fills(keras.Input(())).shape == (size,)
    for old in earlier[-1:]:
        for x in (torch.ones(1), jax.numpy.ones(1)):
            with pytest.raises(TypeError, match="Fills is of a build that a later load has"):
                old(x)
    earlier.append(fills)"""
    run(environments.program(prefix), "-c", code, cwd=tmp_path, env={"KERAS_BACKEND": "jax"})


@in_suite
def test_check_compares_each_runtime(built, tmp_path):
    prefix = environments.frameworks("all-frameworks", "tensorflow==2.22.*", "--editable=.")
    check = (environments.program(prefix), "-m", "tf_build_ext", "check")
    ops = (f"--op={op}" for op in ("Convert", "RmsNorm", "Positives", "Echo", "Dropped"))
    log = " ".join(run(*check, "ops", *ops, cwd=built.root).split())
    assert "XLA, JAX, PyTorch, LiteRT" in log
    assert "JAX, because the size of its output values depends on values" in log
    assert "not installed" not in log

    project = Project.new(tmp_path / "project").table()
    project.write("op.cc", DIFFERS_IN_TORCH)
    log = run(*check, cwd=project.root, fails=True)
    assert "promise: it gives the same result in each runtime\n  In PyTorch, y" in log


@in_suite
def test_the_page_on_frameworks(built, tmp_path):
    page = (environments.ROOT / "docs/how-to/frameworks.md").read_text()
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    env = {"PYTHONPATH": built.root, "KERAS_BACKEND": "jax"}
    run(environments.program(environments.frameworks()), "-c", code, cwd=tmp_path, env=env)
    assert (tmp_path / "model.keras").exists()


def test_a_classic_op_takes_keras_tensors_and_refuses_jax(project):
    project.write("op.cc", (PROJECTS / "stable/twice.cc").read_text())
    project.declare(stable_abi=True)
    project.build()
    # TensorFlow has been imported by then, so it does not import JAX.
    project.python(f"""
        import sys; sys.path.append({str(site_packages(environments.jax()))!r})
        import jax, keras, pytest
        from demo._ops import twice
        x = keras.Input((2,))
        assert keras.Model(x, twice(x))(keras.ops.ones((1, 2))).numpy().tolist() == [[2, 2]]
        with pytest.raises(TypeError, match="JAX cannot run Twice, because it is not on <tf_b"):
            twice(jax.numpy.ones(2))
    """)


def test_a_stale_build_without_tensorflow(built, tmp_path):
    copy = shutil.copytree(built.root, tmp_path / "copy", ignore=shutil.ignore_patterns("build"))
    (copy / "more.cc").write_text("// It has changed.")
    log = run(environments.program(environments.jax()), "-c", "import ops", cwd=copy, fails=True)
    assert "ops is stale, because more.cc has changed. Building needs TensorFlow" in log


def test_beside_tensorflow(built):
    built.python(f"""
        import sys; sys.path.append({str(site_packages(environments.jax()))!r})
        import numpy as np, ops, pickle, pytest, tensorflow as tf
        assert "jax" not in sys.modules
        import jax
        x = np.float32([1, 2])
        assert isinstance(ops.cube(jax.numpy.asarray(x)), jax.Array)
        assert all(isinstance(ops.cube(given), tf.Tensor) for given in (x, [1.0], tf.Variable(x)))
        assert tf.function(ops.cube, jit_compile=True)(x)[1] == jax.jit(ops.cube)(x)[1].item() == 8
        assert pickle.loads(pickle.dumps(ops.cube)) is ops.cube
        with pytest.raises(TypeError, match="Join got tensors of JAX and TensorFlow"):
            ops.join(tf.constant(x), jax.numpy.asarray(x))
    """)
