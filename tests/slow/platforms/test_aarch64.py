"""The real aarch64 wheel, with Debian's cross compiler, and its Python under qemu."""

import pytest

import environments
from support.examples import EXAMPLES
from support.projects import PROJECTS, Project, compiler_warnings
from support.shell import debian, run, script

pytestmark = pytest.mark.suite(name="platforms")


@pytest.fixture
def env(tmp_path):
    cxx = debian("aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu")
    qemu = debian("qemu-aarch64", "qemu-user")
    prefix = environments.conda("aarch64-python", "python=3.11", "--platform=linux-aarch64")
    packages = ("tensorflow==2.22.*", "pytest")
    site = environments.foreign("aarch64-site", "aarch64-manylinux_2_28", *packages)
    emulated = f'{qemu} -L /usr/aarch64-linux-gnu {prefix}/bin/python3.11 "$@"'
    python = script(tmp_path / "python", f"PYTHONPATH={site} exec {emulated}")
    return {"CXX": cxx, "TF_BUILD_EXT_PYTHON": python}


def test_zero_out(tmp_path, env):
    example = Project.copy(EXAMPLES / "zero_out", tmp_path / "zero_out")

    log = example.build(env=env)

    assert "is not a CUDA build" in log
    assert "AArch64" in run("readelf", "-h", example.root / "zero_out/_ops.so")
    code = "import zero_out; print(zero_out.zero_out([4, 5]).numpy())"
    assert "[4 0]" in example.python(code, python=env["TF_BUILD_EXT_PYTHON"])


def test_portable_ops(tmp_path, env):
    project = Project.copy(PROJECTS / "portable", tmp_path / "portable")
    assert compiler_warnings(project.build(env=env)) == []
    # Without binfmt_misc, a program under qemu cannot start another.
    arguments = ("-m", "pytest", "-q", "-k", "not new_process")
    assert " passed" in run(env["TF_BUILD_EXT_PYTHON"], *arguments, cwd=project.root)
