import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from tf_build_ext import BuildError
from tf_build_ext._package.requirements import (
    compatible_versions,
    disagreement,
    loadable_versions,
    narrow,
)
from tf_build_ext._shared._manifest import fits


@pytest.mark.parametrize(
    ("line", "built", "stable_abi", "expected"),
    [
        ("tensorflow", ["2.19.1"], False, "tensorflow==2.19.*"),
        ("tensorflow>=2.15,<3", ["2.20.0", "2.19.1"], False, "tensorflow>=2.19,<2.21"),
        ("tensorflow>=2.15,!=2.19.0", ["2.19.1"], False, "tensorflow==2.19.*,!=2.19.0"),
        ("tensorflow>=2.19.1", ["2.19.1"], False, "tensorflow==2.19.*,>=2.19.1"),
        ("tensorflow>=2.19,!=2.19.12", ["2.19.1"], False, "tensorflow==2.19.*,!=2.19.12"),
        ("tensorflow===2.19.1", ["2.19.1"], False, "tensorflow==2.19.*,===2.19.1"),
        ("tensorflow>=2.10", ["2.22.0", "2.15.1"], True, "tensorflow>=2.15"),
        ("tensorflow<3", ["2.15.1"], True, "tensorflow>=2.15,<3"),
        ("tf-nightly>=2.15", ["2.23.0-dev20261201"], False, "tf-nightly==2.23.0.dev20261201"),
        ("tensorflow", ["2.23.0-rc1"], True, "tensorflow>=2.23.0rc1"),
        ("tensorflow @ file:///tf.whl", ["2.19.1"], False, "tensorflow @ file:///tf.whl"),
        ("tensorflow<2.9; os_name=='java'", ["2.19.1"], False, "tensorflow<2.9; os_name=='java'"),
        (
            "tensorflow; python_version>'3.20'",
            ["2.19.1"],
            False,
            "tensorflow==2.19.*; python_version>'3.20'",
        ),
        ("tensorflow-text>1", ["2.19.1"], False, "tensorflow-text>1"),
    ],
)
def test_narrow(line, built, stable_abi, expected):
    assert Requirement(narrow(line, compatible_versions(built, stable_abi))) == Requirement(
        expected
    )


@given(st.sets(st.integers(15, 30), min_size=1), st.booleans())
def test_a_narrowed_requirement_admits_just_what_the_loader_accepts(minors, stable_abi):
    built = [f"2.{minor}.1" for minor in minors]
    entries = [
        {"tensorflow": {"version": v, "cxx11_abi": 1, "stable_abi": stable_abi}} for v in built
    ]

    def loads(version):
        return any(fits(entry, version, 1) for entry in entries)

    line = narrow("tensorflow>=2", compatible_versions(built, stable_abi))
    versions = [f"2.{minor}.{patch}" for minor in range(10, 35) for patch in (0, 2)]
    assert list(Requirement(line).specifier.filter(versions)) == list(filter(loads, versions))
    loadable = loadable_versions(entry["tensorflow"] for entry in entries)
    assert list(loadable.filter(versions)) == list(filter(loads, versions))
    assert disagreement(line, loadable) is None
    assert disagreement(f"tensorflow==2.{min(minors)}.*", loadable) is None
    assert "admits versions" in disagreement("tensorflow>=2", loadable)


def test_the_limits_of_a_stable_library():
    limits = {"from": "2.15.0", "except": ["2.20", "2.21"], "before": "2.24"}
    entry = {"tensorflow": {"version": "2.22.0", "stable_abi": True, **limits}}
    versions = [f"2.{minor}.0" for minor in range(10, 30)]
    loadable = loadable_versions([entry["tensorflow"]])
    assert list(loadable.filter(versions)) == [v for v in versions if fits(entry, v, 1)]


def test_a_pre_release_cannot_share_a_wheel():
    with pytest.raises(BuildError, match="a wheel of its own"):
        compatible_versions(["2.22.0", "2.23.0-rc0"], stable_abi=False)


@pytest.mark.parametrize(
    ("line", "agrees"),
    [
        ("tensorflow>=2.15; os_name == 'java'", True),
        ("tensorflow==2.19.*,==2.22.*; extra == 'old'", True),
        ("tensorflow==2.19.*,==2.22.*", False),
        ("tensorflow>=2.15; extra == 'cpu' and python_version >= '3.20'", False),
    ],
)
def test_markers_in_a_disagreement(line, agrees):
    loadable = compatible_versions(["2.22.0"], stable_abi=False).to_range()
    assert (disagreement(line, loadable) is None) == agrees
