"""The CUDA builds of JAX and PyTorch, on the emulated GPUs and without TensorFlow."""

import shutil

import pytest

from emulated_gpu.build import environment_for_frameworks
from support.gpu import with_gpus
from support.projects import PROJECTS, Project, compiler_warnings
from support.runtimes import frameworks_with_cuda, run_in

pytestmark = pytest.mark.suite(name="gpu")


def test_jax_and_torch(tmp_path):
    project = Project.copy(PROJECTS / "runtimes_on_gpu", tmp_path / "project")
    for source in ("on_gpu/ops.cu", "dual/ops.cc", "portable/csrc/gradients.cc"):
        shutil.copy(PROJECTS / source, project.root)
    assert compiler_warnings(project.build(env=with_gpus())) == []
    run_in(frameworks_with_cuda(), project, "tests", **environment_for_frameworks())
