"""The plugin itself under Wine, with Windows' Python and TensorFlow.

MSVC is not to be had here. Zig's clang-cl and lld-link take its names and its command lines, and
tests/projects/bare_msvc replaces its C runtime. That is enough for ops on the C API only.
"""

import re
import shutil
import textwrap

import pybind11
import pytest

import environments
from support.examples import EXAMPLES
from support.projects import PROJECTS, Project, compiled, quick_op
from support.shell import debian, run
from support.wheels import contents, unpack
from tf_build_ext._model import PUBLIC_HEADERS
from tf_build_ext._toolchain.tensorflow import find_libraries

pytestmark = pytest.mark.suite(name="platforms")

PLUGIN = ("filelock", "packaging", "pefile", "platformdirs", "psutil", "setuptools")
TOOLS = """
import subprocess, sys
def zig(*first):
    sys.exit(subprocess.call([{zig!r}, *first, *sys.argv[1:]]))
def cl():
    zig("clang", "--driver-mode=cl", "--target=x86_64-pc-windows-msvc", "-resource-dir={lib}")
def link():
    zig("lld-link")
"""
LAUNCHERS = """
import sys
from distlib.scripts import ScriptMaker
ScriptMaker(None, sys.argv[1]).make_multiple(
    ["cl = zig_tools:cl", "link = zig_tools:link", "delvewheel = delvewheel.__main__:main"]
)
"""
NEEDS_HELPER = """
import shutil, subprocess, sys
if not shutil.which("helper.bat"):
    sys.exit("error: the helper is not on PATH")
sys.exit(subprocess.call(["cl", *sys.argv[1:]]))
"""


def drive(path):
    return f"Z:{path}"


class Wine:
    def __init__(self, folder, wheelhouse):
        self.wine = debian("wine", "wine wine64")
        prefix = environments.conda("windows-python", "python=3.11", "--platform=win-64")
        self.executable = prefix / "python.exe"
        tools = ("ziglang", "distlib", "delvewheel", "pytest", "hypothesis")
        self.site = site = environments.foreign(
            "windows-site", "windows", "tensorflow==2.22.*", *PLUGIN, *tools
        )
        shutil.copytree(PROJECTS / "bare_msvc", folder, dirs_exist_ok=True)
        unpack(*wheelhouse.glob("tf_build_ext-*.whl"), folder)
        zig = drive(site / "ziglang/zig.exe")
        (folder / "zig_tools.py").write_text(TOOLS.format(zig=zig, lib=drive(site / "ziglang/lib")))
        self.env = {
            "WINEPREFIX": environments.ENVS / "wine",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "ucrtbase,msvcp140,msvcp140_1,vcruntime140,vcruntime140_1=n,b",
            "WINEPATH": ";".join(map(drive, [folder, site / "bin", prefix / "Library/bin"])),
            "PYTHONPATH": f"{drive(folder)};{drive(site)}",
            "TF_BUILD_EXT_CACHE_DIR": drive(folder / "a cache"),
            # As in a developer prompt, setuptools then takes the compiler from these.
            "DISTUTILS_USE_SDK": 1,
            "INCLUDE": drive(folder),
            "LIB": drive(folder),
        }
        # Wine cannot set up a new prefix with the DLLs of Python's environment in its way.
        run(self.wine, "wineboot", env={"WINEPREFIX": self.env["WINEPREFIX"]})
        self.python("-c", LAUNCHERS, drive(folder))
        self.run("cl", "/c", "/GS-", "/Zl", "runtime.c", cwd=folder)
        for name in ("msvcrt", "oldnames"):
            self.run(zig, "lib", f"/OUT:{name}.lib", "runtime.obj", cwd=folder)

    def run(self, *command, env=None, **options):
        return run(self.wine, *command, env=self.env | (env or {}), **options).replace("\r", "")

    def python(self, *arguments, **options):
        return self.run(self.executable, *arguments, **options)

    def build(self, project, **options):
        return self.python("setup.py", "build_ext", "--inplace", cwd=project.root, **options)


@pytest.fixture(scope="module")
def wine(tmp_path_factory, wheelhouse):
    return Wine(tmp_path_factory.mktemp("wine"), wheelhouse)


def test_a_repaired_wheel_imports_through_its_loader(wine, tmp_path):
    project = Project.copy(PROJECTS / "stable", tmp_path / "my project")
    wine.python("setup.py", "bdist_wheel", cwd=project.root, env={"TF_BUILD_EXT_PUBLISH": 1})
    name = "stable-0.0.0-py3-none-win_amd64.whl"
    wine.python("-m", "tf_build_ext", "repair", f"dist/{name}", cwd=project.root)
    wheel = project.root / "wheelhouse" / name
    assert [file for file in contents(wheel) if file.endswith(".dll")] == ["stable/_ops.dll"]
    code = "from stable import _ops; print(_ops.twice([1.5]).numpy())"
    assert "[3.]" in wine.python("-c", code, cwd=unpack(wheel, tmp_path / "site"))


@pytest.mark.parametrize(
    "folder",
    [PROJECTS / "portable", EXAMPLES / "bilinear_fft", EXAMPLES / "sparse_conv"],
    ids=lambda folder: folder.name,
)
def test_portable_ops(wine, tmp_path, folder):
    """The header needs a C++ library, so MinGW compiles it, for a package that Linux generated."""
    cxx = debian("x86_64-w64-mingw32-g++-posix", "g++-mingw-w64-x86-64-posix")
    project = Project.copy(folder, tmp_path / folder.name)
    project.build(env={"TF_NEED_CUDA": 0})
    package = project.root / folder.name
    manifest = package / "_ops/manifest.json"
    manifest.write_text(manifest.read_text().replace("_ops.so", "_ops.dll"))
    flags = ("-std=c++17", "-O2", "-fopenmp-simd", "-Wall", "-Werror", "-shared", "-static")
    sources = project.root.glob("csrc/*.cc")
    run(cxx, *flags, f"-I{PUBLIC_HEADERS}", *sources, "-o", package / "_ops.dll")
    for source in project.root.glob("csrc/python/*.cc"):
        python = wine.executable.parent
        includes = (f"-isystem{python}/include", f"-isystem{pybind11.get_include()}")
        run(
            cxx,
            *flags,
            *includes,
            source,
            python / "python311.dll",
            "-o",
            package / f"_{source.stem}.pyd",
        )
    by_hand = {"TF_BUILD_EXT_REBUILD": "0"}  # An import would replace MinGW's library.
    assert " passed" in wine.python("-m", "pytest", "-q", "tests", cwd=project.root, env=by_hand)


def test_headers_are_tracked_and_cuda_is_explained(wine, project):
    project.write("op.cc", quick_op(value="VALUE", before='#include "a folder/value.h"'))
    project.write("kernel.cu", "")
    project.declare(["op.cc", "kernel.cu"])
    for value in (1, 2):
        project.write("a folder/value.h", f"#define VALUE {value}\n")
        assert compiled(log := wine.build(project)) == ["op.cc"]
    assert compiled(wine.build(project)) == []
    assert "no GPU support on Windows" in log


def test_a_loaded_dll_is_set_aside_and_removed_later(wine, project):
    wine.build(project)
    project.write("op.cc", quick_op("Renamed"))
    # The mode maps the DLL as a load does, but without its imports, so it needs no TensorFlow.
    project.patched("import ctypes, os; ctypes.CDLL(os.path.abspath('demo/_ops.dll'), winmode=1)")
    wine.build(project)
    assert b"Renamed" in (project.root / "demo/_ops.dll").read_bytes()
    assert len(list(project.root.glob("demo/._ops.dll.*"))) == 1
    project.declare()
    wine.build(project)
    assert list(project.root.glob("demo/._ops.dll.*")) == []


def test_steps_get_the_path_that_setuptools_found(wine, project, tmp_path):
    """Outside a developer prompt, only the output of vcvarsall.bat has the tools on its PATH."""
    vcvars = f"""
        import os, sys
        if "msvc" in sys.orig_argv:
            os.environ["PATH"] = {drive(tmp_path)!r} + ";" + os.environ["PATH"]
    """
    (tmp_path / "sitecustomize.py").write_text(textwrap.dedent(vcvars))
    (tmp_path / "helper.bat").write_text("@exit 0\n")
    project.write("needs_helper.py", NEEDS_HELPER)
    env = {
        "PYTHONPATH": f"{drive(tmp_path)};{wine.env['PYTHONPATH']}",
        "CXX": f"{drive(wine.executable)} {drive(project.root)}/needs_helper.py",
    }
    assert compiled(wine.build(project, env=env)) == ["op.cc"]


def test_a_function_that_the_dll_does_not_export(wine, project):
    declared = "namespace tensorflow { int Hidden(); } int Use() { return tensorflow::Hidden(); }"
    project.write("op.cc", quick_op(before=declared))
    output = wine.build(project, fails=True)
    assert "undefined symbol int __cdecl tensorflow::Hidden(void)\nTensorFlow does not" in output
    assert "On Windows it exports only a part" in output


def test_stable_abi_refuses_the_cxx_api(wine, project):
    declared = "namespace tsl { class Env { public: static Env* Default(); }; }"
    project.write("op.cc", quick_op(before=f"{declared} void* env = tsl::Env::Default();"))
    project.declare(stable_abi=True)
    assert "tsl::Env::Default(void)" in wine.build(project, fails=True)


def test_stable_abi_sees_which_imports_are_tensorflows(wine, project):
    declared = 'extern "C" void printF16(short); __declspec(dllexport) void Use() { printF16(0); }'
    project.write("op.cc", quick_op(before=declared))
    project.declare(stable_abi=True)
    assert "imports printF16 from TensorFlow" in wine.build(project, fails=True)


def test_how_little_of_the_cxx_api_is_exported(wine):
    """docs/reference/support.md states these."""
    library, _ = find_libraries(wine.site / "tensorflow", "win32")
    pattern = rb"__imp_\?(?:\?\$)?(\w+)@(?:U\w+@Eigen@@@)?OpKernelContext@tensorflow@@"
    assert set(re.findall(pattern, library.read_bytes())) == {
        *(b"input", b"set_output", b"CtxFailure", b"CtxFailureWithWarning", b"MatchSignature"),
        *(b"record_persistent_memory_allocation", b"eigen_device"),
    }


@pytest.mark.parametrize("release", ["tensorflow-intel==2.15.*", "tensorflow==2.19.*"])
def test_the_import_library_of_earlier_versions_has_the_c_api(release):
    name = f"windows-{release[-6:-2]}"
    site = environments.foreign(name, "windows", "--no-deps", release)
    library, _ = find_libraries(site / "tensorflow", "win32")
    assert b"__imp_TF_RegisterOpDefinition" in library.read_bytes()
