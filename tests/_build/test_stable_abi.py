"""The versions that a library with stable_abi claims, given its imports."""

import dataclasses
import json

import pytest
from packaging.requirements import Requirement

import environments
from support.toolchains import HOST, on
from support.venvs import site_packages
from tf_build_ext import BuildError
from tf_build_ext._build.stable_abi import DATA, check_requirements, narrow_range
from tf_build_ext._config.options import parse_spec
from tf_build_ext._config.requirements import TensorFlowRequirements
from tf_build_ext._model import Target
from tf_build_ext._shared._manifest import fits
from tf_build_ext._util.elf import exported

FRAMEWORK, CC = ["framework"], ["cc"]


def narrowed(system, version, imports, library="libtensorflow_framework"):
    system, _, machine = system.partition("-")
    tensorflow = dataclasses.replace(on(system, machine, library)["tensorflow"], version=version)
    target = Target(parse_spec("demo._ops", ["a.cc"], {"stable_abi": True}), tensorflow, HOST)
    return narrow_range(target, imports)


def minors(target):
    return [n for n in range(14, 24) if fits({"tensorflow": target.built_for}, f"2.{n}.1", 1)]


@pytest.mark.parametrize(
    ("system", "version", "imports", "expected"),
    [
        ("linux", "2.19.1", {"TF_GetInput": FRAMEWORK}, [19, 20, 21, 22, 23]),
        ("linux", "2.19.1", {"TF_Log": FRAMEWORK}, [19, 20]),
        ("linux", "2.19.1", {"TF_AssignVariable": FRAMEWORK}, [19, 22, 23]),
        # tensorflow-cpu 2.19 lacks it already, and that distribution is for x86-64 only.
        ("linux", "2.18.0", {"TF_AssignVariable": FRAMEWORK}, [18, 22, 23]),
        ("linux-aarch64", "2.18.0", {"TF_AssignVariable": FRAMEWORK}, [18, 19, 22, 23]),
        ("linux", "2.22.0", {"TF_AssignVariable": FRAMEWORK}, [22, 23]),
        ("linux", "2.19.1", {"TF_AssignVariable": FRAMEWORK, "TF_Log": FRAMEWORK}, [19]),
        ("linux-aarch64", "2.18.0", {"TF_GetDevice": FRAMEWORK + CC}, [18, 19]),
        # The function moves to the other library, which only ELF then searches.
        ("linux", "2.20.0", {"TF_StringInit": FRAMEWORK + CC}, [20, 21, 22, 23]),
        ("darwin", "2.20.0", {"TF_StringInit": CC}, [20, 21]),
        ("darwin", "2.19.1", {"TF_TensorByteSize": FRAMEWORK}, [19, 20, 21, 22, 23]),
        ("win32", "2.20.0", {"TF_VLog": ["pywrap"]}, [20]),
    ],
)
def test_the_versions_that_export_the_imports(system, version, imports, expected):
    assert minors(narrowed(system, version, imports)) == expected


def test_a_version_that_windows_excludes_anyway_changes_nothing():
    target = narrowed("win32", "2.18.0", {"TF_Log": ["pywrap"]}, "_pywrap_tensorflow_internal.lib")
    assert (minors(target), target.missing_api) == ([18, 19], None)


@pytest.mark.parametrize(
    ("field", "lines", "admitted"),
    [
        ("runtime", ["tensorflow>=2.19"], "2.20"),
        ("runtime", ["tensorflow!=2.20.*"], "2.21"),
        ("runtime", ["tensorflow!=2.20.0,!=2.21.0"], "2.20"),
        ("runtime", ["tensorflow!=2.20.*,!=2.21.*"], None),
        ("runtime", ["tensorflow<2.20"], None),
        ("runtime", [], None),
        ("extras", ["tensorflow<2.20", "tensorflow-cpu"], "2.20"),
    ],
)
def test_a_published_wheel_has_to_exclude_the_others(field, lines, admitted):
    targets = [narrowed("linux", "2.19.1", {"TF_AssignVariable": FRAMEWORK})]
    # What the build requires says nothing of where the wheel is installed.
    wanted = TensorFlowRequirements(
        (Requirement("tensorflow==2.19.*"),), **{field: (*map(Requirement, lines),)}
    )
    if admitted is None:
        check_requirements(targets, wanted)
        return
    with pytest.raises(BuildError, match=rf"\(TF_AssignVariable\).* admit {admitted}") as refusal:
        check_requirements(targets, wanted)
    assert '"tensorflow>=2.19,!=2.20.*,!=2.21.*"' in str(refusal.value)


@pytest.mark.pip
@pytest.mark.parametrize("version", ["2.15", "2.22"])
def test_the_data_agrees_with_the_installed_libraries(version):
    data = json.loads(DATA.read_bytes())
    folder = site_packages(environments.tensorflow(version)) / "tensorflow"
    recorded = {
        symbol: change["libraries"][data["versions"].index(version)].split()
        for change in data["changes"]["linux"]
        for symbol in change["symbols"]
    }
    for library in ("framework", "cc"):
        expected = {symbol for symbol, libraries in recorded.items() if library in libraries}
        assert exported(folder / f"libtensorflow_{library}.so.2", recorded) == expected
