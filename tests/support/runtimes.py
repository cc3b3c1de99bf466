"""Building tests/projects/runtimes, and running its tests in an environment."""

import shutil

import filelock

import environments

from .projects import PROJECTS, Project, assert_none_skipped, compiler_warnings
from .shell import run


def build_runtimes(folder, **env):
    project = Project.copy(PROJECTS / "runtimes", folder)
    for name in ("dtypes", "gradients", "rms_norm", "shapes"):
        shutil.copy(PROJECTS / f"portable/csrc/{name}.cc", folder)
    shutil.copy(PROJECTS / "dual/ops.cc", folder)
    assert compiler_warnings(project.build(env={"TF_NEED_CUDA": 0, **env})) == []
    return project


def frameworks_with_cuda():
    with filelock.FileLock(environments.ENVS / "frameworks-cuda.lock"):
        return environments.frameworks_with_cuda()


def run_in(prefix, project, tests, **env):
    command = (environments.program(prefix), "-m", "pytest", "-q", "-pno:cacheprovider", tests)
    assert_none_skipped(run(*command, cwd=project.root, env=env))
