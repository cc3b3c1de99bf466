"""tf-build-ext check, on ops with planted mistakes and on right ones that are awkward."""

import sys

import pytest

from support.checks import assert_finding, reports_in, reproduction
from support.gpu import with_gpus
from support.projects import PROJECTS, Project
from support.shell import cli, run

pytestmark = pytest.mark.compiler

# The op that is blamed, and parts of its finding.
MISTAKES = {
    "WritesPastOutput": ["writes only inside", "flat index 1 of y", "x: float32[1],"],
    "WritesBeforeTemporary": ["writes only inside", "flat index -1 of a temporary"],
    "ChangesInput": ["does not change its inputs", "It changed x[0]"],
    "SkipsTail": ["writes all of each output", "y[96] (5 of 101", "x: float32[101],"],
    "AddsToOutput": ["reads no output before it writes it"],
    "ReadsTemporary": ["reads no temporary before it writes it"],
    "ReadsHeap": ["reads no memory before it writes it"],
    "TrustsIndices": ["reads only inside its inputs"],
    "AllowsNegative": ["reads only inside its inputs"],
    "SkipsZeros": ["writes all of each output", "np.array([0.0], "],
    "IgnoresBegin": ["however a loop is split", "x: float32[2],"],
    "NeedsOrder": ["however a loop is split", "reverse order"],
    "RacesOnSum": ["has no race"],
    "SharesScratch": ["has no race"],
    "DividesByZero": ["does not crash", "SIGFPE", "x: float32[0],"],
    "Hangs": ["does not hang", "\n  failing shapes", "step=0"],
    "ForgetsToAllocate": ["has no internal error", "without allocating y"],
    "ReversesInPlace": ["when MayReuse applies", "y in the memory of x"],
    "MixesItems": ["as it is .Batched()", "x: float32[2],"],
    "DrawsNoise": ["not .Stateful()", "In a second call"],
    "KeepsFirstInput": ["not .Stateful()", "After calls with other inputs"],
    "KeepsFirstSize": ["not .Stateful()", "After calls with other inputs"],
    "SumsInHalf": ["In half, compared with float"],
    "DiffersUnderXla": ["With jit_compile=True"],
    "CountsOnLanes": ["TFOP_MAX_ISA=baseline"],
    "GuessesShape": ["[None], y gets [1], but it has [2]"],
    "DropsTerm": ["has the right gradient\n"],
    "IsSlightlyOff": ["has the right gradient\n"],
    "IgnoresUpstream": ["has the right gradient\n"],
    "ForgetsClip": ["has the right gradient\n", "finite differences give 0."],
    "IsWrongInFloat": ["has the right gradient\n"],
    "IgnoresAttr": ["has the right gradient\n", "by="],
    "CurvesWrongly": ["gradient of second order"],
    "SkipsInGradientGrad": ["reads no output", "check_op(skips_in_gradient, "],
}
# The test need not wait so long for the op that hangs.
IMPATIENT = "import tf_build_ext._cli.check as c; c._SECONDS = 3; import tf_build_ext.__main__"


@pytest.mark.long
def test_each_mistake_is_found_and_a_finding_can_be_reproduced(checked):
    library = (checked.root / "wrong.so").stat()
    log = run(sys.executable, "-c", IMPATIENT, "check", "wrong", cwd=checked.root, fails=True)
    reports = reports_in(log)
    for op, texts in MISTAKES.items():
        assert_finding(reports[op], *texts)
    assert "wait until DropsTerm is corrected" in reports["DropsTermGrad"]
    assert log.endswith("45 ops: 35 failed, 10 not checked\n")
    assert (checked.root / "wrong.so").stat().st_mtime_ns == library.st_mtime_ns
    for op in ("SkipsTail", "DividesByZero", "IgnoresAttr", "SkipsInGradientGrad"):
        promise = reports[op].splitlines()[1]
        assert f"AssertionError: {op}: FAILED\n{promise}" in checked.python(
            reproduction(reports[op]), fails=True
        )


@pytest.mark.long
def test_right_ops_pass_and_the_summary_says_what_was_left_out(checked):
    log = cli("check", "right", cwd=checked.root)
    reports = {op: " ".join(text.split()) for op, text in reports_in(log).items()}
    assert log.endswith("27 ops: 1 not checked, 26 passed\n")
    assert "checking SumsInAnyOrder: the CPU kernel for half" in log
    assert "NOT CHECKED It refused every input" in reports["WantsPassword"]
    assert "The code is wrong." in reports["WantsPassword"]
    assert "check_op(wants_password, code)" in reports["WantsPassword"]
    for op in (
        "HasKinks",
        "HasJumps",
        "HasDomain",
        "Saturates",
        "IsSteep",
        "Largest",
        "SquaresComplex",
    ):
        assert reports[op].endswith("XLA, gradient"), reports[op]
    assert "second order" in reports["Cubes"]
    assert "MayReuse" in reports["DoublesInPlace"]
    assert "(float, half, bfloat16)" in reports["SumsInAnyOrder"]
    assert "left out: splits of loops, races, " in reports["CountsCalls"]
    assert "eager, graph, XLA, because it is stateful" in reports["CountsCalls"]
    assert [op for op in reports if "refused nearly every" in reports[op]] == ["WantsCube"]
    assert "because the op holds strings" in reports["Measures"]


def test_classic_ops_get_what_needs_no_header(checked):
    reports = reports_in(
        cli(
            "check",
            "classic",
            "--op=IsRight",
            "--op=SkipsLast",
            "--op=HasWrongGradient",
            cwd=checked.root,
            fails=True,
        )
    )
    assert_finding(reports["SkipsLast"], "writes all of each output", "x: float32[1],")
    assert_finding(reports["HasWrongGradient"], "has the right gradient")
    passed = " ".join(reports.pop("IsRight").split())
    assert "second order left out: guard zones, splits of loops, races, XLA" in passed
    assert passed.endswith("because the op is not on <tf_build_ext/op.h>")
    assert len(reports) == 2


@pytest.mark.suite(name="tools")
def test_a_script_that_loads_an_edited_op(tmp_path):
    """Only the code that runs is checked, and the reproduction follows later edits."""
    (tmp_path / "script.py").write_text("""
from tf_build_ext import load_inline
source = '''#include <tf_build_ext/op.h>
TFOP(Edited).Input("x: float[]").Output("y: float[]");
TFOP_KERNEL(Edited, [](tfop::Cpu&, tfop::In<float>, tfop::Out<float> y) { y[0] %s 1; });'''
for sign in ("+=", "=", "+="):
    ops = load_inline("edited", source % sign)
""")
    log = cli("check", "script.py", cwd=tmp_path, fails=True)
    assert log.endswith("1 op: 1 failed\n")
    assert_finding(reports_in(log)["Edited"], "from script import ops\n", "check_op(ops.edited, ")
    code = """
        import pytest, script
        from tf_build_ext.testing import check_op
        with pytest.raises(AssertionError, match="reads no output"):
            check_op(lambda x: script.ops.edited(x), 1.0)
        corrected = script.load_inline("edited", script.source % "=")
        check_op(lambda x: corrected.edited(x), 1.0)
        with pytest.raises(TypeError, match="a later load has replaced"):
            check_op(script.ops.edited, 1.0)
    """
    assert "Edited: passed" in Project(tmp_path).python(code)


@pytest.mark.suite(name="gpu")
def test_gpu_kernels(tmp_path):
    project = Project.copy(PROJECTS / "checked", tmp_path / "project")
    project.table('name = "on_gpu"\nsources = ["on_gpu.cu"]')
    # With nothing built, the command builds the project.
    reports = reports_in(log := cli("check", cwd=project.root, env=with_gpus(), fails=True))
    assert log.endswith("5 ops: 4 failed, 1 passed\n"), log
    assert "on the CPU and the GPU" in reports["IsRightOnGpu"]
    assert_finding(reports["DiffersOnGpu"], "on the GPU as on the CPU")
    assert_finding(reports["HasOneBlock"], "never wrote y[32]", "float32[33], on the GPU")
    assert_finding(reports["LaunchesNoBlock"], "CUDA failed", "float32[0], on the GPU")
    assert_finding(reports["WritesPastOnGpu"], "flat index 1 of y", "on the GPU")


def test_an_extension_that_was_never_built_is_not_passed_over(tmp_path):
    project = Project.copy(PROJECTS / "checked", tmp_path / "project")
    project.table('name = "classic._ops"\nsources = ["classic.cc"]')
    project.build()
    with (project.root / "pyproject.toml").open("a") as file:
        file.write('\n[[tool.tf-build-ext.extensions]]\nname = "new"\nsources = ["new.cc"]\n')
    (project.root / "new.cc").write_text("#error unfinished\n")
    assert "#error unfinished" in cli("check", cwd=project.root, fails=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "absent cannot be imported: No module named 'absent'"),
        (["json"], "json has no op that tf-build-ext built"),
        pytest.param(
            ["right", "--op=Cube"],
            "no op Cube.\nDid you mean 'Cubes'?",
            marks=pytest.mark.suite(name="tools"),
        ),
    ],
)
def test_a_wrong_name(checked, arguments, message):
    assert message in cli("check", *arguments, cwd=checked.root, fails=True)
