"""Small projects to build."""

import json
import os
import re
import shutil
import sys
import textwrap
from pathlib import Path

from environments import ROOT

from .shell import cli, run_python, run_tool

PROJECTS = ROOT / "tests/projects"
PYPROJECT = """\
[build-system]
requires = ["tf-build-ext"]
build-backend = "tf_build_ext.backend"

[project]
name = "demo"
version = "1.0"
"""
_CALL_BACKEND = """
import os, pathlib, pkgutil, sys, tomli
del sys.path[0]
table = tomli.loads("".join(file.read_text() for file in pathlib.Path().glob("pyproject.toml")))
backend = table.get("build-system", {}).get("build-backend", "setuptools.build_meta:__legacy__")
getattr(pkgutil.resolve_name(backend), f"build_{sys.argv[1]}")(os.path.abspath("dist"))
"""


def quick_op(name="Answer", value="42", before=""):
    """Return the source of a real op that outputs `value`. It compiles in a tenth of a second."""
    header = (PROJECTS / "quick_op.h").read_text()
    return f'{header}\n{before}\nQUICK_OP("{name}", {value});\n'


class Project:
    """A folder with a setup.py. By default it builds the op Answer as demo._ops."""

    def __init__(self, root):
        self.root = Path(root)

    @classmethod
    def new(cls, root):
        project = cls(root)
        project.write("pyproject.toml", PYPROJECT)
        project.write("demo/__init__.py", "")
        project.write("op.cc", quick_op())
        project.declare()
        return project

    @classmethod
    def copy(cls, source, root):
        junk = shutil.ignore_patterns("build", "*.egg-info", "_ops*", "*.so", "__pycache__")
        return cls(shutil.copytree(source, root, ignore=junk))

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def declare(self, sources=("op.cc",), **options):
        self.setup(f"[TFExtension('demo._ops', {list(sources)!r}, **{options!r})]")

    def table(self, extension='name = "demo._ops"\nsources = ["op.cc"]', settings="", project=""):
        """Declare the extension in pyproject.toml instead."""
        (self.root / "setup.py").unlink(missing_ok=True)
        tables = f"[tool.tf-build-ext]\n{settings}\n[[tool.tf-build-ext.extensions]]\n{extension}\n"
        self.write("pyproject.toml", f"{PYPROJECT}{project}\n{tables}")
        return self

    def setup(self, extensions, arguments="packages=['demo']", before=""):
        self.write(
            "setup.py",
            "from setuptools import Extension, find_packages, setup\n"
            "from tf_build_ext import TFBuildExt, TFExtension\n"
            f"{textwrap.dedent(before)}\nsetup(ext_modules={extensions}, {arguments})\n",
        )

    def run_setup(self, *arguments, **options):
        return run_tool("setup.py", *arguments, cwd=self.root, **options)

    def build(self, *arguments, **options):
        if (self.root / "setup.py").exists():
            return self.run_setup("build_ext", "--inplace", *arguments, **options)
        return cli("build", *arguments, cwd=self.root, **options)

    def failure(self, *arguments, **options):
        return final_error(self.build(*arguments, fails=True, **options))

    def patched(self, statement):
        """Run a statement at the top of setup.py, such as one that shortens a time limit."""
        self.write("setup.py", f"{statement}\n{(self.root / 'setup.py').read_text()}")

    def package(self, kind="wheel", *arguments, **options):
        """Build a wheel or an sdist with the tests' own packages, and return it."""
        shutil.rmtree(self.root / "dist", ignore_errors=True)
        if arguments:
            command = ("-m", "build", "--no-isolation", "--skip-dependency-check", f"--{kind}")
        else:  # A front end would only start one more Python for this call.
            command = ("-c", _CALL_BACKEND, kind)
        self.log = run_tool(*command, *arguments, cwd=self.root, **options)
        (made,) = (self.root / "dist").iterdir()
        return made

    def publish(self, *pythons, **env):
        """Build a wheel for other machines, and for these interpreters' TensorFlows."""
        named = os.pathsep.join(map(str, pythons))
        return self.package(env={"TF_BUILD_EXT_PUBLISH": 1, "TF_BUILD_EXT_PYTHON": named, **env})

    def python(self, code, python=sys.executable, **options):
        return run_python(python, code, self.root, **options)

    def answer(self, library="demo/_ops.so"):
        """Return the value of the library's quick op, without the seconds that TensorFlow takes."""
        strings = (self.root / library).read_bytes()
        return int(re.search(rb"answer=(\d+)", strings)[1])

    def library(self, package="demo/_ops"):
        """Return the manifest's entry for the main library."""
        return json.loads((self.root / package / "manifest.json").read_text())["libraries"][0]


def compiled(log):
    """Return the sources that a build compiled."""
    return sorted(re.findall(r"\] compiling (.+?)(?: with nvcc)?$", log, re.MULTILINE))


def final_error(log):
    """Return the message that ends a failed build, having checked that it is no traceback."""
    assert "Traceback" not in log
    return log[log.rindex("\nerror: ") + 1 :] if "\nerror: " in log else log


def assert_none_skipped(log):
    """Check that all tests in pytest's output passed."""
    assert re.search(r"^(=+ )?\d+ passed(, \d+ (deselected|warnings?))* in", log, re.MULTILINE), log


def compiler_warnings(log):
    return re.findall(r".*(?:[\d)]:|nvcc|ptxas) +warning\b.*", log)
