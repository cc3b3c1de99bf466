"""The loader's decisions. test_import.py runs it on real libraries."""

import json
import shlex
import sys

import pytest

from support.projects import PROJECTS
from tf_build_ext._shared import _manifest, _remedies
from tf_build_ext._shipped import _loader


@pytest.mark.parametrize(
    ("built", "running", "abi", "fits"),
    [
        ("2.19.0", "2.19.1", 1, True),
        ("2.15.0", "2.15.0.post1", 1, True),
        ("2.19.0", "2.19.0", 0, False),
        ("2.2.0", "2.22.0", 1, False),
        ("2.22.0-rc1", "2.22.0-rc1", 1, True),
        ("2.22.0-rc1", "2.22.0", 1, False),
        ("2.22.0", "2.22.0-dev20261201", 1, False),
    ],
)
def test_fits(built, running, abi, fits):
    assert _manifest.fits({"tensorflow": {"version": built, "cxx11_abi": 1}}, running, abi) is fits


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        (None, ["--no-binary", "my-op", "my-op==1.0"]),
        ({"url": "file:///a%20b", "dir_info": {}}, ["file:///a%20b"]),
        ({"url": "file:///a", "dir_info": {"editable": True}}, ["-e", "file:///a"]),
        (
            {"url": "file:///r", "vcs_info": {"vcs": "git", "commit_id": "c"}, "subdirectory": "s"},
            ["git+file:///r@c#subdirectory=s"],
        ),
    ],
)
def test_the_rebuild_command_goes_back_to_the_source(tmp_path, monkeypatch, origin, source):
    info = tmp_path / "my_op-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: my-op\nVersion: 1.0\n")
    (info / "INSTALLER").write_text("pip\n")
    if origin:
        (info / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    assert shlex.split(_remedies.rebuild_command({"distribution": "my-op"})) == [
        f"TF_BUILD_EXT_PYTHON={sys.executable}",
        *(sys.executable, "-m", "pip", "install", "--force-reinstall", "--no-deps"),
        *("--no-cache-dir", *source),
    ]


def damaged_manifests():
    text = (PROJECTS / "manifests/format-1.json").read_text()
    yield from ("", text[:100], "[]", "null", "\0" * 50, text.replace('"format": 1', '"form": 1'))
    yield json.dumps({**json.loads(text), "libraries": []})
    for key in (
        "name",
        "distribution",
        "wants_cuda",
        "libraries",
        "file",
        "version",
        "cuda",
        "ops",
    ):
        yield text.replace(f'"{key}":', '"other":')
        yield text.replace(f'"{key}":', f'"{key}": 1.5, "other":')


@pytest.mark.parametrize("text", list(damaged_manifests()), ids=lambda text: str(len(text)))
def test_a_damaged_manifest(tmp_path, text):
    (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(ImportError, match=r"demo is damaged: .*manifest\.json.*\nReinstall"):
        _loader.load_package("demo", str(tmp_path))


def test_a_missing_manifest_and_a_newer_one(tmp_path):
    with pytest.raises(ImportError, match="demo is damaged"):
        _loader.load_package("demo", str(tmp_path))
    (tmp_path / "manifest.json").write_text('{"format": 99}')
    with pytest.raises(
        ImportError, match=r"has format 99, and its loader reads format 1\.\nReinstall"
    ):
        _loader.load_package("demo", str(tmp_path))
