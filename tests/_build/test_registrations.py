"""Op names that are taken, and ops and kernels that lack each other."""

import pytest

from support.projects import Project, quick_op
from support.shell import cli

pytestmark = pytest.mark.compiler

OP_ALONE = """
#include "tensorflow/c/ops.h"
static int op = (TF_RegisterOpDefinition(TF_NewOpDefinitionBuilder("%s"), TF_NewStatus()), 0);
"""
KERNEL_ALONE = """
#include "tensorflow/c/kernels.h"
static TF_KernelBuilder* builder = TF_NewKernelBuilder("%s", "TPU", nullptr, nullptr, nullptr);
static int kernel = (TF_RegisterKernelBuilder("kernel", builder, TF_NewStatus()), 0);
"""


def warnings(log):
    return [line for line in log.splitlines() if line.startswith("tf-build-ext: warning")]


def test_an_op_that_tensorflow_has(project):
    project.write("more.cc", OP_ALONE % "Relu")
    project.declare(["op.cc", "more.cc"])
    assert "registers the op Relu, which TensorFlow has already" in project.failure()


def test_an_op_twice_in_one_library(project):
    project.write("more.cc", OP_ALONE % "Answer")
    project.declare(["op.cc", "more.cc"])
    assert "registers the op Answer twice" in project.failure()


@pytest.mark.parametrize("optional", [False, True], ids=["built together", "built apart"])
def test_an_op_that_a_sibling_has(project, optional):
    first = f"TFExtension('demo._one', ['op.cc'], optional={optional})"
    project.setup(f"[{first}, TFExtension('demo._two', ['op.cc'])]")
    assert "demo._two registers the op Answer, which demo._one has already" in project.failure()
    assert not (project.root / "demo/_two.so").exists()


@pytest.mark.parametrize(
    ("first", "owner"),
    [
        ("import other._ops", "which other._ops ("),
        ("tf.load_op_library('other/_ops.so')", "which a library from tf.load_op_library has"),
    ],
)
def test_an_op_that_another_package_has(once, first, owner):
    def fill(folder):
        Project.new(folder).build()
        other = Project.new(folder / "project")
        other.write("other/__init__.py", "")
        other.setup("[TFExtension('other._ops', ['op.cc'])]", "packages=['other']")
        other.build()
        (folder / "other").symlink_to(other.root / "other")

    output = Project(once("two-packages", fill)).python(f"""
        import tensorflow as tf
        {first}
        try:
            import demo._ops
        except ImportError as error:
            print(error)
        assert "demo/_ops.so" not in open("/proc/self/maps").read()
    """)
    assert f"demo._ops registers the op Answer, {owner}" in output


@pytest.mark.parametrize(
    ("sources", "more", "warning"),
    [
        (["more.cc"], "", "demo._ops registers no op"),
        (["op.cc", "more.cc"], OP_ALONE % "Lonely", "the op Lonely of demo._ops has no kernel"),
        (["op.cc", "more.cc"], KERNEL_ALONE % "Anwser", "has a kernel for Anwser, but there is no"),
        (["op.cc", "more.cc"], KERNEL_ALONE % "Relu", None),
    ],
    ids=["no op", "no kernel", "no such op", "a kernel for TensorFlow's op"],
)
def test_what_may_be_intended_is_a_warning(project, sources, more, warning):
    project.write("more.cc", more)
    project.declare(sources)
    assert [warning in line for line in warnings(project.build())] == [True] * bool(warning)


def test_a_name_with_a_namespace(project):
    project.write("op.cc", quick_op("Addons>Answer"))
    project.build()
    assert "def addons_answer(" in (project.root / "demo/_ops/__init__.pyi").read_text()
    project.write("more.cc", OP_ALONE % "Addons>Answer")
    project.declare(["op.cc", "more.cc"])
    assert "registers the op Addons>Answer twice" in project.failure()


def test_siblings_may_link_one_library_with_ops(project):
    project.write("common.cc", quick_op("Common"))
    project.write("second.cc", quick_op("Second"))
    cli("build", "common.cc", "-o", "demo/libcommon.so", cwd=project.root)
    linked = "extra_link_args=['-Ldemo', '-Wl,--no-as-needed,-rpath,$ORIGIN', '-lcommon']"
    project.setup(
        f"[TFExtension('demo._one', ['op.cc'], {linked}),"
        f" TFExtension('demo._two', ['second.cc'], {linked})]"
    )
    project.build()
    project.python("from demo import _one, _two; assert _one.common() == _two.second() == 42")


def test_a_sibling_may_hold_the_kernel(project):
    project.write("op.cc", OP_ALONE % "Split2")
    project.write("kernel.cc", KERNEL_ALONE % "Split2" + quick_op())
    project.setup("[TFExtension('demo._ops', ['op.cc']), TFExtension('demo._more', ['kernel.cc'])]")
    assert warnings(project.build()) == []
