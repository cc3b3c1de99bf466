"""One source for both devices: ForEach, the functions, optional inputs, Random and variables."""

import json
import re
import sys
import tarfile
import zipfile

import pytest

from support.compilers import WITH_CUDA, compiler
from support.gpu import with_gpus
from support.portable import CHECKS
from support.projects import PROJECTS, Project, assert_none_skipped, compiler_warnings
from support.shell import cli, run
from support.venvs import Venv
from tf_build_ext import get_include

pytestmark = pytest.mark.compiler


def in_suite(name, *cases):
    return [pytest.param(*case, marks=pytest.mark.suite(name=name)) for case in cases]


def build(folder, **env):
    project = Project.copy(PROJECTS / "dual", folder)
    assert compiler_warnings(project.build(env=env)) == []
    return project


def run_tests(project, venv, env=None):
    venv.uv_install("pytest")
    tests = project.root / "tests"
    assert_none_skipped(venv.pytest("--capture=sys", tests, path=[project.root], env=env))


@pytest.fixture(scope="module")
def for_cpu(once):
    return Project(once("dual", lambda folder: build(folder, TF_NEED_CUDA=0)))


@pytest.mark.pip
@pytest.mark.parametrize(
    "version", ["2.15", *in_suite("matrix", *([f"2.{x}"] for x in range(16, 23)))]
)
def test_without_cuda(tmp_path, for_cpu, version):
    assert {kernel["device"] for kernel in for_cpu.library("dual")["kernels"]} == {"CPU"}
    run_tests(for_cpu, Venv(tmp_path / "venv", version))


@pytest.mark.suite(name="matrix")
def test_with_clang(tmp_path):
    project = build(tmp_path / "project", TF_NEED_CUDA=0, CXX=compiler("clang++"))
    run_tests(project, Venv(tmp_path / "venv"))


@pytest.mark.long
@pytest.mark.nvcc
@pytest.mark.pip
@pytest.mark.parametrize(
    ("version", "cuda"), [("2.22", 13), *in_suite("gpu", ("2.15", 12), ("2.20", 12), ("2.21", 13))]
)
def test_on_both_devices(tmp_path, version, cuda):
    env = with_gpus(version, cuda)
    project = build(tmp_path / "project", **env)
    assert "ops.cc" in (project.root / "compile_commands.json").read_text()
    run_tests(project, Venv(tmp_path / "venv", version), env)


@pytest.mark.parametrize("device", ["CPU", *in_suite("gpu", ["GPU"])])
def test_the_ops_pass_check(tmp_path, for_cpu, device):
    if device == "CPU":
        log = cli("check", "--op=Affine", "--op=Momentum", "--op=Tally", cwd=for_cpu.root)
    else:
        ops = (f"--op={op}" for op in ("Affine", "Draw", "Functions", "Momentum", "Tally"))
        log = cli(
            "check", *ops, cwd=build(tmp_path / "project", **with_gpus()).root, env=with_gpus()
        )
    assert log.endswith(" passed\n")
    assert "NOT CHECKED" not in log
    assert f"the {device} (float, bfloat16)" in log


def test_check_op_compares_variables_with_the_reference(for_cpu):
    for_cpu.python("""
        import dual, pytest, tensorflow as tf
        from tf_build_ext.testing import check_op
        count = tf.Variable([1, 2])
        with pytest.raises(AssertionError, match=r"result.0. is 2, and not 3"):
            check_op(dual.increment, count, reference=lambda count: count + 2)
        assert count.numpy().tolist() == [2, 3]
    """)


def test_a_debug_build_checks_indices(project):
    project.write(
        "op.cc",
        """
        #include <tf_build_ext/op.h>
        TFOP(At).Input("x: float[2, 3]").Output("y: float[]").Attr("i: int").Attr("j: int");
        TFOP_KERNEL(At, [](tfop::Cpu&, tfop::In<float> x, tfop::Out<float> y, int i, int j) {
          y[0] = x(i, j);
        });
    """,
    )
    project.table().build("-g")
    project.python("""
        import pytest, tensorflow as tf
        from demo._ops import at
        assert at(tf.ones([2, 3]), 1, 2) == 1
        for i, j in ((0, 3), (2, 0), (1, -1), (-1, 2)):
            with pytest.raises(tf.errors.InternalError, match=rf"\\({i}, {j}\\) is outside .*2, 3"):
                at(tf.ones([2, 3]), i, j)
    """)


def compile_check(name, folder, cxx="g++", *more):
    """Return the compiler's output, and the program."""
    flags = ("-std=c++17", "-O2", "-fno-math-errno", "-fno-trapping-math", "-Wall", "-Werror")
    header = ("-DTFOP_SEPARATE_RUNTIME", f"-I{get_include()}")
    program = folder / name
    return run(compiler(cxx), *flags, *header, *more, CHECKS / f"{name}.cc", "-o", program), program


@pytest.mark.parametrize("cxx", ["g++", *in_suite("matrix", ["clang++"])])
def test_an_item_has_its_own_arrays_and_reads_what_it_has_written(tmp_path, cxx):
    _, program = compile_check("items", tmp_path, cxx)
    for isa in ("baseline", "avx2", "avx512"):
        assert run(program, env={"TFOP_MAX_ISA": isa}).split() == ["0"] * 4


@pytest.mark.suite(name="matrix")
def test_clang_vectorizes_the_functions(tmp_path):
    log, _ = compile_check("functions", tmp_path, "clang++", "-Rpass=loop-vectorize")
    assert len(re.findall(r"for_each.h:.*vectorized loop", log)) == 30  # for 3 instruction sets


MANY = """
    #include <tf_build_ext/op.h>
    TFOP(Many).Input("x: float[2, n]").Input("by: float[2]").Output("y: float[5, n]");
    template <class Device>
    void Many(Device& device, tfop::In<float> x, tfop::In<float> by, tfop::Out<float> y) {
      device.ForEach(x.dim(1), [=] TFOP_HOST_DEVICE(int64_t i) {
        y(0, i) = x(0, i), y(1, i) = x(1, i), y(2, i) = by[0], y(3, i) = by[1], y(4, i) = Value();
      });
    }
    TFOP_DEVICE_KERNELS(Many, Many);
"""


@pytest.mark.parametrize(
    "env",
    [
        {"TF_NEED_CUDA": 0},
        pytest.param(WITH_CUDA, marks=[pytest.mark.nvcc, pytest.mark.suite(name="full")]),
    ],
    ids=["host", "nvcc"],
)
def test_a_dual_source_of_setup_py_has_its_flags_and_vectorizes(project, env):
    project.write("op.cc", MANY)
    project.write("value.h", "constexpr float Value() { return 7; }")
    source = {"path": "op.cc", "args": ["-fopt-info-vec", "-include", "value.h"]}
    project.declare([], dual_sources=[source], depends=["value.h"], stable_abi=True)
    with tarfile.open(project.package("sdist")) as sdist:
        assert any(name.endswith("/op.cc") for name in sdist.getnames())
    assert "loop vectorized using 64 byte" in project.build(env=env)
    project.python("""
        from demo._ops import many
        assert many([[1], [2]], [3, 4]).numpy().tolist() == [[1], [2], [3], [4], [7]]
    """)


@pytest.mark.nvcc
@pytest.mark.suite(name="full")
def test_a_published_dual_source_has_a_cpu_fallback(project):
    project.write("op.cc", MANY.replace("Value()", "7"))
    project.declare([], dual_sources=["op.cc"], stable_abi=True)
    with zipfile.ZipFile(project.publish(sys.executable, **WITH_CUDA)) as wheel:
        libraries = json.loads(wheel.read("demo/_ops/manifest.json"))["libraries"]
    devices = [sorted(kernel["device"] for kernel in library["kernels"]) for library in libraries]
    assert sorted(devices) == [["CPU"], ["CPU", "GPU"]]


GROWING = """
    import pathlib, pytest, tensorflow as tf, tf_build_ext

    def load(line, parameter, value):
        pathlib.Path("op.cc").write_text(f'''
            #include <tf_build_ext/op.h>
            TFOP(Shift).Input("x: float[]"){line}.Output("y: float[]");
            TFOP_KERNEL(Shift, [](tfop::Cpu&, tfop::In<float> x, {parameter} tfop::Out<float> y) {{
              y[0] = x[0] + {value};
            }});''')
        return tf_build_ext.load("growing", dual_sources=["op.cc"], stable_abi=True, cuda="off")

    optional = '.OptionalInput("by: float[]")', "std::optional<tfop::In<float>> by,"
"""


@pytest.mark.suite(name="full")
def test_an_op_gains_an_optional_input_and_then_a_variable(project):
    project.python(f"""{GROWING}
    module, ops = tf.Module(), load("", "", 1)
    module.call = tf.function(lambda x: ops.shift(x), input_signature=[tf.TensorSpec([])])
    tf.saved_model.save(module, "model")
    ops = load(*optional, "(by ? (*by)[0] : 2)")
    assert (ops.shift(1.0), ops.shift(1.0, 5.0)) == (3, 6)
    assert load(*optional, "(by ? 10 : 20)").shift(1.0, by=0.0) == 11
    assert load('.Input("by: float[]")', "tfop::In<float> by,", "by[0]").shift(1.0, 3.0) == 4
    by = tf.Variable(3.0)
    for step, expected in ((1, 5), (2, 7)):
        ops = load('.Variable("by: float[]")', "tfop::InOut<float> by,", f"(by[0] += {{step}})")
        assert ops.shift(1.0, by) == expected == by + 1
    assert tf.function(lambda x: ops.shift(x, by), jit_compile=True)(tf.ones([])) == 9
    """)
    project.python(f"""{GROWING}
    load(*optional, "(by ? 10 : 20)")
    call = tf.saved_model.load("model").call
    assert call(1.0) == 21 == tf.function(call, jit_compile=True)(tf.ones([]))
    """)


def test_keras_variables(for_cpu):
    for_cpu.python("""
        import dual, keras, numpy as np, pytest

        class Inner(keras.layers.Layer):
            def build(self, shape):
                options = dict(initializer="zeros", trainable=False, autocast=self.name == "cast")
                self.w, self.v = (self.add_weight([1], **options) for _ in "wv")

            def call(self, x):
                dual.momentum(self.w, [-1], self.v, 1)
                return x

        class Outer(keras.layers.Layer):  # Keras builds its children by tracing it.
            def __init__(self):
                super().__init__()
                self.first, self.second = Inner(), Inner(dtype="mixed_bfloat16")

            def call(self, x):
                return self.second(self.first(x))

        model = keras.Sequential([keras.Input([1]), Outer(), keras.layers.Dense(1)])
        model.compile("sgd", "mse", jit_compile=True)
        model.train_on_batch(np.ones([2, 1]), np.ones([2, 1]))
        assert [x.numpy()[0] for x in model.non_trainable_weights] == [1, -1, 1, -1]
        with pytest.raises(TypeError, match="pass autocast=False"):
            Inner(name="cast", dtype="mixed_bfloat16")(np.ones(1))
    """)


def test_the_functions_vectorize_and_keep_their_error_and_philox_its_known_answers(tmp_path):
    log, program = compile_check("functions", tmp_path, "g++", "-fopt-info-vec")
    assert log.count("loop vectorized using 64 byte") == 10
    limits = {"Exp": 1.5, "Log": 1, "Sqrt": 0.5, "Tanh": 3, "Erf": 2}  # as in the manual
    for isa in ("baseline", "avx512"):
        lines = run(program, 10000, env={"TFOP_MAX_ISA": isa}).splitlines()
        for name, _, error in map(str.split, lines[:10]):
            assert float(error) <= limits[name], lines
        assert lines[10:] == [
            "6627e8d5 e169c58d bc57ac4c 9b00dbd8",
            "408f276d 41c83b0e a20bc7c6 6d5451fd",
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ]
