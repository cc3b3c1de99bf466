"""Real nvcc and cuFFT. No GPU is needed."""

import re
import sys
import zipfile
from pathlib import Path

import pytest

from environments import ROOT
from support.binaries import CUDA13, device_code, dynamic, imported
from support.projects import PROJECTS, Project, quick_op
from support.shell import cli, fake_gpus, run
from support.suites import in_full
from support.venvs import python_with
from support.wheels import unpack

pytestmark = [pytest.mark.compiler, pytest.mark.nvcc]

PLAN = (
    "#include <cufft.h>\nint Plan() { cufftHandle p; return cufftPlan1d(&p, 8, CUFFT_C2C, 1); }\n"
)
KERNEL = "__global__ void Kernel() {}\n"
# A machine without cuFFT. This one may have it in a usual folder, so those look empty.
NO_CUDA_LIBRARIES = """
import ctypes
real = ctypes.CDLL.__init__
def hide(self, name, *args, **kwargs):
    real(self, "/absent/libcufft" if "libcufft" in str(name) else name, *args, **kwargs)
ctypes.CDLL.__init__ = hide
"""


@pytest.fixture(scope="module", params=["dc_on_c_api.cc", in_full("dc.cc")])
def fft(once, request):
    """The fft project's repaired wheel, unpacked."""

    def fill(folder):
        project = Project.copy(PROJECTS / "fft", f"{folder}-source")
        (project.root / request.param).replace(project.root / "dc.cc")
        cli("repair", project.publish(), cwd=project.root)
        unpack(*project.root.glob("wheelhouse/*"), folder)

    return Project(once(request.param, fill))


def test_device_code_and_real_cuda_libraries(fft):
    library = fft.root / "fft/_ops.so"
    assert device_code(library) == {"sm_80", "sm_90", "compute_90"}
    assert fft.library("fft/_ops")["cuda"] == {
        "version": "13.0",
        "architectures": ["sm_80", "sm_90", "compute_90"],
        "libraries": ["libcufft.so.12"],
        "library_dirs": [],
    }
    cuda = [name for name in imported(library) if re.match("_*cu[A-Za-z]", name)]
    assert "cufftPlan1d@libcufft.so.12" in cuda
    assert all(name.endswith("@libcufft.so.12") for name in cuda)
    assert dynamic(library, "R(?:UN)?PATH") == ["$ORIGIN/../nvidia/cu13/lib"]
    assert not any("cudart" in name for name in dynamic(library, "NEEDED"))


def test_a_published_cuda_build_names_no_folder_of_this_machine(fft, shared):
    assert "CUDA: 13.0, sm_80, sm_90, compute_90, libcufft.so.12" in cli("inspect", fft.root)
    assert sorted(path.name for path in fft.root.rglob("*.so*")) == ["_ops.cpu.so", "_ops.so"]
    for path in filter(Path.is_file, fft.root.rglob("_ops*.so")):
        assert not re.findall(f"(?:{shared}|{ROOT})[ -~]*".encode(), path.read_bytes())


def test_cufft_from_nvidias_wheel_is_bound_at_run_time(fft, tmp_path):
    code = "from fft import _ops; print(_ops.library_path, _ops.dc_term([1j, 2j]).numpy())"
    env = {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": tmp_path / "ld"}
    assert "fft/_ops.so 3j" in fft.python(code, env=env)
    bound = run("sh", "-c", f"grep -h '_ops.so.* to .*cufftPlan1d' {tmp_path}/ld.*")
    assert f"to {CUDA13}/lib/libcufft.so.12" in bound


@pytest.mark.pip
def test_the_cpu_kernels_run_without_cuda_libraries(fft, tmp_path):
    code = "from fft import _ops; print(_ops.library_path, _ops.dc_term([1j, 2j]).numpy())"
    gpus = fake_gpus(tmp_path, "8.0")
    output = fft.python(NO_CUDA_LIBRARIES + code, python=python_with("2.22"), env=gpus)
    assert "fft/_ops.cpu.so 3j" in output
    assert "Its CPU build was loaded, because libcufft.so.12" in output


@pytest.mark.parametrize(("gpu", "warnings"), [("7.5", 1), ("12.0", 0)])
def test_one_warning_for_a_gpu_without_code(fft, tmp_path, gpu, warnings):
    code = """
        import importlib, warnings
        warnings.simplefilter("always", UserWarning)
        importlib.reload(importlib.import_module("fft._ops"))
    """
    env = fake_gpus(tmp_path, gpu, gpu)
    assert fft.python(code, env=env).count("has no code for this machine's GPU") == warnings


def test_a_wheel_with_only_kernels_falls_back_on_an_old_driver(project, tmp_path):
    project.write("kernel.cu", KERNEL)
    project.declare(["op.cc", "kernel.cu"], cuda_archs=["8.0"])
    wheel = Project(tmp_path / "wheel")
    unpack(project.package(env={"CUDA_HOME": CUDA13}), wheel.root)
    code = "from demo import _ops; print(_ops.library_path, _ops.answer().numpy())"
    output = wheel.python(code, env=fake_gpus(tmp_path, "8.0", driver="550.54.14"))
    assert "demo/_ops.cpu.so 42" in output
    assert output.count("Install driver 580 or later") == 1


def test_a_library_in_a_temporary_environment_is_not_recorded(project, tmp_path):
    toolkit = tmp_path / "pip-build-env-x/overlay/nvidia/cu13"
    run("mkdir", "-p", toolkit.parent)
    run("cp", "--archive", "--symbolic-link", CUDA13, toolkit)
    project.write("plan.cc", PLAN)
    project.declare(["op.cc", "plan.cc"], cuda_libraries=["cufft"])
    log = project.build(env={"CUDA_HOME": toolkit})
    assert f"will run: {sys.executable} -m pip install 'cuda-toolkit[cufft]==13.0.*'" in log
    assert project.library()["cuda"]["library_dirs"] == []


def test_a_failure_without_cuda_says_why_cuda_was_left_out(project):
    project.write("op.cc", quick_op(before="int Launch(); int Use() { return Launch(); }"))
    project.write("kernel.cu", "int Launch() { return 0; }\n")
    project.declare(["op.cc", "kernel.cu"], cuda_libraries=["cusparse"])
    message = project.failure(env={"CUDA_HOME": CUDA13})
    assert "undefined symbol Launch()" in message
    assert "has no libcusparse" in message
    assert "pip install 'cuda-toolkit[cusparse]==13.0.*'" in message


def test_a_glibc_that_is_too_new_is_explained(project):
    # glibc 2.42 declares this function in <math.h>.
    project.write("kernel.cu", 'extern "C" double rsqrt(double) noexcept(true);\n')
    project.write("newer/math.h", '#include_next <math.h>\n#include "../kernel.cu"\n')
    project.declare(["op.cc", "kernel.cu"], cuda_archs=["8.0"], include_dirs=["newer"])
    message = project.failure(env={"CUDA_HOME": CUDA13})
    assert "glibc is too new for nvcc 13.0" in message
    assert "Use CUDA 13.2 or later" in message


@pytest.mark.pip
def test_required_names_the_missing_file(project):
    project.write("plan.cc", PLAN)
    project.declare(["op.cc", "plan.cc"], cuda="required", cuda_libraries=["cufft"])
    project.build()
    code, python = "import demo._ops", python_with("2.22")
    output = project.python(NO_CUDA_LIBRARIES + code, python=python, fails=True)
    assert "ImportError: demo._ops cannot be loaded: libcufft.so.12" in output
    # That environment has no NVIDIA wheel, but a local build records where the toolkit is.
    assert project.library()["cuda"]["library_dirs"] == [str(CUDA13.resolve() / "lib")]
    project.python(code, python=python)


def test_sources_that_need_cuda_get_no_cpu_build(project):
    project.write("op.cc", quick_op(before="int Plan(); int Use() { return Plan(); }"))
    project.write("plan.cu", PLAN)
    project.declare(["op.cc", "plan.cu"], cuda_libraries=["cufft"], cuda_archs=["8.0"])
    names = zipfile.ZipFile(project.package()).namelist()
    assert [name for name in names if name.endswith(".so")] == ["demo/_ops.so"]
    assert "the CPU build is left out" in project.log
    (wheel,) = project.root.glob("dist/*")
    assert f"It looks for libraries in {CUDA13.resolve()}" in cli("repair", wheel, fails=True)


def test_a_call_that_would_reach_tensorflows_stub_fails_the_build(project):
    project.write("plan.cu", PLAN)
    project.declare(["op.cc", "plan.cu"], cuda_archs=["8.0"])
    assert "cuda_libraries=['cufft']" in project.build(fails=True)


def test_relocatable_device_code(project):
    project.write("a.cu", "__device__ int Twice(int x) { return 2 * x; }\n")
    project.write(
        "b.cu", "__device__ int Twice(int);\n__global__ void K(int* x) { *x = Twice(*x); }"
    )
    project.declare(["op.cc", "a.cu", "b.cu"], cuda_archs=["8.0+PTX"], rdc=True)
    project.build()
    assert "sm_80" in device_code(project.root / "demo/_ops.so")
    assert project.library()["cuda"]["architectures"] == ["sm_80"]


def test_auto_without_a_toolkit(project, tmp_path):
    project.write("kernel.cu", KERNEL)
    project.declare(["op.cc", "kernel.cu"])
    assert "building for the CPU only" in project.build(env={"CUDA_HOME": tmp_path})
    assert project.library()["cuda"] is None
    output = project.python("import demo._ops", env=fake_gpus(tmp_path, "8.0"))
    assert "It was built without CUDA" in output


def test_a_missing_cuda_header_says_why_cuda_was_left_out(project):
    project.write("op.cc", quick_op(before="#include <cusparse.h>"))
    project.declare(cuda_libraries=["cusparse"])
    message = project.failure(env={"CUDA_HOME": CUDA13})
    assert "cusparse.h is CUDA's" in message
    assert "pip install 'cuda-toolkit[cusparse]==13.0.*'" in message
