"""The examples' configurations, as cibuildwheel reads them."""

import sys

import pytest

from environments import ROOT
from support.shell import run

TARGETS = {
    "linux": ["manylinux_x86_64", "manylinux_aarch64"],
    "macos": ["macosx_arm64"],
    "windows": ["win_amd64"],
}


@pytest.mark.parametrize("system", TARGETS)
@pytest.mark.parametrize("name", ["zero_out", "bilinear_fft", "sparse_conv"])
def test_only_targets_that_tensorflow_has(name, system):
    options = ("--print-build-identifiers", "--platform", system, "--archs=all", "--enable=all")
    listed = run(sys.executable, "-m", "cibuildwheel", *options, f"examples/{name}", cwd=ROOT)
    targets = [] if system == "windows" and name != "zero_out" else TARGETS[system]
    assert listed.split() == [f"cp3{minor}-{each}" for each in targets for minor in range(10, 15)]
