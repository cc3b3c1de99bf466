"""[tool.tf-build-ext], its schema, and the order of settings."""

import json
import os
import re

import pytest
import setuptools
from validate_pyproject.api import Validator
from validate_pyproject.errors import ValidationError

from schema import render
from support.projects import PYPROJECT
from tf_build_ext import BuildError, TFExtension
from tf_build_ext._config.options import parse_spec
from tf_build_ext._config.precedence import CONFIG_VARIABLE, own_config_settings
from tf_build_ext._config.pyproject import EXTENSION_KEYS, TABLE_KEYS, read_pyproject, read_table
from tf_build_ext._config.schema import load_schema
from tf_build_ext._config.settings import read_settings
from tf_build_ext._setuptools.extension import spec_of
from tf_build_ext._setuptools.table import apply_table

EXTENSION = '[[tool.tf-build-ext.extensions]]\nname = "demo._ops"\nsources = ["op.cc"]\n'
FULL = f"""\
dynamic = ["dependencies", "optional-dependencies"]
[tool.tf-build-ext]
dependencies = ["tensorflow"]
optional-dependencies = {{ cpu = ["tensorflow-cpu"] }}
python = ["a/python", "b/python"]
launcher = ["my cache", "--quiet"]
verbose = true
{EXTENSION}
stable-abi = true
cuda-archs = ["8.0"]
define-macros = ["A", "B=x=y", ["C", 3], ["D"]]
extra-compile-args = {{ cxx = ["-O3"], nvcc = ["-lineinfo"] }}
"""


def read(folder, text):
    (folder / "pyproject.toml").write_text(PYPROJECT + text)
    return read_table(folder)


def test_the_table_ends_in_the_same_extension_as_setup_py(tmp_path):
    (arguments,) = read(tmp_path, FULL).extensions
    assert spec_of(TFExtension(**arguments), "demo._ops") == parse_spec(
        "demo._ops",
        ["op.cc"],
        {
            "stable_abi": True,
            "cuda_archs": ["8.0"],
            "define_macros": [("A", None), ("B", "x=y"), ("C", "3"), ("D", None)],
            "extra_compile_args": ["-O3"],
            "extra_nvcc_args": ["-lineinfo"],
        },
    )


def test_a_source_with_its_own_args(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.cc", "b.cc"):
        (tmp_path / name).touch()
    tables = '{path = "./b.cc", args = []}, {path = "b.cc", args = ["-DB"]}'
    text = EXTENSION.replace('"op.cc"', f'"*.cc", {tables}')
    text += 'cuda-sources = [{path = "a.*", args = ["-DA"]}]'
    (arguments,) = read(tmp_path, text).extensions
    Validator()(read_pyproject(tmp_path))
    extension = TFExtension(**arguments)
    assert extension.sources == ["a.cc", "b.cc"]
    assert [(s.path, s.language, *s.args) for s in spec_of(extension, "demo._ops").sources] == [
        ("a.cc", "c++"),
        ("b.cc", "c++"),
        ("b.cc", "c++", "-DB"),
        ("a.cc", "cuda", "-DA"),
    ]


@pytest.mark.parametrize("sources", ["", 'sources = ["./a.cc"]', 'cuda-sources = ["a.cc"]'])
def test_a_dual_source_needs_no_other_and_is_compiled_once(tmp_path, sources):
    text = EXTENSION.replace('sources = ["op.cc"]', f'{sources}\ndual-sources = ["a.cc"]')
    (arguments,) = read(tmp_path, text).extensions
    Validator()(read_pyproject(tmp_path))
    spec = spec_of(TFExtension(**arguments), "demo._ops")
    assert [(s.path, s.language, s.is_dual) for s in spec.sources] == [("a.cc", "cuda", True)]
    assert [(s.path, s.language) for s in spec.host_sources] == [("a.cc", "c++")]


def test_an_output_gives_the_extension_a_name(tmp_path):
    text = EXTENSION.replace('name = "demo._ops"', 'output = "./tf-ops/3d/sampling_so.so"')
    assert read(tmp_path, text).extensions[0]["name"] == "tf_ops._3d.sampling_so"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (EXTENSION + "stable_abi = true", "no key 'stable_abi'.\nDid you mean 'stable-abi'?"),
        (EXTENSION + "verbose = true", "Move it under [tool.tf-build-ext], before"),
        (EXTENSION + "stable-abi = 'yes'", "stable-abi is 'yes'.\nGive true or false."),
        (EXTENSION + "include-dirs = 'my_dir'", "Write include-dirs=['my_dir']."),
        (EXTENSION + "define-macros = ['1=2']", 'each macro as "NAME=value" or "NAME"'),
        (EXTENSION + "cuda-sources = [{path = 'a.cc', flags = []}]", "the keys path and args"),
        (EXTENSION + "cuda-sources = [{path = 'a.cc', args = '-DA'}]", "Write args=['-DA']"),
        (EXTENSION + "output = '../op.so'", "outside the project"),
        (EXTENSION + "output = '/op.so'", "outside the project"),
        (EXTENSION + "output = 'op.cc'", "not the name of a library"),
        (EXTENSION + "output = 'op.so'\npybind11 = true", "cannot be used with pybind11"),
        (EXTENSION.replace("extensions", "extension"), "Did you mean 'extensions'?"),
        (EXTENSION.replace("[[", "[").replace("]]", "]"), "in double brackets"),
        (EXTENSION.replace("tool.", ""), "[tf-build-ext] is not under tool"),
        (EXTENSION.replace("tf-build-ext", "tf_build_ext"), "[tool.tf_build_ext] is misspelt"),
        (EXTENSION.replace('name = "demo._ops"', ""), "has no name"),
        (EXTENSION.replace('sources = ["op.cc"]', ""), "demo._ops has no sources"),
        ("[tool.tf-build-ext]\ncuda = 'off'", "Move it under [[tool.tf-build-ext.extensions]]"),
        ("[tool.tf-build-ext]\ndependencies = []", 'Add dynamic = ["dependencies"]'),
        (FULL.replace('["tensorflow"]', '["tensorflow>"]'), "is not a requirement"),
        ("[tool.tf-build-ext", "is not valid TOML"),
    ],
)
def test_mistakes(tmp_path, text, words):
    with pytest.raises(BuildError, match=re.escape(words)):
        read(tmp_path, text)


def test_a_file_as_windows_saves_it(tmp_path, monkeypatch):
    clean, path = read(tmp_path, FULL), tmp_path / "pyproject.toml"
    for encoding in ("utf-8", "utf-8-sig"):
        path.write_text(PYPROJECT + FULL, encoding, newline="\r\n")
        assert read_table(tmp_path) == clean
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BuildError, match="byte order mark, which pip and setuptools refuse"):
        apply_table(setuptools.Distribution())
    for encoding in ("utf-16", "utf-16-le", "cp1252"):
        path.write_text(f"{PYPROJECT}{FULL}# café", encoding)
        with pytest.raises(BuildError, match="not in UTF-8"):
            read_table(tmp_path)


def test_the_schema_is_that_of_the_options():
    assert json.loads(render()) == load_schema("tf-build-ext"), "run: python3 tools/dev.py schema"


def test_validate_pyproject_finds_the_schema_and_it_has_every_key(tmp_path):
    keys = load_schema("tf-build-ext")["properties"]
    assert set(keys) == set(TABLE_KEYS)
    assert set(keys["extensions"]["items"]["properties"]) == set(EXTENSION_KEYS)
    read(tmp_path, FULL)
    pyproject = Validator()(read_pyproject(tmp_path))
    pyproject["tool"]["tf-build-ext"]["extensions"][0]["cuda"] = "maybe"
    with pytest.raises(ValidationError, match="cuda"):
        Validator()(pyproject)


def test_a_config_setting_beats_the_variable_which_beats_the_file(tmp_path):
    in_file = read(tmp_path, FULL).settings
    settings = read_settings(tmp_path, {}, in_file)
    assert settings.pythons == ("a/python", "b/python")
    assert (settings.launcher, settings.verbose) == (("my cache", "--quiet"), True)

    environ = {"TF_BUILD_EXT_PYTHON": "c", "TF_BUILD_EXT_VERBOSE": "", "TF_NEED_CUDA": "0"}
    settings = read_settings(tmp_path, environ, in_file)
    assert (settings.pythons, settings.verbose, settings.need_cuda) == (("c",), True, False)

    given = {"python": ["d", "e"], "cuda": "auto", "cuda-archs": ["8.0", "9.0"], "debug": "1"}
    environ[CONFIG_VARIABLE] = json.dumps(own_config_settings(given))
    settings = read_settings(tmp_path, environ, in_file)
    assert (settings.pythons, settings.need_cuda, settings.debug) == (("d", "e"), None, True)
    assert [found.capability for found in settings.architectures.listed] == [80, 90]


def test_a_wrong_setting_is_named_as_it_was_given(tmp_path):
    with pytest.raises(BuildError, match=r"verbose in pyproject\.toml is 'loud'"):
        read_settings(tmp_path, {}, {"verbose": "loud"})
    with pytest.raises(BuildError, match="the setting cuda is 'maybe'"):
        read_settings(tmp_path, {CONFIG_VARIABLE: '{"cuda": "maybe"}'})


def test_an_unknown_config_setting_warns_and_those_of_setuptools_do_not(caplog):
    given = {"cuda_archs": "8.0", "editable_mode": "strict", "--build-option": "-j2"}
    assert own_config_settings({**given, "python": os.devnull}) == {"python": os.devnull}
    (message,) = caplog.messages
    assert message.endswith("'cuda_archs' is unknown, and ignored. Did you mean 'cuda-archs'?")
