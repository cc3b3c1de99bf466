"""Plans for macOS and Windows. tests/slow/platforms runs them on the real wheels."""

import dataclasses
from pathlib import Path

import pytest

import environments
from support.toolchains import HOST, TENSORFLOW, commands, on, plan
from support.venvs import site_packages
from tf_build_ext import BuildError
from tf_build_ext._build.execute import step_environment
from tf_build_ext._config.options import parse_spec
from tf_build_ext._config.settings import read_settings
from tf_build_ext._model import BuildRequest, LinkInput, Msvc
from tf_build_ext._package.repair import tool_command
from tf_build_ext._package.requirements import compatible_versions
from tf_build_ext._shared._manifest import fits
from tf_build_ext._toolchain.cuda import choose_cuda
from tf_build_ext._toolchain.target import discover_targets
from tf_build_ext._toolchain.tensorflow import find_libraries

MAC = on("darwin", "arm64", "libtensorflow_framework.2.dylib", "libtensorflow_cc.2.dylib")
MSVC = Msvc("link", (Path("/sdk/include"),), (Path("/sdk/lib"),), "Note: including file:")
WINDOWS = {
    **on("win32", "AMD64", "python/_pywrap_tensorflow_common.dll.if.lib"),
    "host": dataclasses.replace(HOST, cxx=("cl",), family="msvc", msvc=MSVC),
}
ARCHIVE = (LinkInput("-lops", Path("/project/ops.a"), whole=True),)


@pytest.mark.parametrize(
    ("system", "linked", "others"),
    [
        ("linux", ["libtensorflow_framework.so.2", "libtensorflow_cc.so.2"], []),
        ("darwin", ["libtensorflow_framework.2.dylib", "libtensorflow_cc.2.dylib"], []),
        ("win32", ["python/_pywrap_tensorflow_internal.lib"], []),
        (
            "win32",
            ["python/_pywrap_tensorflow_common.dll.if.lib"],
            ["tensorflow_framework.2.dll.if.lib", "tensorflow_cc.2.dll.if.lib"],  # both are empty
        ),
    ],
)
def test_the_libraries_in_each_wheel(tmp_path, system, linked, others):
    (tmp_path / "python").mkdir()
    with pytest.raises(BuildError, match="to link against"):
        find_libraries(tmp_path, system)
    for name in (*linked, *others):
        (tmp_path / name).touch()
    assert list(filter(None, find_libraries(tmp_path, system))) == [tmp_path / n for n in linked]


@pytest.mark.parametrize(("given", "used"), [("", "12.0"), ("11.0", "12.0"), ("14.2", "14.2")])
def test_the_deployment_target_is_at_least_tensorflows(given, used):
    steps = plan(["a.cc", "b.c"], env={"MACOSX_DEPLOYMENT_TARGET": given}, **MAC)
    for step in (*steps.objects, steps.link):
        assert f"-arch arm64 -mmacosx-version-min={used} " in " ".join(step.command)


def test_apples_linker():
    options = {"runtime_library_dirs": ["$ORIGIN/lib"], "export_symbols": ["f"]}
    link = " ".join(plan(["a.cc"], options, link_inputs=ARCHIVE, **MAC).link.command)
    assert "-force_load -Xlinker /project/ops.a -Wl,-u,_f" in link
    assert "-rpath -Xlinker @loader_path/lib " in link
    assert " /tf/libtensorflow_framework.2.dylib " in link
    assert "dynamic_lookup" not in link
    assert "-Wl,-undefined,dynamic_lookup" in plan(["a.cc"], {"pybind11": True}, **MAC).link.command


def test_msvc_compiles():
    options = {"include_dirs": ["inc"], "extra_compile_args": ["/std:c++20"]}
    found = commands(["a.cc", "b.c"], options, **WINDOWS)
    assert {
        *("/std:c++17", "/std:c++20", "/Zc:preprocessor", "/Zc:__cplusplus", "/MD", "/Iinc"),
        *("-D_USE_MATH_DEFINES", "-DNOGDI", "-DNOMINMAX", "-DNDEBUG", "/Tpa.cc"),
        *("/Zc:lambda", "-D_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR"),
    } <= set(found["a.cc"])
    assert "/Tcb.c" in found["b.c"]
    assert not any(word.startswith("/std") for word in found["b.c"])


def test_msvc_links_a_dll():
    link = plan(["a.cc"], {"export_symbols": ["f"]}, link_inputs=ARCHIVE, **WINDOWS).link
    assert link.output.name == "_ops.dll"
    assert {
        *("/DLL", "/LIBPATH:/sdk/lib", "/WHOLEARCHIVE:/project/ops.a", "/EXPORT:f"),
        "/tf/python/_pywrap_tensorflow_common.dll.if.lib",
    } <= set(link.command)


@pytest.mark.parametrize("launcher", ["", "sccache"])
def test_every_step_gets_the_path_of_msvc(launcher):
    host = dataclasses.replace(WINDOWS["host"], msvc=dataclasses.replace(MSVC, path="/msvc"))
    steps = plan(["a.cc"], **{**WINDOWS, "host": host})
    settings = read_settings(Path(), {"PATH": "/user", "TF_BUILD_EXT_LAUNCHER": launcher})
    for step in (*steps.objects, steps.link):
        assert step_environment(settings, Path(), step)["PATH"] == "/msvc"


@pytest.mark.pip
@pytest.mark.parametrize(
    ("version", "too_old", "enough", "needed"),
    [("2.19", (19, 16), (19, 29), "2019"), ("2.22", (19, 29), (19, 30), "2022")],
)
def test_the_visual_studio_that_the_real_headers_need(version, too_old, enough, needed):
    headers = site_packages(environments.tensorflow(version)) / "tensorflow/include"
    tensorflow = dataclasses.replace(WINDOWS["tensorflow"], include_dirs=(headers,))
    old = dataclasses.replace(WINDOWS["host"], version=too_old)

    def discover(host, **options):
        spec = parse_spec("demo._ops", ["a.cc"], options)
        return discover_targets(
            BuildRequest(spec, Path()), read_settings(Path(), {}), [tensorflow], host, Path()
        )

    with pytest.raises(BuildError, match=f"need Visual Studio {needed} "):
        discover(old)
    assert discover(old, stable_abi=True)
    assert discover(dataclasses.replace(old, version=enough))
    assert discover(dataclasses.replace(old, msvc=dataclasses.replace(MSVC, is_clang=True)))


def test_cuda_on_windows():
    spec = parse_spec("demo._ops", ["a.cu"], {"cuda": "required"})
    with pytest.raises(BuildError, match=r"(?s)no GPU support on Windows.*WSL"):
        choose_cuda(spec, read_settings(Path(), {}), WINDOWS["tensorflow"], WINDOWS["host"], Path())


def test_stable_abi_takes_cuda():
    spec = parse_spec("demo._ops", ["a.cu"], {"stable_abi": True, "cuda_libraries": ["cufft"]})
    assert (spec.stable_abi, spec.cuda, spec.cuda_libraries) == (True, "auto", ("cufft",))


@pytest.mark.parametrize(
    ("platform", "tool", "excluded"),
    [
        ("linux_x86_64", "auditwheel", "--exclude=libtensorflow_* --exclude=libcufft.so.11"),
        (
            "macosx_12_0_arm64",
            "delocate-wheel",
            "--ignore-missing-dependencies --exclude libtensorflow_",
        ),
        ("win_amd64", "delvewheel", "--exclude _pywrap_tensorflow_*"),
    ],
)
def test_each_platforms_repair_tool(platform, tool, excluded):
    manifest = {"libraries": [{"cuda": {"libraries": ["libcufft.so.11"]}}, {"cuda": None}]}
    command = tool_command(f"demo-1.0-py3-none-{platform}.whl", [manifest])
    assert command[0] == tool
    assert excluded in " ".join(command)


def test_stable_abi_on_windows_ends_where_the_c_api_moved():
    old = on("win32", "AMD64", "python/_pywrap_tensorflow_internal.lib")["tensorflow"]
    tensorflows = [WINDOWS["tensorflow"]]
    tensorflows += [dataclasses.replace(old, version=version) for version in ("2.19.1", "2.15.1")]
    spec = parse_spec("demo._ops", ["a.cc"], {"stable_abi": True})
    targets = discover_targets(
        BuildRequest(spec, Path()), read_settings(Path(), {}), tensorflows, HOST, Path()
    )
    versions = ["2.14.0", "2.15.0", "2.19.0", "2.20.0", "2.23.0"]
    assert [
        [version for version in versions if fits({"tensorflow": target.built_for}, version, 0)]
        for target in targets
    ] == [["2.15.0", "2.19.0"], ["2.23.0"]]
    assert compatible_versions(["2.15.1"], True, old.first_incompatible_version) == ">=2.15,<2.20"


def test_a_tensorflow_that_is_built_with_libcxx(caplog):
    tensorflow = dataclasses.replace(TENSORFLOW, has_libcxx=True)
    spec, settings = parse_spec("demo._ops", ["a.cc", "a.cu"], {}), read_settings(Path(), {})
    with pytest.raises(BuildError, match=r"gcc 12.2.0 cannot use.\nInstall clang"):
        discover_targets(BuildRequest(spec, Path()), settings, [tensorflow], HOST, Path())
    clang = dataclasses.replace(HOST, family="clang")
    (target,) = discover_targets(BuildRequest(spec, Path()), settings, [tensorflow], clang, Path())
    assert target.cuda is None
    assert "which nvcc does not support" in caplog.text
    steps = plan(["a.cc"], tensorflow=tensorflow, host=clang, cuda=None)
    assert "-stdlib=libc++" in steps.objects[0].command
    assert "-nostdlib++" in steps.link.command
