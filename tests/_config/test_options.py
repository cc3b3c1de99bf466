import inspect
from pathlib import Path

import pytest
import setuptools

import tf_build_ext
from tf_build_ext import BuildError, TFExtension
from tf_build_ext._config.architectures import parse_architectures
from tf_build_ext._config.options import OPTIONS, PARSERS
from tf_build_ext._config.settings import read_settings
from tf_build_ext._config.spec import FIELDS
from tf_build_ext._setuptools.extension import spec_of


def test_the_public_names_exist():
    assert {"BuildError", "TFBuildExt", "TFExtension"} <= set(tf_build_ext.__all__)
    assert all(getattr(tf_build_ext, name) for name in tf_build_ext.__all__)
    assert isinstance(TFExtension("a.b", ["a.cc"]), setuptools.Extension)


def test_every_keyword_of_extension_is_honoured_or_refused():
    keywords = {
        name
        for cls in setuptools.Extension.__mro__[:-1]
        for name, parameter in inspect.signature(cls.__init__).parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }
    assert "swig_opts" in keywords
    assert keywords - {"self", "name", "sources"} <= set(OPTIONS)
    # Each of our own is parsed, and shown to type checkers and by help().
    assert FIELDS.keys() == {"name", "sources", *PARSERS}
    assert FIELDS.keys() - keywords == TFExtension.__annotations__.keys()
    assert "rdc: Compile relocatable device code" in TFExtension.__doc__


@pytest.mark.parametrize(
    ("sources", "options", "words"),
    [
        ("op.cc", {}, "sources=['op.cc']"),
        ([], {}, "sources is empty"),
        (["op.f90"], {}, ".cu.cc"),
        (["op.cc", "op.h"], {}, "headers are found"),
        ([3], {}, "not a string"),
        (["a\nb.cc"], {}, "line break"),
        (["op.cc"], {"cuda_arch": ["8.0"]}, "Did you mean 'cuda_archs'?"),
        (["op.cc"], {"cuda_archs": "8.0"}, "cuda_archs=['8.0']"),
        (["op.cc"], {"cuda_archs": ["Ampere"]}, "not a GPU architecture"),
        (["op.cc"], {"cuda_archs": []}, "cuda_archs is empty"),
        (["op.cc"], {"cuda_libraries": "cufft"}, "cuda_libraries=['cufft']"),
        (["op.cc"], {"include_dirs": Path("inc")}, "include_dirs=['inc']"),
        (["op.cc"], {"cuda": True}, '"required"'),
        ([], {"dual_sources": ["op.c"]}, "only C++ and CUDA files"),
        ([], {"dual_sources": "op.cc"}, "dual_sources=['op.cc']"),
        (["op.cc"], {"rdc": "no"}, "True or False"),
        (["op.cc"], {"define_macros": ["A=1"]}, '("NAME", "value")'),
        (["op.cc"], {"define_macros": [("-DA", "1")]}, '("NAME", "value")'),
        (["op.cc"], {"extra_compile_args": {"cx": []}}, "Did you mean 'cxx'?"),
        (["op.cc"], {"extra_compile_args": {"nvcc": "-O3"}}, "must be a list"),
        (["op.cc"], {"swig_opts": ["-c++"]}, "swig_opts"),
        (["op.cc"], {"language": "objc"}, "language"),
        (["op.cc"], {"py_limited_api": True}, "py_limited_api"),
    ],
)
def test_bad_declarations(sources, options, words):
    with pytest.raises(BuildError) as caught:
        TFExtension("demo._ops", sources, **options)
    cause, remedy = str(caught.value).splitlines()
    assert cause.startswith("demo._ops: ")
    assert words in cause + remedy


@pytest.mark.parametrize("name", ["my-package._ops", "demo/_ops", "", "demo.", "a.class", None])
def test_bad_names(name):
    with pytest.raises(BuildError, match="dotted name"):
        TFExtension(name, ["op.cc"])


def test_the_callers_lists_are_copied():
    arguments = ["-O3"]
    extension = TFExtension("a", [Path("op.cc"), "./op.cc"], extra_compile_args=arguments)
    extension.extra_compile_args.append("-g")
    assert arguments == ["-O3"]
    assert extension.sources == ["op.cc"]
    assert spec_of(extension, "a").extra_compile_args == ("-O3", "-g")


def test_torchs_arguments_by_compiler():
    by_compiler = {"cxx": ["-O3"], "nvcc": ["-lineinfo"]}
    extension = TFExtension("a", ["a.cu"], extra_compile_args=by_compiler, extra_nvcc_args=["-G"])
    spec = spec_of(extension, "a")
    assert (spec.extra_compile_args, spec.extra_nvcc_args) == (("-O3",), ("-lineinfo", "-G"))


@pytest.mark.parametrize(
    ("words", "names"),
    [
        (["8.0"], ["sm_80"]),
        (["sm_80", "8.0+PTX"], ["sm_80", "compute_80"]),
        (["compute_90", "75"], ["sm_75", "sm_90", "compute_90"]),
        (["12.0", "sm_100", "9.0a"], ["sm_90a", "sm_100", "sm_120"]),
    ],
)
def test_architecture_spellings(words, names):
    listed = parse_architectures(words, "test").listed
    assert [name for architecture in listed for name in architecture.names] == names


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MAX_JOBS", "many"),
        ("MAX_JOBS", "0"),
        ("TF_NEED_CUDA", "maybe"),
        ("CXXFLAGS", "-DA='"),
        ("TF_CUDA_COMPUTE_CAPABILITIES", "eight"),
    ],
)
def test_bad_variables(name, value):
    with pytest.raises(BuildError, match=name):
        read_settings(Path(), {name: value})


def test_variables():
    def read(**env):
        return read_settings(Path(), env)

    assert read(CIBUILDWHEEL="1").publish
    assert not read(CIBUILDWHEEL="1", TF_BUILD_EXT_PUBLISH="0").publish
    assert read(TF_NEED_CUDA=" ").need_cuda is None
    assert read(CXX="ccache g++").cxx == ("ccache", "g++")
    assert read(CUDACXX="nvcc", CUDA_HOME="/c").nvcc == ("CUDACXX", "nvcc")
    assert len(read(TF_CUDA_COMPUTE_CAPABILITIES="7.5;8.0 sm_86,9.0").architectures.listed) == 4
