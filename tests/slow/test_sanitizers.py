"""The examples' tests, with their C++ under AddressSanitizer and checks of overflow."""

import pytest

from support.binaries import imported
from support.examples import install_example, run_example_tests
from support.portable import install_portable, publish_portable, run_portable_tests
from support.shell import run
from support.venvs import Venv

pytestmark = pytest.mark.suite(name="asan")

# Not all of "undefined": with its checks of pointers, g++ rejects absl's headers.
CHECKS = "address,signed-integer-overflow,float-cast-overflow,integer-divide-by-zero,shift,bounds"
FLAGS = f"-fsanitize={CHECKS} -fno-sanitize-recover=all -g1"


@pytest.fixture
def env():
    runtimes = [
        run("g++", f"-print-file-name={file}").strip() for file in ("libasan.so", "libstdc++.so")
    ]
    return {
        "LD_PRELOAD": " ".join(runtimes),
        # Python leaks by design, and memory held back after its release would count as in use.
        "ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=16:allocator_may_return_null=1",
        "TF_ENABLE_ONEDNN_OPTS": 0,  # its allocator would hide the ends of tensors
        # Under a limit on its address space, the sanitizer's own allocator ends the process.
        "PYTEST_ADDOPTS": "-k 'not runs_out_of_memory'",
    }


def test_the_op_header(tmp_path, env):
    project = publish_portable(tmp_path / "project", CXXFLAGS=FLAGS, LDFLAGS=FLAGS, **env)
    venv = Venv(tmp_path / "venv")
    assert "__asan_init" in imported(install_portable(*project.root.glob("dist/*"), venv))
    run_portable_tests(venv, env)


@pytest.mark.parametrize("name", ["zero_out", "bilinear_fft", "sparse_conv", "selective_scan"])
def test_example(tmp_path, wheelhouse, env, name):
    venv = Venv(tmp_path / "venv")
    build = {**env, "CXXFLAGS": FLAGS, "LDFLAGS": FLAGS, "TF_NEED_CUDA": 0}
    example = install_example(name, venv, wheelhouse, build)
    assert "__asan_init" in imported(venv.site_packages / name / "_ops.so")
    run_example_tests(example, venv, env)
