"""CUDA code in the real TensorFlow, on emulated GPUs: `python tools/dev.py gpu`."""

import re

import pytest

from emulated_gpu.build import HERE
from environments import ROOT
from support.examples import install_example, run_example_tests
from support.gpu import check_header_on_gpu, with_gpus
from support.projects import PROJECTS, Project, compiler_warnings
from support.shell import cli, run
from support.venvs import Venv, python_with

pytestmark = pytest.mark.suite(name="gpu")

# The oldest and the newest TensorFlow, each with one major version of CUDA.
ENDS = [("2.15", 12), ("2.22", 13)]
each_end = pytest.mark.parametrize(("version", "cuda"), ENDS)


@pytest.mark.parametrize("version", ["2.15", "2.22"])
def test_tensorflows_own_kernels_agree_with_the_cpu(version):
    script = HERE / "tests/compare_kernels.py"
    assert "10 cases agree" in run(python_with(version), script, env=with_gpus(version))


@pytest.mark.parametrize(
    ("version", "cuda"), [*((f"2.{minor}", 12) for minor in range(15, 23)), ("2.15", 13)]
)
def test_the_header(tmp_path, version, cuda):
    check_header_on_gpu(tmp_path, version, cuda)


# 2.18 is the oldest on which Keras runs the examples under XLA.
@pytest.mark.parametrize(("version", "cuda"), [*ENDS, ("2.18", 12)])
@pytest.mark.parametrize("name", ["zero_out", "bilinear_fft", "sparse_conv", "selective_scan"])
def test_an_example(tmp_path, wheelhouse, name, version, cuda):
    venv, gpus = Venv(tmp_path / "venv", version), with_gpus(version, cuda)
    example = install_example(name, venv, wheelhouse, gpus, cpu_fallback=False)
    if version == "2.15":  # It has Keras 2, and the layers need Keras 3.
        for path in example.root.glob("tests/test_layer*"):
            path.unlink()
        readme = (example.root / "README.md").read_text()
        example.write("README.md", readme.partition(">>> from selective_scan.layers")[0])
    log = run_example_tests(example, venv, gpus, "-vv")
    assert re.search("GPU:1.* PASSED", log)


def build_template(folder, gpus, *options):
    cli("new", "my-op", "--cuda", *options, cwd=folder)
    project = Project(folder / "my-op")
    log = project.build(env=gpus)
    assert "(CPU, GPU)" in log
    assert compiler_warnings(log) == []
    return project


@each_end
@pytest.mark.parametrize("options", [[], ["--classic"]], ids=["header", "classic"])
def test_a_template(tmp_path, version, cuda, options):
    venv, gpus = Venv(tmp_path / "venv", version), with_gpus(version, cuda)
    project = build_template(tmp_path, gpus, *options)
    venv.uv_install("pytest")
    log = venv.pytest("-s", project.root / "tests", path=[project.root, ROOT], env=gpus)
    assert re.search("passed 2 cases on the CPU.* and the GPU", log)


@each_end
def test_a_saved_model_from_the_cpu_and_a_mirrored_step(tmp_path, version, cuda):
    gpus = with_gpus(version, cuda)
    project = build_template(tmp_path, gpus)
    script = project.write("main.py", (PROJECTS / "several_devices.py").read_text())

    def placed(*arguments):
        log = run(python_with(version), script, *arguments, cwd=project.root, env=gpus)
        return set(re.findall(r"\((Swish\w*)\): \S+device:(\w+:\d)", log))

    assert placed("save", "model") == set()
    assert placed("load", "model") == {("Swish", "GPU:1"), ("SwishGrad", "GPU:1")}
    assert placed("mirror") == {(op, f"GPU:{i}") for op in ("Swish", "SwishGrad") for i in (0, 1)}


def build_and_check(name, folder, version, cuda):
    # The PTX is what the emulator runs.
    gpus = {**with_gpus(version, cuda), "TF_CUDA_COMPUTE_CAPABILITIES": "8.0+PTX"}
    project = Project.copy(PROJECTS / name, folder / name)
    assert compiler_warnings(project.build(env=gpus)) == []
    return run(python_with(version), "check.py", cwd=project.root, env=gpus)


@each_end
def test_old_code_with_compats_stream_calls(tmp_path, version, cuda):
    output = build_and_check("legacy_cuda", tmp_path, version, cuda)
    assert re.findall(r"(GPU:\d) 90000.0 \[5.0, 0.0, 1.0, -6.0\]", output) == ["GPU:0", "GPU:1"]


@pytest.mark.parametrize("version", ["2.15", "2.22"])
def test_eigen_built_with_cuda_13_reads_the_properties_of_cuda_12(tmp_path, version):
    assert "summed on GPU:1" in build_and_check("eigen_reduction", tmp_path, version, 13)
