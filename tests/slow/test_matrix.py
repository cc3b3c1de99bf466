"""Each supported TensorFlow, setuptools, CUDA and compiler: `python tools/dev.py matrix`."""

import shutil

import pytest

import environments
from support import binaries
from support.compilers import WITH_CUDA, compiler, toolkit
from support.examples import EXAMPLES, check_example
from support.portable import (
    check_assumptions,
    install_portable,
    publish_portable,
    run_portable_tests,
)
from support.projects import PROJECTS, Project, assert_none_skipped, compiler_warnings
from support.shell import run
from support.venvs import Venv, python_with
from tf_build_ext._model import PUBLIC_HEADERS

pytestmark = pytest.mark.suite(name="matrix")

ROWS = [
    # TensorFlow, its distribution, setuptools, CUDA, compiler
    ("2.15", "tensorflow", "oldest", 12, "g++"),
    ("2.16", "tensorflow", "newest", 12, "g++"),
    ("2.17", "tensorflow", "newest", 12, "g++"),
    ("2.18", "tensorflow", "newest", 12, "g++"),
    ("2.19", "tensorflow", "oldest", 12, "clang++"),
    ("2.20", "tensorflow", "newest", 12, "g++"),
    ("2.21", "tensorflow", "newest", 13, "g++"),
    ("2.22", "tensorflow", "oldest", 12, "g++"),
    ("2.22", "tensorflow", "newest", 13, "clang++"),
    ("2.22", "tensorflow-cpu", "newest", None, "g++"),
]
SETUPTOOLS = {"oldest": "setuptools==70.1.0", "newest": "setuptools"}


@pytest.mark.parametrize(("version", "distribution", "setuptools", "cuda", "cxx"), ROWS)
def test_row(tmp_path, wheelhouse, version, distribution, setuptools, cuda, cxx):
    venv = Venv(tmp_path / "venv", version, distribution)
    venv.uv_install(*wheelhouse.glob("tf_build_ext-*.whl"), SETUPTOOLS[setuptools], "pytest")
    env = {"CXX": compiler(cxx), "WITH_HELPER": 1, "TF_CUDA_COMPUTE_CAPABILITIES": "8.0"}
    if cuda:
        env |= {"CUDA_HOME": toolkit(cuda), "TF_NEED_CUDA": 1}
    zero_out = Project.copy(environments.ROOT / "examples/zero_out", tmp_path / "zero_out")
    fft = Project.copy(PROJECTS / "fft", tmp_path / "fft")

    log = venv.install(wheelhouse, "--no-build-isolation", zero_out.root, env=env)
    log += venv.install(wheelhouse, "--no-build-isolation", "-e", fft.root, env=env)

    assert compiler_warnings(log) == []
    assert fft.library("fft/_ops")["tensorflow"]["version"].startswith(f"{version}.")
    if cuda:
        library = fft.root / "fft/_ops.so"
        assert binaries.device_code(library) == {"sm_80"}
        assert f"cufftPlan1d@libcufft.so.{cuda - 1}" in binaries.imported(library)
    output = venv.run(
        f"""
        import pytest, sys
        from fft import _ops
        print("sum", _ops.dc_term([1 + 0j, 2 + 0j]).numpy().real)
        sys.exit(pytest.main(["-q", {str(zero_out.root / "tests")!r}]))
    """,
        fresh=True,
    )
    assert "sum 3.0" in output


@pytest.mark.parametrize("version", ["2.15", "2.17", "2.19"])
@pytest.mark.parametrize("name", ["bilinear_fft", "sparse_conv", "selective_scan"])
def test_one_wheel_of_a_larger_example(tmp_path, once, name, version):
    def publish(folder):
        Project.copy(EXAMPLES / name, folder).publish(TF_NEED_CUDA=0)

    (wheel,) = once(name, publish).glob("dist/*")
    venv = Venv(tmp_path / "venv", version)
    # The latest Keras cannot save a model with the NumPy 1 of TensorFlow 2.17.
    venv.uv_install("--no-deps", wheel, *(["keras==3.10.*"] if version == "2.17" else []))
    venv.uv_install("pytest", "hypothesis")
    tests = EXAMPLES / name / "tests"
    # 2.15 has Keras 2, and the stored .keras files are from a later Keras than 3.10.
    left_out = {"2.15": [f"--ignore-glob={tests}/test_layer*"], "2.17": ["-knot a_file_from_an"]}
    # A fork of the shared environment's process would have that one's Keras.
    options = ("-q", "--import-mode=importlib", "--capture=sys", "-pno:cacheprovider")
    assert_none_skipped(
        run(
            venv.python,
            "-m",
            "pytest",
            *options,
            *left_out.get(version, ()),
            tests,
            cwd=tmp_path,
            env={"PYTHONPATH": environments.ROOT},
        )  # for check_op
    )


@pytest.mark.parametrize("name", ["bilinear_fft", "sparse_conv"])
def test_an_example_without_vector_types(tmp_path, wheelhouse, name):
    env = {"TF_NEED_CUDA": 0, "CXXFLAGS": f"-D{name.upper()}_PLAIN"}
    check_example(name, Venv(tmp_path / "venv"), wheelhouse, env, {"CPU"})


@pytest.mark.parametrize(
    ("version", "distribution"),
    [*((f"2.{minor}", "tensorflow") for minor in range(15, 22)), ("2.22", "tensorflow-cpu")],
)
def test_one_portable_wheel(portable_wheel, project, tmp_path, version, distribution):
    venv = Venv(tmp_path / "venv", version, distribution)
    install_portable(portable_wheel, venv)
    run_portable_tests(venv)
    check_assumptions(project, python_with(version, distribution))


@pytest.mark.parametrize(("cuda", "cxx"), [(12, "g++"), (13, "g++"), (13, "clang++")])
def test_a_portable_wheel_from_the_oldest_runs_on_the_newest(tmp_path, cuda, cxx):
    # The header's own warnings show only where its folder is not a system one.
    headers = shutil.copytree(PUBLIC_HEADERS, tmp_path / "include")
    env = {**WITH_CUDA, "CUDA_HOME": toolkit(cuda), "CXX": compiler(cxx), "HEADERS": headers}
    project = publish_portable(tmp_path / "project", python_with("2.15"), **env)
    venv = Venv(tmp_path / "venv", "2.22")
    install_portable(*project.root.glob("dist/*"), venv)
    run_portable_tests(venv, {"LD_LIBRARY_PATH": toolkit(cuda) / "lib"} if cuda == 12 else None)


def test_gpu_kernel_helper_on_2_19_with_cuda_13(project):
    helper = '#define EIGEN_USE_GPU\n#include "tensorflow/core/util/gpu_kernel_helper.h"\n'
    project.write("kernel.cu.cc", helper + "__global__ void Kernel(float* x) { *x = 1; }\n")
    project.declare(["op.cc", "kernel.cu.cc"], cuda="required", cuda_archs=["8.0"])
    log = project.build(env={"TF_BUILD_EXT_PYTHON": python_with("2.19"), "CUDA_HOME": toolkit(13)})
    assert "warning" not in log
    assert binaries.device_code(project.root / "demo/_ops.so") == {"sm_80"}
