"""The wheel of zero_out that `python tools/dev.py wheels` has just made."""

import json
import platform
import re
import zipfile

import pytest

import environments
from containers import PYTHONS, find_python
from support.shell import run

pytestmark = pytest.mark.suite(name="wheels")


@pytest.fixture
def wheel():
    pattern = f"wheelhouse/zero_out-*-py3-none-manylinux*{platform.machine()}.whl"
    return max(environments.ROOT.glob(pattern), key=lambda path: path.stat().st_mtime)


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize(("version", "file"), [("2.19", "_ops.tf2.19.so"), ("2.22", "_ops.so")])
def test_one_wheel_runs_without_the_plugin(tmp_path, wheel, python, version, file):
    name, requirement = f"python{python}-tensorflow-{version}", f"tensorflow=={version}.*"
    interpreter = environments.program(
        environments.ensure(name, requirement, python=find_python(python))
    )
    run(environments.uv(), "pip", "install", "--python", interpreter, "--target", tmp_path, wheel)
    code = (
        "import importlib.util, zero_out; assert not importlib.util.find_spec('tf_build_ext');"
        "print(zero_out._ops.library_path, zero_out.zero_out([4, 5]).numpy())"
    )
    assert f"zero_out/{file} [4 0]" in run(interpreter, "-c", code, cwd=tmp_path)


def test_it_has_tensorflows_cuda_with_code_for_blackwell_and_a_cpu_build(wheel):
    with zipfile.ZipFile(wheel) as archive:
        libraries = json.loads(archive.read("zero_out/_ops/manifest.json"))["libraries"]
    builds = [library["cuda"] for library in libraries if library["cuda"]]
    assert len(libraries) - len(builds) == 2
    assert len(builds) == (2 if platform.machine() == "x86_64" else 0)
    for cuda in builds:
        assert cuda["version"].startswith("12.")
        assert {"sm_70", "sm_100", "sm_120"} <= set(cuda["architectures"])


def test_it_names_no_folder_of_the_build(wheel):
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            assert not re.findall(rb"/(?:project|opt/python|tmp)/[ -~]*", archive.read(name)), name
