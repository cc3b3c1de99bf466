"""One source for both devices: ForEach, the functions, optional inputs, Random and variables."""

import pytest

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


@pytest.mark.long
@pytest.mark.nvcc
@pytest.mark.pip
@pytest.mark.parametrize(
    ("version", "cuda"), [("2.22", 13), *in_suite("gpu", ("2.15", 12), ("2.21", 13))]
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


def test_the_functions_vectorize_and_keep_their_error_and_philox_its_known_answers(tmp_path):
    flags = (
        "-std=c++17",
        "-O2",
        "-fno-math-errno",
        "-fno-trapping-math",
        "-DTFOP_SEPARATE_RUNTIME",
    )
    source, program = CHECKS / "functions.cc", tmp_path / "functions"
    log = run("g++", *flags, f"-I{get_include()}", "-fopt-info-vec", source, "-o", program)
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
