"""Each package that a message names exists on PyPI."""

import email
import sys
import zipfile
from importlib import metadata

import pytest
from packaging.requirements import Requirement

from support.shell import run
from tf_build_ext._shared._nvidia_packages import CUDA_13_WHEELS, PTXAS_WHEEL, WHEELS, wheel_for

pytestmark = pytest.mark.pip

PIP = (sys.executable, "-m", "pip")


def test_every_package_exists(tmp_path):
    named = [wheel_for(library, version) for library in WHEELS for version in ((12, 9), (13, 0))]
    requirements = [Requirement(line) for line in (*named, PTXAS_WHEEL, CUDA_13_WHEELS)]
    extras = {extra for requirement in requirements for extra in requirement.extras}
    assert extras <= set(metadata.metadata("cuda-toolkit").get_all("Provides-Extra"))

    # NVIDIA's and TensorFlow's own requirements vouch for most names. pip looks up the rest.
    run(*PIP, "download", "--no-deps", "--dest", tmp_path, "cuda-toolkit==12.9.*")
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
        lines = email.message_from_bytes(wheel.read(name)).get_all("Requires-Dist")
    known = {Requirement(line).name for line in (*lines, *metadata.requires("tensorflow"))}
    for name in {requirement.name for requirement in requirements} - known - {"cuda-toolkit"}:
        run(*PIP, "index", "versions", name)
