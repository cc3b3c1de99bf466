"""The examples' configurations, as cibuildwheel reads them."""

import re
import sys

import pytest
from cibuildwheel.options import CommandLineArguments, Options

from environments import ROOT
from support.shell import run

pytestmark = pytest.mark.pip

TARGETS = {
    "linux": ["manylinux_x86_64", "manylinux_aarch64"],
    "macos": ["macosx_arm64"],
    "windows": ["win_amd64"],
}


def targets_of(name, system):
    """On Windows, TensorFlow exports too little of its C++ API for a classic op."""
    return [] if (name, system) == ("zero_out", "windows") else TARGETS[system]


@pytest.mark.parametrize("system", TARGETS)
@pytest.mark.parametrize("name", ["zero_out", "bilinear_fft", "sparse_conv", "selective_scan"])
def test_only_targets_that_tensorflow_has(name, system):
    options = ("--print-build-identifiers", "--platform", system, "--archs=all", "--enable=all")
    listed = run(sys.executable, "-m", "cibuildwheel", *options, f"examples/{name}", cwd=ROOT)
    targets = targets_of(name, system)
    assert listed.split() == [
        f"cp3{minor}-{target}" for target in targets for minor in range(10, 15)
    ]


@pytest.mark.parametrize("name", ["zero_out", "bilinear_fft", "sparse_conv", "selective_scan"])
def test_every_platform_builds_for_the_same_tensorflows(name, monkeypatch):
    """They decide a wheel's requirements, and uv and Poetry read those of only one wheel."""
    monkeypatch.chdir(ROOT)
    arguments = CommandLineArguments.defaults()
    arguments.package_dir = ROOT / "examples" / name
    for minor in range(10, 15):
        found = set()
        for system in TARGETS:
            for target in targets_of(name, system):
                options = Options(system, arguments, env={}).build_options(f"cp3{minor}-{target}")
                environment = options.environment.as_dictionary({})
                pythons = re.split("[:;]", environment.get("TF_BUILD_EXT_PYTHON", "python"))
                found.add((len(pythons), *re.findall(r"tensorflow==[\d.]+", options.before_build)))
        assert len(found) == 1, found
