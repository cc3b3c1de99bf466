"""The macOS plan, run by clang and Apple's own linker on the real wheel. Nothing can be loaded.

Apple's SDK is not to be had here, so its C headers and libSystem's symbols come from Zig's copy.
"""

import dataclasses

import pytest
from macholib.mach_o import LC_BUILD_VERSION
from macholib.MachO import MachO

import environments
from support.projects import PROJECTS, quick_op
from support.shell import run
from support.toolchains import HOST, on
from tf_build_ext import BuildError
from tf_build_ext._build.execute import Executor
from tf_build_ext._build.imports import read_imports
from tf_build_ext._commands.plan import plan_library
from tf_build_ext._config.options import parse_spec
from tf_build_ext._config.settings import read_settings
from tf_build_ext._model import Target
from tf_build_ext._toolchain.inputs import find_link_inputs
from tf_build_ext._toolchain.tensorflow import find_libraries
from tf_build_ext._util.binaries import read_binary
from tf_build_ext._util.files import is_generated

pytestmark = pytest.mark.suite(name="platforms")


@pytest.fixture
def build(project, tmp_path, monkeypatch):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "12.0")  # for uv's choice of wheel
    site = environments.foreign(
        "macos-site", "aarch64-apple-darwin", "tensorflow==2.22.*", "ziglang"
    )
    tools = environments.conda("apple", "clang=21", "llvm-tools=21", "ld64_osx-arm64") / "bin"
    framework, cc = find_libraries(site / "tensorflow", "darwin")
    tensorflow = dataclasses.replace(
        on("darwin", "arm64", framework, cc)["tensorflow"],
        include_dirs=(site / "tensorflow/include",),
    )
    libc = site / "ziglang/lib/libc"
    (ld64,) = tools.glob("arm64-apple-darwin*-ld")
    cxx = (
        *(str(tools / "clang"), "--target=arm64-apple-macos", f"--ld-path={ld64}"),
        *("-Qunused-arguments", f"-isystem{libc}/include/any-darwin-any", f"-L{libc}/darwin"),
        *("-fno-exceptions", "-nostdinc++", "-mlinker-version=900"),
    )
    host = dataclasses.replace(HOST, cxx=cxx, cc=cxx, family="clang")

    def build(sources, known=(), **options):
        spec = parse_spec("demo._ops", sources, options)
        settings = read_settings(project.root, {"TF_BUILD_EXT_PUBLISH": "1"})
        inputs = tuple(find_link_inputs(spec, settings, "darwin"))
        target = Target(spec, tensorflow, host, link_inputs=inputs, **dict(known))
        plan = plan_library(target, settings, tmp_path)
        Executor(tmp_path, settings, tmp_path).run([(plan.target, plan.steps)])
        return plan.link.output

    build.tensorflow, build.tools = tensorflow, tools
    return build


def test_an_op_on_the_c_api(build, tmp_path):
    library = build([str(PROJECTS / "stable/twice.cc")], runtime_library_dirs=["$ORIGIN/lib"])
    binary = read_binary(library)
    assert binary.needed == [
        "@rpath/libtensorflow_framework.2.dylib",
        "@rpath/libtensorflow_cc.2.dylib",
        "/usr/lib/libSystem.B.dylib",
    ]
    assert binary.run_paths == ["@loader_path/lib", "@loader_path/../tensorflow"]
    assert "TF_RegisterOpDefinition" in binary.unbound
    commands = MachO(str(library), allow_unknown_load_commands=True).headers[0].commands
    assert [command.minos for load, command, _ in commands if load.cmd == LC_BUILD_VERSION] == [
        12 << 16
    ]
    assert is_generated(library)
    assert str(tmp_path).encode() not in library.read_bytes()


def test_portable_ops(build):
    libcxx = environments.conda("macos-libcxx", "libcxx=16", "--platform=osx-arm64")
    library = build(
        sorted(map(str, PROJECTS.glob("portable/csrc/*.cc"))),
        known={"includes_op_header": True, "uses_op_header": True, "imports_from": ()},
        stable_abi=True,
        include_dirs=[str(libcxx / "include/c++/v1")],
        extra_compile_args=["-fexceptions", "-Werror"],
        extra_link_args=[str(libcxx / "lib/libc++.1.dylib")],
    )
    exported = run(build.tools / "llvm-nm", "--extern-only", "--defined-only", library)
    assert {"_tfop_describe", "_tfop_run"} <= set(exported.split())
    assert "tensorflow" not in str(read_imports(library, build.tensorflow, [])["needed"])


def test_an_archives_ops_are_kept_and_cxx_imports_are_seen(build, project, tmp_path):
    project.write("more.cc", quick_op("More", 7))
    build(["more.cc"])
    run(
        build.tools / "llvm-ar",
        "--format=darwin",
        "rc",
        project.root / "libmore.a",
        *tmp_path.glob("objects/more*.o"),
    )
    project.write(
        "cxx.cc",
        "namespace tsl { struct Env { static Env* Default(); }; } auto* e = tsl::Env::Default();",
    )
    library = build(["op.cc", "cxx.cc"], libraries=["more"], library_dirs=["."])
    assert b"answer=7" in library.read_bytes()
    assert read_imports(library, build.tensorflow, [])["cxx_api"] == ["_ZN3tsl3Env7DefaultEv"]


def test_each_import_is_read_with_its_dylib(build, project):
    declared = """
        extern "C" void TF_Version(), TF_StringInit(), zlibVersion();
        extern "C" __attribute__((weak_import)) void TF_AssignVariable();
        void Use() { TF_Version(); TF_StringInit(); TF_AssignVariable(); zlibVersion(); }
    """
    project.write("op.cc", declared)
    imports = read_imports(build(["op.cc"]), build.tensorflow, [])
    assert imports["c_api"] == {"TF_StringInit": ["framework"], "TF_Version": ["cc"]}
    assert imports["internals"] == ["zlibVersion"]


def test_an_undefined_symbol_fails_the_link(build, project):
    project.write("op.cc", quick_op(before="int Absent(); int Use() { return Absent(); }"))
    with pytest.raises(BuildError, match=r"linking demo\._ops failed"):
        build(["op.cc"])
