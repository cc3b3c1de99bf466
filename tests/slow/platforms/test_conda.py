"""conda-forge's TensorFlow, which takes absl and protobuf from other packages, and its g++."""

import environments
from support.binaries import dynamic
from support.examples import EXAMPLES
from support.projects import Project
from support.wheels import contents, unpack


def test_zero_out_with_each_compiler(tmp_path):
    prefix = environments.conda("conda-tensorflow", "tensorflow-cpu=2.19", "python=3.11", "gxx=13")
    python = environments.program(prefix)
    example = Project.copy(EXAMPLES / "zero_out", tmp_path / "zero_out")
    code = "import zero_out; print(zero_out.zero_out([4, 5]).numpy())"

    example.build(env={"TF_BUILD_EXT_PYTHON": python})
    assert "[4 0]" in example.python(code, python=python)

    wheel = example.publish(python, CXX=prefix / "bin/g++")
    assert "removing this machine's folders" in example.log
    assert not any(str(prefix).encode() in each for each in contents(wheel).values())
    installed = Project(unpack(wheel, tmp_path / "site"))
    assert dynamic(installed.root / "zero_out/_ops.so", "R(?:UN)?PATH") == [""]
    assert "[4 0]" in installed.python(code, python=python)
