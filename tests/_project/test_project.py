"""A project that is built from its pyproject.toml alone, with no setuptools."""

import shutil
import sys
from pathlib import Path

import pytest
from setuptools import Distribution

from support.projects import quick_op
from support.shell import run
from tf_build_ext._project.project import library_paths, read_project

TABLE = 'name = "demo.sub._ops"\nsources = ["op.cc"]'


@pytest.mark.parametrize(
    ("folder", "options"),
    [
        ("demo", ""),
        ("src/demo", ""),
        ("src/demo", "package-dir = {}"),
        ("demo", 'packages = ["demo", "demo.sub"]'),
        ("demo", 'packages.find.include = ["demo*"]'),
        ("demo", 'packages.find.include = ["demo"]'),
        ("demo", 'packages.find.exclude = ["*.sub"]'),
        ("demo", 'packages = ["demo"]'),
        ("python/demo", 'packages.find.where = ["python"]'),
        ("python/demo", 'package-dir."" = "python"'),
        ("python/demo", 'package-dir."" = "python"\npackages.find.where = ["python"]'),
        ("lib", 'package-dir.demo = "lib"\npackages = ["demo", "demo.sub"]'),
        ("lib", 'package-dir = {"" = "src", "demo.sub" = "lib/sub"}\npackages = ["demo.sub"]'),
    ],
)
def test_a_package_is_where_setuptools_has_it(project, monkeypatch, folder, options):
    shutil.rmtree(project.root / "demo")
    for name in (f"{folder}/__init__.py", f"{folder}/sub/__init__.py", "src/kernel.cc"):
        project.write(name, "")
    project.table(TABLE, project=f"[tool.setuptools]\n{options}")
    monkeypatch.chdir(project.root)
    package_dir = read_project().package_dir
    paths = Path("demo/sub/_ops.so"), Path(folder, "sub/_ops.so")
    assert library_paths("demo.sub._ops", None, package_dir) == paths
    assert library_paths("any", f"{folder}/sub/_ops.so", package_dir) == paths

    distribution = Distribution({"script_name": "setup.py"})
    distribution.parse_config_files()
    distribution.set_defaults()
    build_py = distribution.get_command_obj("build_py")
    build_py.ensure_finalized()
    assert Path(build_py.get_package_dir("demo.sub")) == paths[1].parent
    assert read_project().installs("demo.sub") == ("demo.sub" in distribution.packages)


@pytest.mark.parametrize(
    ("pyproject", "setup_cfg", "is_read"),
    [
        ("", "[flake8]\nmax-line-length = 100", True),
        ("", "[options]\npackage_dir = =python", False),
        ("", "[build_ext]\ndefine = A", False),
        ('[tool.distutils.build_ext]\ndefine = "A"', "", False),
        ('[tool.setuptools.cmdclass]\nbuild_ext = "own.Own"', "", False),
        ('[[tool.setuptools.ext-modules]]\nname = "plain"\nsources = ["plain.c"]', "", False),
        ('[tool.setuptools.dynamic]\ndependencies.file = "requirements.txt"', "", False),
        ('[tool.setuptools.packages.find]\nwhere = ["a", "b"]', "", False),
        ('dependencies = ["tensorflow >>= 2"]', "", False),
    ],
)
def test_what_only_setuptools_can_read(project, monkeypatch, pyproject, setup_cfg, is_read):
    project.table(project=pyproject).write("setup.cfg", setup_cfg)
    monkeypatch.chdir(project.root)
    assert (read_project() is not None) == is_read


@pytest.mark.compiler
def test_setup_cfg_places_the_package(project):
    shutil.move(project.root / "demo", project.root / "python/demo")
    project.table().write("setup.cfg", "[options]\npackages = demo\npackage_dir =\n  =python")
    project.build()
    assert project.answer("python/demo/_ops.so") == 42


@pytest.mark.compiler
def test_a_build_imports_no_setuptools_and_removes_what_was_renamed(project):
    project.write("broken.cc", "typo")
    optional = '[[tool.tf-build-ext.extensions]]\nname = "broken"\nsources = ["broken.cc"]'
    project.table(f'name = "demo._ops"\nsources = ["op.cc"]\n{optional}\noptional = true')
    command = "import sys, tf_build_ext._cli as c; print(c.main(['build']), sorted(sys.modules))"
    log = run(sys.executable, "-c", command, cwd=project.root)
    assert 'building extension "broken" failed' in log
    assert "\n0 [" in log
    assert "'setuptools'" not in log

    project.write("demo/kept/__init__.py", "")
    copy = shutil.copytree(project.root / "demo/_ops", project.root / "demo/kept/_ops")
    project.write("other/op.cc", quick_op(value=7))
    project.write("other/wrapper.py", "")
    listed = '[tool.setuptools]\npackages = ["demo"]'
    log = project.table('name = "other._new"\nsources = ["other/op.cc"]', project=listed).build()
    assert "Add 'other' to packages" in log
    assert project.answer("other/_new.so") == 7
    assert list(project.root.glob("demo/_ops*")) == []
    assert (copy / "manifest.json").is_file()
