"""The loader's CUDA decisions. tests/_build/test_cuda.py runs it on real libraries."""

import sys
import warnings

import pytest

from support.shell import fake_gpus, run
from tf_build_ext._shared._gpus import find_gpus
from tf_build_ext._shipped import _cuda

CPU = {"cuda": None}


@pytest.mark.parametrize(
    ("architecture", "gpus"),
    [
        ("sm_80", [80, 86]),
        ("sm_86", [86]),
        ("compute_86", [86, 90, 100, 103]),
        ("compute_90a", [90]),
        ("compute_100f", [100, 103]),
    ],
)
def test_runs_on(architecture, gpus):
    assert [g for g in (75, 80, 86, 90, 100, 103) if _cuda.runs_on(architecture, g)] == gpus


@pytest.mark.parametrize(
    ("visible", "order", "gpus"),
    [
        ("0,1", "PCI_BUS_ID", [80, 120]),
        ("1", "PCI_BUS_ID", [120]),
        ("1", "FASTEST_FIRST", [80, 120]),
        ("0", None, [80, 120]),
        ("1,7,0", "PCI_BUS_ID", [120]),
        ("GPU-1a", None, [120]),
        ("MIG-GPU-0abc/1/0", None, [80]),
        ("MIG-5f1c", None, [80, 120]),
        ("", None, []),
        ("-1,0", None, []),
    ],
)
def test_visible_gpus(tmp_path, visible, order, gpus):
    env = {**fake_gpus(tmp_path, "8.0", "12.0"), "CUDA_VISIBLE_DEVICES": visible}
    found = find_gpus({**env, "CUDA_DEVICE_ORDER": order} if order else env)
    assert [gpu.capability for gpu in found] == gpus


def build(version, *architectures, libraries=()):
    cuda = {"version": version, "architectures": list(architectures)}
    return {"cuda": {**cuda, "libraries": libraries, "library_dirs": []}}


@pytest.fixture
def choose(tmp_path, monkeypatch):
    """Return the index of the library that the loader takes on such a machine, and its warning."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def call(libraries, driver, *gpus):
        monkeypatch.setenv("PATH", fake_gpus(tmp_path, *gpus, driver=driver)["PATH"])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            chosen = _cuda.choose_library("demo._ops", {"wants_cuda": True}, libraries, True)
        assert len(caught) <= 1
        return libraries.index(chosen), "".join(str(warning.message) for warning in caught)

    return call


@pytest.mark.parametrize(
    ("library", "driver", "gpu"),
    [
        (build("13.0", "sm_80"), "580.65.06", "8.6"),
        (build("12.9", "sm_120", "compute_120"), "570.26", "12.0"),
        (build("12.9", "sm_80"), "525.60.13", "8.0"),
        (build("12.9", "sm_90", "compute_90"), "575.51.03", "12.0"),
        (build("12.9"), "535.54", "7.0"),
        (build("13.0", "sm_80"), "[N/A]", "8.0"),
    ],
)
def test_a_cuda_build_that_can_run_is_loaded_silently(choose, library, driver, gpu):
    assert choose([library, CPU], driver, gpu) == (0, "")


@pytest.mark.parametrize(
    ("library", "driver", "gpu", "remedy"),
    [
        (
            build("13.0", "sm_80"),
            "550.54",
            "8.0",
            "driver 580 or later, or rebuild it with a CUDA 12",
        ),
        (build("13.0"), "550.54", "8.0", "driver 580 or later"),
        (build("13.0", "sm_75"), "580.65", "7.0", "on this machine with a CUDA 12 toolkit."),
        (build("13.0"), "535.54", "7.0", "on this machine with a CUDA 12 toolkit."),
        (build("12.9", "sm_90", "compute_90"), "570.26", "12.0", "driver 575 or later, or rebuild"),
        (build("12.9", "sm_80"), "570.26", "7.0", "it with TF_CUDA_COMPUTE_CAPABILITIES=sm_70."),
        (build("12.5", "sm_90"), "570.26", "12.0", "it with CUDA 12.8 or later and TF_CUDA_"),
    ],
)
def test_a_cuda_build_that_cannot_run_gives_way_to_the_cpu(choose, library, driver, gpu, remedy):
    index, warning = choose([library, CPU], driver, gpu, gpu)
    assert index == 1
    assert "Its CPU build was loaded" in warning
    assert remedy in warning
    assert library["cuda"]["version"] != "13.0" or "CAPABILITIES" not in warning

    index, warning = choose([library], driver, gpu)
    assert "Its GPU kernels will fail" in warning
    assert remedy in warning


def test_the_cuda_build_stays_if_one_gpu_can_run_it(choose):
    index, warning = choose([build("12.9", "sm_80"), CPU], "570.26", "6.1", "8.0")
    assert index == 0
    assert "GPU (sm_61)" in warning
    assert "CAPABILITIES=sm_61,sm_80." in warning
    assert warning.endswith("CUDA_VISIBLE_DEVICES=GPU-1abc")


def test_the_driver_decides_between_cuda_builds(choose):
    libraries = [build("13.0", "sm_80"), build("12.9", "sm_80"), CPU]
    assert choose(libraries, "550.54", "8.0") == (1, "")
    assert choose(libraries, "580.65", "8.0") == (0, "")


def test_a_missing_library_is_named_with_its_package(choose):
    index, warning = choose([build("12.9", libraries=["libnvrtc.so.0"]), CPU], "570.26", "8.0")
    assert index == 1
    assert warning.endswith(" install nvidia-cuda-nvrtc-cu12")


def shared_library(path, source=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name("source.c").write_text(source)
    run("g++", "-shared", "-fPIC", "-x", "c", path.with_name("source.c"), "-o", path)
    return path


@pytest.mark.compiler
def test_a_compatibility_package_counts_as_the_driver(tmp_path):
    source = "int cuDriverGetVersion(int* version) { *version = 13000; return 0; }"
    shared_library(tmp_path / "libcuda.so.1", source)
    code = (
        "from tf_build_ext._shared._gpus import Gpu, driver_supports;"
        "print([driver_supports(Gpu('', 80, '535.54'), (13, minor)) for minor in (0, 1)])"
    )
    assert run(sys.executable, "-c", code, env={"LD_LIBRARY_PATH": tmp_path}) == "[True, False]\n"


@pytest.mark.compiler
@pytest.mark.parametrize(
    ("major", "place"), [(11, "toolkit/lib64"), (12, "nvidia/probe/lib"), (13, "nvidia/cu13/lib")]
)
def test_a_shared_soname_comes_from_the_ops_major_version(tmp_path, major, place):
    for folder in ("toolkit/lib64", "nvidia/probe/lib", "nvidia/cu13/lib"):
        shared_library(tmp_path / folder / "libprobe.so.1")
    (tmp_path / "nvidia_probe_cu12-10.3.dist-info").mkdir()
    (tmp_path / "toolkit/lib64/libcudart.so.11.0").touch()
    libraries = [build(f"{major}.0", libraries=["libprobe.so.1"])]
    code = (
        "from tf_build_ext._shipped._cuda import choose_library;"
        f"choose_library('demo', {{'wants_cuda': False}}, {libraries}, True);"
        "print(open('/proc/self/maps').read())"
    )
    env = {"PYTHONPATH": tmp_path, "CUDA_HOME": tmp_path / "toolkit"}
    assert f"{tmp_path}/{place}/libprobe" in run(sys.executable, "-c", code, env=env)


@pytest.mark.compiler
@pytest.mark.parametrize(
    "place", ["site/nvidia/probe/lib", "prefix/lib", "recorded", "toolkit/lib64", "system"]
)
def test_a_cuda_library_is_found_by_soname_in(tmp_path, place):
    library = shared_library(tmp_path / place / "libprobe.so.1")
    code = (
        "import sys; from tf_build_ext._shipped._cuda import load_cuda_libraries;"
        f"sys.prefix = {str(tmp_path / 'prefix')!r};"
        f"load_cuda_libraries([{library.name!r}], [{str(tmp_path / 'recorded')!r}]);"
        "print(open('/proc/self/maps').read())"
    )
    env = {
        "PYTHONPATH": tmp_path / "site",
        "CUDA_HOME": tmp_path / "toolkit",
        "LD_LIBRARY_PATH": tmp_path / "system",
    }
    assert str(library) in run(sys.executable, "-c", code, env=env)
