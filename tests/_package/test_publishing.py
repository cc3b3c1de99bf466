"""Tags, requirements and contents of wheels for other machines."""

import json
import re
import sys
import tarfile

import pytest
from packaging.requirements import Requirement

import environments
from support.binaries import dynamic
from support.projects import PYPROJECT, Project, compiled, quick_op
from support.shell import cli, run, script
from support.venvs import Venv, python_with
from support.wheels import contents, requirements, requirements_in, unpack

pytestmark = pytest.mark.compiler

# Under another TensorFlow a build in place is stale, and would not get as far as the loader.
AS_BUILT = "import os; os.environ['TF_BUILD_EXT_REBUILD'] = '0'; import demo._ops"
DYNAMIC = PYPROJECT + 'dynamic = ["dependencies", "optional-dependencies"]\n'
EXTENSION = "[TFExtension('demo._ops', ['op.cc'])]"
DECLARED = {
    "tensorflow[and-cuda]>=2.15; python_version > '3'",
    "tensorflow-probability>=0.1",
    "TensorFlow_CPU; extra == 'cpu'",
}
NARROWED = {
    "tensorflow[and-cuda]==2.22.*; python_version > '3'",
    "tensorflow-probability>=0.1",
    "TensorFlow_CPU==2.22.*; extra == 'cpu'",
}
WHERE = '#include "tensorflow/c/tf_status.h"\nconst char* Where() { return __FILE__; }\n'
PLAIN_MODULE = """
#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "plain", __FILE__};
PyMODINIT_FUNC PyInit_plain(void) { return PyModuleDef_Init(&module); }
"""


def parsed(lines):
    return set(map(Requirement, lines))


@pytest.fixture
def requiring(project):
    project.write("pyproject.toml", DYNAMIC)
    runtime = [line for line in DECLARED if "extra" not in line]
    extras = {"cpu": ["TensorFlow_CPU"]}
    project.setup(
        EXTENSION, f"packages=['demo'], install_requires={runtime}, extras_require={extras}"
    )
    return project


def test_a_local_wheel_is_for_every_python_and_keeps_its_requirements(requiring):
    wheel = requiring.package()
    assert wheel.name == "demo-1.0-py3-none-linux_x86_64.whl"
    assert (
        b"Root-Is-Purelib: false\nTag: py3-none-linux_x86_64"
        in contents(wheel)["demo-1.0.dist-info/WHEEL"]
    )
    assert requirements(wheel) == parsed(DECLARED)


def test_a_library_that_calls_python_keeps_the_cpython_tag(project):
    call = 'extern "C" int Py_IsInitialized(); int Use() { return Py_IsInitialized(); }'
    project.write("op.cc", quick_op(before=call))
    assert re.search(r"-cp3\d+-cp3\d+-", project.package().name)


def test_a_module_in_the_packages_data_keeps_the_cpython_tag(project):
    project.write("demo/fast.so", "PyInit_fast")
    project.setup(EXTENSION, "packages=['demo'], package_data={'demo': ['fast.so']}")
    assert re.search(r"-cp3\d+-cp3\d+-", project.package().name)


def test_an_sdist_does_not_promise_requirements_that_will_be_narrowed(project):
    from_file = "[tool.setuptools.dynamic]\ndependencies = {file = ['requirements.txt']}\n"
    project.write("pyproject.toml", DYNAMIC + from_file)
    project.write("requirements.txt", "tensorflow>=2.15\n")
    with tarfile.open(project.package("sdist")) as sdist:
        assert b"Dynamic: requires-dist" in sdist.extractfile("demo-1.0/PKG-INFO").read()
    assert requirements(project.publish()) == parsed(["tensorflow==2.22.*"])


@pytest.mark.pip
@pytest.mark.suite(name="matrix")
def test_the_oldest_setuptools_narrows_and_tags_too(requiring, tmp_path, wheelhouse):
    venv = Venv(tmp_path / "venv")
    venv.uv_install(*wheelhouse.glob("tf_build_ext-*.whl"), "setuptools==70.1.0")
    requiring.run_setup("bdist_wheel", python=venv.python, env={"TF_BUILD_EXT_PUBLISH": 1})
    assert requirements(*requiring.root.glob("dist/*-py3-none-*.whl")) == parsed(NARROWED)


@pytest.mark.parametrize("commands", [("sdist", "bdist_wheel"), ("bdist_wheel", "sdist")])
def test_a_published_wheel_is_narrowed_and_its_sdist_is_not(requiring, commands):
    requiring.run_setup(*commands, env={"CIBUILDWHEEL": 1})
    assert requirements(*requiring.root.glob("dist/*.whl")) == parsed(NARROWED)
    with tarfile.open(*requiring.root.glob("dist/*.tar.gz")) as sdist:
        assert requirements_in(sdist.extractfile("demo-1.0/PKG-INFO").read()) == parsed(DECLARED)
        assert b"2.22" not in sdist.extractfile("demo-1.0/demo.egg-info/requires.txt").read()


@pytest.mark.pip
@pytest.mark.suite(name="installers")
def test_pip_reuses_metadata_that_is_narrowed_too(requiring, wheelhouse):
    command = ("-m", "pip", "wheel", "--no-deps", "--no-index", "--find-links", wheelhouse, ".")
    run(python_with("2.22"), *command, cwd=requiring.root, env={"TF_BUILD_EXT_PUBLISH": 1})
    assert requirements(*requiring.root.glob("*.whl")) == parsed(NARROWED)


@pytest.mark.parametrize(
    ("file", "text", "line", "noticed"),
    [
        ("pyproject.toml", PYPROJECT + 'dependencies = ["{}"]', "tensorflow>=2.15", True),
        ("pyproject.toml", PYPROJECT + 'dependencies = ["{}"]', "tensorflow~=2.22.0", False),
        ("setup.cfg", "[options]\ninstall_requires = {}", "tensorflow>=2.15", True),
    ],
)
def test_static_metadata_is_left_alone(project, file, text, line, noticed):
    (project.root / "pyproject.toml").unlink()
    project.write(file, text.format(line))
    assert requirements(project.publish()) == parsed([line])
    assert ("admits versions that the wheel does not load in" in project.log) == noticed


@pytest.mark.pip
@pytest.mark.suite(name="matrix")
def test_one_wheel_for_several_tensorflows(requiring, tmp_path):
    requiring.write("op.cc", quick_op(value="TF_MINOR_VERSION"))
    wheel = requiring.publish(python_with("2.22"), python_with("2.19"))
    assert Requirement(
        "TensorFlow_CPU>=2.19,<2.23,!=2.20.*,!=2.21.*; extra == 'cpu'"
    ) in requirements(wheel)
    installed = Project(unpack(wheel, tmp_path / "site"))
    code = "from demo import _ops; print(_ops.library_path, int(_ops.answer()))"
    assert "demo/_ops.so 22" in installed.python(code, python=python_with("2.22"))
    assert "demo/_ops.tf2.19.so 19" in installed.python(code, python=python_with("2.19"))
    output = installed.python(code, python=python_with("2.15"), fails=True)
    assert re.search(
        r"built for TensorFlow 2.22.\d or 2.19.\d, but this is TensorFlow 2.15", output
    )
    assert "demo/_ops.tf2.19.so" not in contents(requiring.publish())


@pytest.mark.pip
def test_one_tensorflow_cannot_be_named_twice(project):
    named = {"TF_BUILD_EXT_PYTHON": f"{sys.executable}:{python_with('2.22')}"}
    assert "names TensorFlow 2.22 twice" in project.build(env=named, fails=True)


@pytest.mark.pip
def test_stable_abi_is_built_once_for_the_oldest_and_refused_by_older(project):
    project.declare(stable_abi=True)
    named = {"TF_BUILD_EXT_PYTHON": f"{python_with('2.22')}:{python_with('2.15')}"}
    assert compiled(project.build(env=named)) == ["op.cc"]
    assert project.library()["tensorflow"]["version"].startswith("2.15")
    project.build()
    output = project.python(AS_BUILT, python=python_with("2.15"), fails=True)
    assert re.search(r"built for TensorFlow 2.22.\d or later, but this is TensorFlow 2.15", output)


@pytest.mark.pip
def test_stable_abi_ends_where_an_import_is_gone(project, tmp_path):
    logs = '#include "tensorflow/c/logging.h"\nvoid Use() { TF_VLog(1, "used"); }'
    project.write("op.cc", quick_op(before=logs))
    project.write("pyproject.toml", DYNAMIC)
    extension = "[TFExtension('demo._ops', ['op.cc'], stable_abi=True)]"
    project.setup(extension, "packages=['demo'], install_requires=['tensorflow']")
    old, new = python_with("2.15"), python_with("2.22")
    cause = "missing in TensorFlow 2.21 and later (TF_VLog)"

    assert cause in project.build(env={"TF_BUILD_EXT_PYTHON": old})
    built = project.library()["tensorflow"]
    assert built["before"] == "2.21"
    assert json.dumps(built).encode() in (project.root / "demo/_ops.so").read_bytes()
    output = project.python(AS_BUILT, python=new, fails=True)
    assert "or later, before 2.21 (it imports TF_VLog), but this is TensorFlow 2.22" in output
    assert cause in project.failure(env={"TF_BUILD_EXT_PYTHON": f"{old}:{new}"})

    published = {"TF_BUILD_EXT_PUBLISH": 1, "TF_BUILD_EXT_PYTHON": old}
    output = project.run_setup("bdist_wheel", env=published, fails=True)
    assert 'as in "tensorflow>=2.15,<2.21"' in output
    project.setup(extension, "packages=['demo'], install_requires=['tensorflow<2.21']")
    project.run_setup("bdist_wheel", env=published)
    (wheel,) = project.root.glob("dist/*.whl")
    assert requirements(wheel) == parsed(["tensorflow>=2.15,<2.21"])
    assert "wrote" in cli("repair", wheel, "-w", tmp_path / "out")


def test_stable_abi_refuses_what_tensorflow_only_bundles(project):
    uses_zlib = 'extern "C" const char* zlibVersion(); const char* Use() { return zlibVersion(); }'
    project.write("op.cc", quick_op(before=uses_zlib))
    project.declare(stable_abi=True)
    assert "imports zlibVersion from TensorFlow. That is not part of" in project.failure()
    project.declare(stable_abi=True, extra_link_args=["-l:libz.so.1"])
    project.build()


def test_stable_abi_refuses_the_cxx_api(project):
    project.write(
        "more.cc",
        '#include "absl/strings/ascii.h"\n'
        "namespace tensorflow { const char* TensorFlowVersion(); }\n"
        "void Use(std::string* s) { tensorflow::TensorFlowVersion(); absl::AsciiStrToLower(s); }",
    )
    project.declare(["op.cc", "more.cc"], stable_abi=True)
    output = project.build(fails=True)
    assert "has stable_abi=True, but imports C++ symbols" in output
    assert "tensorflow::TensorFlowVersion()" in output
    assert re.search(r"absl::lts_\d+::AsciiStrToLower\(", output)


@pytest.mark.suite(name="matrix")
def test_published_wheels_are_reproducible_and_name_no_folder_of_this_machine(tmp_path, new_cache):
    # As conda's compilers do, and a Python that is linked as a shared library.
    compiler = script(tmp_path / "cxx", f'exec g++ "$@" -Wl,-rpath,{tmp_path}/conda/lib')
    wheels = []
    for name in ("first", "another folder"):
        project = Project.new(tmp_path / name)
        project.write("op.cc", quick_op(before="#include <where.h>"))
        project.write("include/where.h", WHERE)
        project.write("plain.cc", PLAIN_MODULE)
        project.setup(
            "[TFExtension('demo._ops', ['op.cc'], include_dirs=[os.path.abspath('include')], "
            "runtime_library_dirs=['$ORIGIN/lib']), Extension('demo.plain', ['plain.cc'])]",
            before="import os",
        )
        env = {
            "CXX": compiler,
            "CXXFLAGS": "-g",
            "TF_BUILD_EXT_CACHE_DIR": new_cache(tmp_path / f"{name[0]}-cache"),
        }
        project.package(env=env)  # a local build comes first, and must leave no trace
        wheels.append(project.publish(SOURCE_DATE_EPOCH=1700000000, **env))
    assert re.search(r"-cp3\d+-cp3\d+-", wheels[0].name)
    assert wheels[0].read_bytes() == wheels[1].read_bytes()
    for name, content in contents(wheels[0]).items():
        for folder in (tmp_path, environments.ROOT, sys.base_prefix):
            assert str(folder).encode() not in content, name
    site = unpack(wheels[0], tmp_path / "site")
    assert dynamic(site / "demo/_ops.so", "R(?:UN)?PATH") == ["$ORIGIN/lib"]
    assert "wrote" in cli("repair", wheels[0], "-w", tmp_path / "out")
    Project(site).python("from demo import _ops, plain; assert _ops.answer() == 42")
