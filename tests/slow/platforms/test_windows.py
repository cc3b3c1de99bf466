"""The plugin itself under Wine, with Windows' Python and TensorFlow.

MSVC is not to be had here. Zig's clang-cl and lld-link take its names and its command lines, and
tests/projects/bare_msvc stands in for its C runtime. That is enough for ops on the C API only.
"""

import shutil

import pytest

import environments
from support.projects import PROJECTS, Project, compiled, quick_op
from support.shell import debian, run
from support.wheels import contents, unpack
from tf_build_ext._discover.layout import find_libraries

PLUGIN = ("filelock", "packaging", "pefile", "platformdirs", "psutil", "setuptools", "wheel")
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


def drive(path):
    return f"Z:{path}"


class Wine:
    def __init__(self, folder, wheelhouse):
        self.wine = debian("wine", "wine wine64")
        prefix = environments.conda("windows-python", "python=3.11", "--platform=win-64")
        self.executable = prefix / "python.exe"
        tools = ("ziglang", "distlib", "delvewheel")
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
    assert [each for each in contents(wheel) if each.endswith(".dll")] == ["stable/_ops.dll"]
    code = "from stable import _ops; print(_ops.twice([1.5]).numpy())"
    assert "[3.]" in wine.python("-c", code, cwd=unpack(wheel, tmp_path / "site"))


def test_headers_are_tracked_and_cuda_is_explained(wine, project):
    project.write("op.cc", quick_op(value="VALUE", before='#include "a folder/value.h"'))
    project.write("kernel.cu", "")
    project.declare(["op.cc", "kernel.cu"])
    for value in (1, 2):
        project.write("a folder/value.h", f"#define VALUE {value}\n")
        assert compiled(wine.build(project)) == ["op.cc"]
    log = wine.build(project)
    assert compiled(log) == []
    assert "no GPU support on Windows" in log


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


@pytest.mark.parametrize("release", ["tensorflow-intel==2.15.*", "tensorflow==2.19.*"])
def test_the_import_library_of_earlier_versions_has_the_c_api(release):
    name = f"windows-{release[-6:-2]}"
    site = environments.foreign(name, "windows", "--no-deps", release)
    library, _ = find_libraries(site / "tensorflow", "win32")
    assert b"__imp_TF_RegisterOpDefinition" in library.read_bytes()
