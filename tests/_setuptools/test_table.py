"""Projects that are declared in pyproject.toml alone, config settings, and `output`."""

import tarfile

import pytest
from packaging.requirements import Requirement

from support.projects import PYPROJECT, Project, compiled, quick_op
from support.shell import cli
from support.venvs import python_with
from support.wheels import contents, requirements, unpack

pytestmark = pytest.mark.compiler


def own_files(wheel):
    return {name for name in contents(wheel) if "/_ops/" not in name and "dist-info" not in name}


def test_a_published_wheel_for_two_tensorflows_from_the_sdist(project, tmp_path):
    (project.root / "op.cc").unlink()
    project.write("csrc/op.cc", quick_op(before='#include "op.h"'))
    for name in ("csrc/op.h", "demo/layers/conv.py", "tests/test_op.py", "train.py"):
        project.write(name, "")
    project.table(
        'name = "demo._ops"\nsources = ["csrc/*.cc"]',
        settings='dependencies = ["tensorflow>=2.15"]',
        project='dynamic = ["dependencies"]',
    )
    project.build()
    with tarfile.open(project.package("sdist")) as sdist:
        assert not [name for name in sdist.getnames() if "_ops" in name]
        sdist.extractall(tmp_path)
    pythons = [f"-Cpython={python_with(version)}" for version in ("2.15", "2.22")]
    wheel = Project(tmp_path / "demo-1.0").package("wheel", "-Cpublish=1", *pythons)
    assert own_files(wheel) == {
        *("demo/__init__.py", "demo/layers/conv.py", "demo/_ops.so", "demo/_ops.tf2.22.so")
    }
    between = ",".join(f"!=2.{minor}.*" for minor in range(16, 22))
    assert requirements(wheel) == {Requirement(f"tensorflow>=2.15,<2.23,{between}")}


@pytest.mark.parametrize("folder", ["", "src/"])
def test_a_folder_named_src_may_hold_the_package_or_only_sources(project, folder):
    (project.root / "demo/__init__.py").unlink()
    project.write(f"{folder}demo/__init__.py", "")
    project.write("src/op.cc", quick_op())
    project.table('name = "demo._ops"\nsources = ["src/op.cc"]')
    assert own_files(project.package()) == {"demo/__init__.py", "demo/_ops.so"}


def test_config_settings_reach_the_build(project):
    project.write("kernel.cu", "#error not without CUDA\n")
    project.table('name = "demo._ops"\nsources = ["op.cc", "kernel.cu"]\ncuda = "required"')
    project.package("wheel", "-Ccuda=off", "-Cdebug=1", "-Cverbose=1", "-Cverbos=1")
    assert " -O0 -g " in project.log
    assert "'verbos' is unknown, and ignored. Did you mean 'verbose'?" in project.log


def test_build_without_sources_takes_a_setup_py_too(project, tmp_path):
    assert compiled(cli("build", "-g", cwd=project.root)) == ["op.cc"]
    assert b".debug_info" in (project.root / "demo/_ops.so").read_bytes()
    assert "takes only --cuda" in cli("build", "-DA=1", cwd=project.root, fails=True)
    assert "Give it with -o" in cli("build", "op.cc", cwd=project.root, fails=True)
    assert "declares no extension" in cli("build", cwd=tmp_path, fails=True)


def test_a_mistake_in_the_table_has_no_traceback(project):
    project.table('name = "demo._ops"\nsource = ["op.cc"]')
    assert "error: pyproject.toml: an extension has no key 'source'" in project.failure()
    project.write("setup.py", "import setuptools; setuptools.setup()")
    assert "Did you mean 'sources'?" in project.failure()
    project.table(project="dependencies = 3")
    assert "error: invalid pyproject.toml" in project.failure()


def test_output_in_place_keeps_a_library_that_was_there(project):
    project.table('output = "tf-ops/answer_so.so"\nsources = ["op.cc"]')
    project.write("pyproject.toml", (project.root / "pyproject.toml").read_text()[len(PYPROJECT) :])
    project.write("tf-ops/answer_so.so", "from 2017")
    assert "kept as tf-ops/answer_so.so.orig" in project.build()
    project.write("op.cc", quick_op(value=7))
    project.build()
    files = sorted((project.root / "tf-ops").iterdir())
    names = [".answer_so.so.inputs.json", "answer_so.so", "answer_so.so.orig"]
    assert [path.name for path in files] == names
    assert files[2].read_text() == "from 2017"
    project.python(
        "import tensorflow as tf; assert tf.load_op_library('tf-ops/answer_so.so').answer() == 7"
    )


def test_output_in_a_wheel(project, tmp_path):
    (project.root / "src").mkdir()
    (project.root / "demo").rename(project.root / "src/demo")
    project.table('output = "src/demo/old.so"\nsources = ["op.cc"]').publish()
    wheel = project.table('output = "src/demo/lib/new.so"\nsources = ["op.cc"]').publish()
    assert own_files(wheel) == {"demo/__init__.py", "demo/lib/new.so"}
    assert Project(unpack(wheel, tmp_path / "site")).answer("demo/lib/new.so") == 42
    assert "Answer  CPU      yes" in cli("inspect", wheel)
    cli("repair", wheel, "-w", tmp_path / "repaired")
    assert "manylinux" in next((tmp_path / "repaired").iterdir()).name

    several = {"TF_BUILD_EXT_PYTHON": f"{python_with('2.15')}:{python_with('2.22')}"}
    assert "has one output, and TF_BUILD_EXT_PYTHON names several" in project.failure(env=several)


def test_a_plugin_named_by_a_local_path_is_reported_when_publishing(project, checkout):
    local = PYPROJECT.replace('"tf-build-ext"', f'"tf-build-ext @ {checkout.as_uri()}"')
    project.write("pyproject.toml", local)
    for make, is_reported in [(project.package, False), (project.publish, True)]:
        make()
        assert ("sdist installs on no other machine" in project.log) == is_reported


def test_a_build_with_nothing_to_do_repeats_no_notice(project):
    project.declare(extra_compile_args=["-std=c++11"])
    assert ["has -std=c++11" in project.build() for _ in range(3)] == [True, False, False]
    project.setup(
        "[TFExtension('demo._ops', ['op.cc'], extra_compile_args=['-std=c++11'])]", "packages=[]"
    )
    log = project.build()
    assert ("will not be installed" in log, "has -std=c++11" in log) == (True, False)
    project.write("op.cc", quick_op(value=1))
    assert "has -std=c++11" in project.build()
