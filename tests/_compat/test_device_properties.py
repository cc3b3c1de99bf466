"""An op built with CUDA 13 reads the cudaDeviceProp that TensorFlow fills with CUDA 12."""

import dataclasses
import shlex
import shutil
from pathlib import Path

import pytest

from support.binaries import CUDA13
from support.projects import PROJECTS
from support.shell import cli, run
from support.steps import find_target
from support.suites import in_full
from support.venvs import python_with, site_packages
from tf_build_ext import BuildError
from tf_build_ext._build.precompiled.plan import plan_header
from tf_build_ext._commands.plan import plan_library
from tf_build_ext._compat.device_properties import plan_corrected_headers

pytestmark = [pytest.mark.compiler, pytest.mark.nvcc]

SOURCES = PROJECTS / "device_properties"
EIGEN = "unsupported/Eigen/src/Tensor/TensorDeviceGpu.h"
DRIVER_TYPES = "third_party/gpus/cuda/include/driver_types.h"
EXPECTED = "".join(
    f"tables: {count} {count}\n"
    + "".join(
        f"{stream}: {count} 1024 2048 49152 8.6 6000 99000\n"
        for stream in ("TensorFlow's", "Eigen's", "the op's")
    )
    for count in (80, 132)
)


def include_dir(version):
    return site_packages(python_with(version).parents[1]) / "tensorflow/include"


@pytest.mark.pip
@pytest.mark.parametrize(
    ("version", "compiler", "options"),
    [
        in_full("2.15", "g++", ["--cflags", "--compat"]),
        in_full("2.19", "g++", ["--cflags"]),
        ("2.22", CUDA13 / "bin/nvcc", ["--nvccflags", "--compat"]),
    ],
    ids=["2.15-host-compat", "2.19-host", "2.22-nvcc-compat"],
)
def test_every_read_is_right(tmp_path, version, compiler, options):
    include = include_dir(version)
    cuda12 = (f"-isystem{include}", f"-isystem{(include / DRIVER_TYPES).parent}")
    run("g++", *cuda12, "-c", SOURCES / "tensorflow_side.cc", cwd=tmp_path)

    env = {"TF_BUILD_EXT_PYTHON": python_with(version), "CUDA_HOME": CUDA13}
    flags = cli("flags", "--cuda", "--cuda-arch=8.0", *options, env=env).splitlines()[-1]
    assert run(compiler, *shlex.split(flags), "-c", SOURCES / "op_side.cc", cwd=tmp_path) == ""

    # The fake functions come first, and the real runtime has the rest.
    runtime = (CUDA13 / "lib/libcudart.so.13", f"-Wl,-rpath,{CUDA13}/lib")
    run("g++", "tensorflow_side.o", "op_side.o", *runtime, "-o", "read", cwd=tmp_path)
    assert run(tmp_path / "read") == EXPECTED


@pytest.mark.pip
def test_an_eigen_that_was_not_corrected_fails_the_build(project):
    project.write("eigen/Tensor", f'#include "{include_dir("2.22") / EIGEN}"\n')
    # Without the rest of Eigen there are more errors, but the guard's comes first.
    project.write(
        "eigen.cc",
        "#define EIGEN_USE_GPU\n#define EIGEN_CXX11_TENSOR_MODULE_H\n#include <Tensor>\n",
    )
    project.declare(["op.cc", "eigen.cc"], include_dirs=["eigen"], cuda="required")
    message = project.failure(env={"CUDA_HOME": CUDA13})
    assert "would misread TensorFlow's cudaDeviceProp" in message
    assert "Install a CUDA 12 toolkit" in message


@pytest.fixture
def discovered(project):
    target, session = find_target(
        project.root, ["op.cc"], {"cuda": "required"}, {"CUDA_HOME": CUDA13}
    )
    return target, session.settings


def test_headers_can_still_be_precompiled(project, discovered, tmp_path):
    target, settings = discovered
    includes = ("third_party/gpus/cuda/include/cuda.h", "tensorflow/core/framework/op_kernel.h")
    project.write("op.cc", "".join(f'#include "{name}"\n' for name in includes))
    found = plan_header(
        plan_library(target, settings, tmp_path).objects[0], target, project.root, tmp_path
    )
    assert found.prelude.lines == tuple(f"#include <{name}>" for name in includes)
    assert target.cuda.overlay.first[0] in found.step.inputs


@pytest.mark.parametrize(
    ("header", "old", "new"),
    [
        (EIGEN, "class StreamInterface {", "class Stream {"),
        (EIGEN, "int max_blocks_;", "int max_blocks_; gpuDeviceProp_t cached_;"),
        (EIGEN, "virtual void* scratchpad() const = 0;", "virtual gpuDeviceProp_t more() = 0;"),
        (DRIVER_TYPES, " multiProcessorCount;", " multiProcessorCount : 16;"),
        (DRIVER_TYPES, " maxGridSize[3];", " maxGridSize[4];"),
    ],
)
def test_an_unknown_header_is_refused(discovered, tmp_path, header, old, new):
    target, _ = discovered
    include = tmp_path / "include"
    for name in (EIGEN, DRIVER_TYPES):
        (include / name).parent.mkdir(parents=True)
        shutil.copy(Path(target.tensorflow.include_dirs[0], name), include / name)
    tensorflow = dataclasses.replace(target.tensorflow, include_dirs=(include,))
    plan_corrected_headers(tensorflow, target.cuda, tmp_path)

    (include / header).write_text((include / header).read_text().replace(old, new))
    with pytest.raises(
        BuildError, match=r"misread the cudaDeviceProp.*\nInstall a CUDA 12 toolkit"
    ):
        plan_corrected_headers(tensorflow, target.cuda, tmp_path)
