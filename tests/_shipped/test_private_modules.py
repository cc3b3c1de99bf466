"""A build and an import work when TensorFlow's private modules have moved."""

import pytest

from support.projects import Project, quick_op
from support.shell import script
from support.suites import in_full
from support.venvs import python_with

pytestmark = pytest.mark.compiler

# TensorFlow's own code still finds the modules. The plugin and its generated packages do not.
HIDE = """
import builtins, importlib, sys

def hidden(real):
    def hide(name, *args, **kwargs):
        caller = sys._getframe(1).f_globals.get("__file__", "")
        is_ours = "tf_build_ext" in caller or "/_ops/" in caller
        if is_ours and name.startswith("tensorflow.python"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return real(name, *args, **kwargs)
    return hide

builtins.__import__ = hidden(builtins.__import__)
importlib.import_module = hidden(importlib.import_module)
"""

PORTABLE_OPS = """
#include <tf_build_ext/op.h>
TFOP(Op).Input("x: float").Output("y: float[k]").Attr("k: int").Gradient("OpGrad");
TFOP(OpGrad).Input("x: float").Input("dy: float").Output("dx: float");
"""


@pytest.fixture
def env(tmp_path):
    Project(tmp_path).write("hide/sitecustomize.py", HIDE)
    return {"PYTHONPATH": tmp_path / "hide", "TF_BUILD_EXT_CACHE_DIR": tmp_path / "cache"}


@pytest.mark.suite(name="full")
def test_a_build_and_an_import_without_them(project, env):
    project.write("op.cc", quick_op("Answer2D"))
    assert "loads, with Answer2D (CPU)" in project.build(env=env)
    assert "def answer2d(" in (project.root / "demo/_ops/__init__.pyi").read_text()
    project.python("from demo import _ops; assert _ops.answer2d() == 42", env=env)
    # After a plain dlopen, tf.load_op_library returns no functions.
    code = "import ctypes, tensorflow; ctypes.CDLL('./demo/_ops.so'); from demo import _ops"
    assert "Import it before anything else loads" in project.python(code, env=env, fails=True)


@pytest.mark.pip
@pytest.mark.parametrize("version", [in_full("2.15"), "2.22"])
def test_the_shortcut_works_while_they_are_there(project, tmp_path, version):
    """A fault in it would only make each build four seconds slower."""
    project.write("op.cc", quick_op(before=PORTABLE_OPS))
    project.declare(extra_compile_args=["-O0"])
    logging = f'echo "$@" >> {tmp_path}/probes; exec {python_with(version)} "$@"'
    python = script(tmp_path / "python", logging)
    project.build(env={"TF_BUILD_EXT_PYTHON": python, "TF_BUILD_EXT_CACHE_DIR": tmp_path / "cache"})
    probes = {line.split(maxsplit=1)[1] for line in (tmp_path / "probes").read_text().splitlines()}
    assert probes == {"locate light", "describe light", "load light"}
