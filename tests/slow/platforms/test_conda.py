"""conda-forge's TensorFlow, which takes absl and protobuf from other packages, and its g++."""

import re

import pytest

import environments
from support.binaries import dynamic
from support.examples import EXAMPLES
from support.projects import Project
from support.venvs import python_with
from support.wheels import contents, unpack

pytestmark = pytest.mark.suite(name="platforms")


@pytest.fixture
def prefix():
    return environments.conda("conda-tensorflow", "tensorflow-cpu=2.19", "python=3.11", "gxx=13")


def test_pypis_build_of_the_same_version_needs_a_library_of_its_own(prefix, tmp_path):
    conda, pypi = environments.program(prefix), python_with("2.19")
    example = Project.copy(EXAMPLES / "zero_out", tmp_path / "zero_out")
    code = "import zero_out; print(zero_out.zero_out([4, 5]).numpy(), zero_out._ops.library_path)"

    example.build(env={"TF_BUILD_EXT_PYTHON": pypi, "TF_NEED_CUDA": 0})
    # A build in place would first be found stale, which an installed package is not.
    output = example.python(code, python=conda, fails=True, env={"TF_BUILD_EXT_REBUILD": 0})
    assert re.search(r"with absl lts_20230802, and this TensorFlow has absl lts_\d+", output)

    example.build(env={"TF_BUILD_EXT_PYTHON": f"{pypi}:{conda}", "TF_NEED_CUDA": 0})
    assert re.search(r"\[4 0\] .*/_ops\.so", example.python(code, python=pypi))
    assert re.search(r"\[4 0\] .*/_ops\.tf2\.19\.lts_\d+\.so", example.python(code, python=conda))


def test_zero_out_with_each_compiler(prefix, tmp_path):
    python = environments.program(prefix)
    example = Project.copy(EXAMPLES / "zero_out", tmp_path / "zero_out")
    code = "import zero_out; print(zero_out.zero_out([4, 5]).numpy())"

    example.build(env={"TF_BUILD_EXT_PYTHON": python})
    assert "[4 0]" in example.python(code, python=python)

    wheel = example.publish(python, CXX=prefix / "bin/g++")
    assert "removing this machine's folders" in example.log
    assert not any(str(prefix).encode() in data for data in contents(wheel).values())
    installed = Project(unpack(wheel, tmp_path / "site"))
    assert dynamic(installed.root / "zero_out/_ops.so", "R(?:UN)?PATH") == [""]
    assert "[4 0]" in installed.python(code, python=python)
