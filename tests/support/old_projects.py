"""Small repositories in the styles of published ops."""

import re
import textwrap

from tf_build_ext._config.pyproject import read_pyproject

from .projects import Project, quick_op
from .shell import cli

KERNEL = "__global__ void Kernel() {}\n"
PROGRAM = "int main() {}\n"


def op(name="Answer", value="42", before=""):
    """An op on the C API, which compiles quickly, behind the macro that real ones have."""
    source = quick_op(name, value, before).rpartition("QUICK_OP(")[0]
    return f'{source}#define REGISTER_OP(name) QUICK_OP(name, {value})\nREGISTER_OP("{name}");\n'


def repository(root, files):
    project = Project(root / "paper")
    for name, text in files.items():
        text = textwrap.dedent(text).lstrip("\n")
        project.write(name, re.sub(r"(?m)^> ", "\t", text))  # Make's recipes start with a tab.
    return project


def snapshot(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def adopt(project):
    """Return the tables by their output, having checked that only pyproject.toml has changed."""
    path, before = project.root / "pyproject.toml", snapshot(project)
    project.log = cli("adopt", cwd=project.root)
    assert {**before, path: b""} == {**snapshot(project), path: b""}
    tables = read_pyproject(project.root)["tool"]["tf-build-ext"]["extensions"]
    assert all(table.pop("compat") for table in tables)
    return {table.pop("output"): table for table in tables}


LOAD = "import os, tensorflow as tf\nlib = tf.load_op_library({})\n"
BESIDE = LOAD.format("os.path.join(os.path.dirname(__file__), '{}')")
SPIN = {"spin.cc": op("Spin"), "spin.py": LOAD.format("'./spin.so'")}
USES_CORE = op("Spin", "Core()", before='#include "core.h"')
CORE = {"core.h": "int Core();", "core.cc": '#include "core.h"\nint Core() { return 7; }'}
