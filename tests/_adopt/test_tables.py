"""Each table that adopt writes is one that a build accepts."""

import pytest

from support.old_projects import BESIDE, SPIN, adopt, op, repository
from support.shell import cli
from tf_build_ext._config.pyproject import read_pyproject

pytestmark = pytest.mark.compiler


def test_a_build_accepts_what_adopt_writes(tmp_path):
    setup = """
        from setuptools import setup
        print "Python 2"
        execfile("about.py")
        setup(version=VERSION, packages=["", "a_b/"], extras_require={"gpu": "tensorflow-gpu"},
              install_requires=["six", "-e .", "numpy>=1.0.*", "Keras==2.1"])
    """
    cmake = """
        configure_file(version.h.in ${CMAKE_SOURCE_DIR}/version.h)
        add_library(spin SHARED a_b/spin.cc)
        target_compile_definitions(spin PRIVATE Ä=1)
    """
    files = {"setup.py": setup, "about.py": "VERSION = '1.5'", "CMakeLists.txt": cmake}
    files |= {"version.h.in": "#define VERSION 3", "a-b/spin.cc": op("Spin")}
    files["a_b/spin.cc"] = op("Spin", "VERSION", '#include "../version.h"')
    files |= {f"{folder}/spin.py": BESIDE.format("spin.so") for folder in ("a-b", "a_b")}
    project = repository(tmp_path, files)
    adopt(project)
    written = read_pyproject(project.root)
    assert (written["project"]["version"], written["project"]["dependencies"]) == ("1.5", ["six"])
    assert written["project"]["optional-dependencies"] == {"gpu": []}
    assert written["tool"]["setuptools"] == {"packages": ["a_b"]}
    cli("build", cwd=project.root)
    assert project.answer("a_b/spin.so") == 3


def test_nothing_is_written_that_a_build_would_refuse(tmp_path):
    project = repository(tmp_path, SPIN | {"pyproject.toml": "tool = {other = {}}"})
    assert "has written nothing" in cli("adopt", cwd=project.root, fails=True)
    assert (project.root / "pyproject.toml").read_text() == "tool = {other = {}}"


def test_a_pin_in_setup_cfg(tmp_path):
    config = "[metadata]\nname = old\n[options]\ninstall_requires =\n  tensorflow==1.15\n  six"
    project = repository(tmp_path, SPIN | {"setup.cfg": config})
    adopt(project)
    keys = {"name": "old", "version": "0", "dependencies": ["six"]}
    assert read_pyproject(project.root)["project"] == keys
    cli("build", cwd=project.root)
