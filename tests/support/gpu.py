"""Checks on the emulated GPUs that the default and the slow suites share."""

from emulated_gpu.build import environment
from environments import ROOT

from .compilers import toolkit
from .projects import PROJECTS, Project, assert_none_skipped, compiler_warnings
from .venvs import Venv, python_with


def with_gpus(tensorflow="2.22", cuda=13):
    """Return the variables under which a build is for the emulated GPUs, and a process has them."""
    return {
        **environment(tensorflow, toolkit(cuda)),
        "TF_NEED_CUDA": 1,
        "TF_BUILD_EXT_PYTHON": python_with(tensorflow),
    }


def check_header_on_gpu(folder, tensorflow="2.22", cuda=13):
    env = with_gpus(tensorflow, cuda)
    project = Project.copy(PROJECTS / "on_gpu", folder / "project")
    assert compiler_warnings(project.build(env=env)) == []
    venv = Venv(folder / "venv", tensorflow)
    venv.uv_install("pytest")
    tests = project.root / "tests"
    path = [project.root, PROJECTS.parent, ROOT]  # support.c_interface imports the plugin's types.
    env["MALLOC_PERTURB_"] = 85  # A queued copy from memory that was freed too early then shows.
    assert_none_skipped(venv.pytest("--capture=sys", tests, path=path, env=env))
