"""tf-build-ext repair and inspect, with real auditwheel."""

import shutil
import zipfile

import pytest

import environments
from support.binaries import dynamic
from support.projects import PYPROJECT, Project, quick_op
from support.shell import cli, run
from support.venvs import python_with, site_packages
from support.wheels import contents, unpack

pytestmark = pytest.mark.compiler

REPORT = "demo._ops\n  _ops.so\n    TensorFlow: 2.22 (built on 2.22."


@pytest.fixture(scope="module")
def wheel(once):
    (made,) = once("published", lambda folder: Project.new(folder).publish()).glob("dist/*")
    return made


def refusal(wheel, tmp_path):
    output = cli("repair", wheel, "-w", tmp_path / "out", fails=True)
    assert "Traceback" not in output
    assert not (tmp_path / "out").exists()
    return output


@pytest.mark.pip
def test_a_library_of_the_projects_is_bundled_and_tensorflow_is_not(project, tmp_path):
    project.write("dep.c", "int helper(void) { return 7; }")
    run("g++", "-shared", "-x", "c", "dep.c", "-o", tmp_path / "libdep.so", cwd=project.root)
    project.write("op.cc", quick_op(value="helper()", before='extern "C" int helper();'))
    project.declare(libraries=["dep"], library_dirs=[str(tmp_path)])
    wheel = project.publish(LDFLAGS=f"-Wl,-rpath,{tmp_path}")
    # auditwheel could find TensorFlow's library there.
    findable = {"LD_LIBRARY_PATH": site_packages(environments.tensorflow("2.22")) / "tensorflow"}
    cli("repair", wheel, cwd=tmp_path, env=findable)
    (repaired,) = tmp_path.glob("wheelhouse/demo-1.0-py3-none-manylinux*.whl")
    assert [name[:16] for name in contents(repaired) if name.startswith("demo.libs/l")] == [
        "demo.libs/libdep"
    ]
    assert "needs: libdep.so, " in cli("inspect", wheel)
    (tmp_path / "libdep.so").unlink()
    Project(unpack(repaired, tmp_path / "site")).python(
        "from demo import _ops; assert _ops.answer() == 7"
    )


def test_arguments_reach_the_tool_and_only_an_earlier_result_is_replaced(wheel, tmp_path):
    options = ("-w", tmp_path, "-X--plat=manylinux_2_34_x86_64", "-X--only-plat")
    result = tmp_path / "demo-1.0-py3-none-manylinux_2_34_x86_64.whl"
    result.write_text("mine")
    assert "which is not a wheel" in cli("repair", wheel, *options, fails=True)
    shutil.copy(wheel, result)
    assert "which is the wheel to repair" in cli("repair", result, *options, fails=True)
    assert result.read_bytes() == wheel.read_bytes()
    cli("repair", wheel, *options)
    assert list(tmp_path.iterdir()) == [result]
    assert b"manylinux_2_34" in contents(result)["demo-1.0.dist-info/WHEEL"]


@pytest.mark.parametrize(
    "name", ["demo/libtensorflow_framework.so.2", "demo.libs/libtensorflow_cc-1a2b3c4d.so.2"]
)
def test_a_wheel_that_bundles_tensorflow(wheel, tmp_path, name):
    copy = shutil.copy(wheel, tmp_path)
    with zipfile.ZipFile(copy, "a") as archive:
        archive.writestr(name, b"")
    assert "It bundles TensorFlow's libtensorflow_" in refusal(copy, tmp_path)


def test_a_wheel_with_an_absolute_run_path(project, tmp_path):
    project.declare(runtime_library_dirs=["/opt/mine"])
    assert "demo/_ops.so has the run path /opt/mine" in refusal(project.publish(), tmp_path)


@pytest.mark.pip
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("tensorflow>=2.15", "versions that the wheel does not load in: it is for TensorFlow 2.22"),
        ("tensorflow-cpu==2.19.*", "admits no version that the wheel loads in"),
    ],
)
def test_a_requirement_that_disagrees(project, tmp_path, line, words):
    project.write("pyproject.toml", PYPROJECT + f'optional-dependencies.tf = ["{line}"]\n')
    assert words in refusal(project.publish(python_with("2.22")), tmp_path)


@pytest.mark.pip
def test_what_is_not_an_ops_wheel(tmp_path, wheelhouse):
    (tmp_path / "text.whl").write_text("text")
    assert "is not a wheel" in refusal(tmp_path / "text.whl", tmp_path)
    assert "There is no file" in refusal(tmp_path / "absent.whl", tmp_path)
    assert "has no op that tf-build-ext built" in refusal(*wheelhouse.glob("psutil-*"), tmp_path)
    assert "is not a shared library" in cli("inspect", __file__, fails=True)
    (tmp_path / "cut.so").write_bytes(b"\x7fELF\2\1")
    assert "cut.so is damaged" in cli("inspect", tmp_path / "cut.so", fails=True)
    assert "No op that tf-build-ext built" in cli("inspect", "pytest", fails=True)


def test_inspect_a_wheel_a_library_and_an_installed_package(wheel, tmp_path):
    site = unpack(wheel, tmp_path / "site")
    (site / "demo/__init__.py").write_text("raise SystemExit('imported')")
    for what in (wheel, site / "demo/_ops.so", site, "demo", "demo._ops"):
        output = cli("inspect", what, env={"PYTHONPATH": site})
        assert output.startswith(REPORT)
        assert "Answer does not run in XLA, LiteRT, JAX, PyTorch, because it is not on" in output
        assert f"needs: {', '.join(dynamic(site / 'demo/_ops.so', 'NEEDED'))}\n" in output
    (site / "demo/_ops.so").unlink()
    assert "needs: unknown" in cli("inspect", site)


@pytest.mark.pip
def test_inspect_a_library_without_its_manifest(wheel, tmp_path):
    library = shutil.copy(unpack(wheel, tmp_path / "site") / "demo/_ops.so", tmp_path / "alone.so")
    output = cli("inspect", library)
    assert "TensorFlow: 2.22 (built on" in output
    assert "Answer  CPU      yes" in output
    assert "needs: libtensorflow_framework.so.2" in output
    output = cli("inspect", library, env={"TF_BUILD_EXT_PYTHON": python_with("2.15")})
    assert "ops: unknown, because it does not fit TensorFlow 2.15" in output
