"""From a clone to working ops: adopt, build and pip."""

import pytest

from environments import ROOT
from support.old_projects import adopt, op, repository, snapshot
from support.projects import final_error
from support.shell import cli
from support.suites import in_full
from support.venvs import Venv

pytestmark = pytest.mark.compiler

WRAPPER = """
    import os, tensorflow as tf
    answer = tf.load_op_library(os.path.join(os.path.dirname(__file__), "kernels.so")).answer
"""
LINKS_TENSORFLOW = """
    import setuptools, tensorflow as tf
    from absent_helper import anything
    print "building"
    ops = setuptools.Extension(
        "paper.kernels", ["src/op.cc"], define_macros=[("VALUE", "7")],
        include_dirs=[tf.sysconfig.get_include()], extra_link_args=tf.sysconfig.get_link_flags())
    setuptools.setup(
        name="paper", version="0.3", packages=setuptools.find_packages(),
        ext_modules=[ops, setuptools.Extension("paper.plain", ["src/plain.c"])],
        package_data={"": ["*.txt"]}, install_requires=["tensorflow-gpu==1.4"])
"""
CALLS_MAKE = """
    import subprocess
    from distutils.command.build import build
    from setuptools import setup

    class Build(build):
        def run(self):
            subprocess.check_call(["make", "-C", "src"])
            build.run(self)

    setup(name="paper", version="0.3", packages=["paper"], cmdclass={"build": Build},
          package_data={"paper": ["*.so", "*.txt"]})
"""
HARMLESS = """
    from setuptools import setup
    setup(name="paper", version="0.3", packages=["paper"], package_data={"paper": ["*.txt"]})
"""
MAKEFILE = "../paper/kernels.so: op.cc\n> g++-4.8 -shared -DVALUE=7 $< -o $@"


@pytest.mark.pip
@pytest.mark.parametrize(
    "setup",
    [LINKS_TENSORFLOW, in_full(CALLS_MAKE), in_full(HARMLESS)],
    ids=["extension", "make", "harmless"],
)
def test_pip_installs_an_adopted_package(tmp_path, wheelhouse, setup):
    files = {"setup.py": setup, "src/op.cc": op(value="VALUE"), "src/plain.c": "int plain;"}
    files |= {"paper/__init__.py": WRAPPER, "paper/data.txt": "", "paper/kernels.so": "from 2017"}
    project = repository(
        tmp_path, files if setup is LINKS_TENSORFLOW else {**files, "src/Makefile": MAKEFILE}
    )
    assert adopt(project) == {
        "paper/kernels.so": {"sources": ["src/op.cc"], "define-macros": ["VALUE=7"]}
    }
    assert ("setup-py = false" in project.log) == (setup is not HARMLESS)
    # pip would build the plugin in its checkout, as other tests may be doing.
    text = (project.root / "pyproject.toml").read_text()
    project.write("pyproject.toml", text.replace(f" @ {ROOT.as_uri()}", ""))
    venv = Venv(tmp_path / "venv")
    assert "Successfully installed paper-0.3" in venv.install(wheelhouse, project.root)
    venv.run("import paper; assert paper.answer() == 7")
    assert (venv.site_packages / "paper/data.txt").is_file()
    assert any(venv.site_packages.glob("paper/plain.*.so")) == (setup is LINKS_TENSORFLOW)
    assert "built paper/kernels.so" in cli("build", cwd=project.root)


def test_an_existing_pyproject_a_dry_run_and_a_second_run(tmp_path):
    project = repository(
        tmp_path, {"make.sh": "g++ -shared op.cc -o 'my \"op\".so'", "op.cc": op()}
    )
    mine = b"# Mine.\r\n[tool.black]  # also mine\r\nline-length = 80\r\n"
    (project.root / "pyproject.toml").write_bytes(b"\xef\xbb\xbf" + mine)  # pip refuses the mark
    before = snapshot(project)
    assert "[[tool.tf-build-ext.extensions]]" in cli("adopt", "paper", "--dry-run", cwd=tmp_path)
    assert snapshot(project) == before
    assert list(adopt(project)) == ['my "op".so']
    after = snapshot(project)
    assert after[project.root / "pyproject.toml"].startswith(mine)
    assert "has them already" in cli("adopt", cwd=project.root)
    assert snapshot(project) == after


def test_nothing_to_adopt(tmp_path):
    project = repository(
        tmp_path, {"op.cc": "void Plain() {}", "run.py": "tf.load_op_library('./op.so')"}
    )
    output = cli("adopt", cwd=project.root, fails=True)
    assert "run.py:1 loads op.so, which no library serves" in output
    assert "No build of a TensorFlow op was found" in output
    assert not (project.root / "pyproject.toml").exists()


@pytest.mark.nvcc
def test_build_goes_on_and_reports_every_failing_source(tmp_path):
    script = """
        for twin in cpu gpu; do g++ -shared good.cc -o $twin.so; done
        nvcc -shared -x cu kernel.cc -o first.o -c -I'only, for nvcc'
        g++ -shared first.o bad.cc alike.cc worse.cc -o bad.so
        g++ -shared undefined.cc -o undefined.so
    """
    project = repository(
        tmp_path,
        {
            "make.sh": script,
            "good.cc": op(),
            "kernel.cc": "#include <kernel.h>",
            "only, for nvcc/kernel.h": "__global__ void Kernel() { typo_on_the_gpu; }",
            "bad.cc": op(before='#include "absent.h"'),
            "alike.cc": '#include "absent.h"',
            "worse.cc": "int worse = typo;",
            "undefined.cc": op("Other", "Absent()", "int Absent();"),
        },
    )
    adopt(project)
    summary = final_error(project.build("--cuda-arch=8.0", fails=True))
    expected = [
        *("2 of 4 libraries failed", "built cpu.so", "built gpu.so", "failed bad.so", "absent.h"),
        *("compiling worse.cc failed", "typo_on_the_gpu", "failed undefined.so", "Absent()"),
    ]
    assert sorted(expected, key=summary.index) == expected
    assert "compiling alike.cc failed" in summary
    assert summary.count("Install the library that has absent.h") == 1
    assert project.answer("cpu.so") == project.answer("gpu.so") == 42


def test_old_pins_do_not_stop_the_build(tmp_path):
    pyproject = """
        [build-system]
        requires = ["poetry-core", "tensorflow<2"]
        build-backend = "poetry.core.masonry.api"
        [project]
        name = "paper"
        version = "1"
        dependencies = ["tensorflow==1.15"]
    """
    files = {"pyproject.toml": pyproject, "op.cc": op(), "op.py": "tf.load_op_library('./op.so')"}
    project = repository(tmp_path, files)
    adopt(project)
    project.build()
    assert project.answer("op.so") == 42
