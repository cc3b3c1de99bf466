"""ccache, sccache, distcc, clangd and real precompiled headers: `python tools/dev.py tools`."""

import json
import re
import shutil
import socket
import subprocess
import time

import pytest

import environments
from support.compilers import compiler
from support.examples import EXAMPLES, install_example
from support.projects import Project, compiled, compiler_warnings, quick_op
from support.shell import cli, debian, run, wait_for_precompilers
from support.venvs import Venv

pytestmark = pytest.mark.suite(name="tools")

ONE_GPU = {"TF_CUDA_COMPUTE_CAPABILITIES": "8.0"}


def test_a_new_checkout_is_all_hits_in_ccache(tmp_path):
    ccache = environments.conda("ccache", "ccache") / "bin/ccache"
    env = {**ONE_GPU, "TF_BUILD_EXT_LAUNCHER": ccache, "CCACHE_DIR": tmp_path / "ccache"}
    # The wheel has a CPU build too, so its C++ source is compiled twice.
    for name, counts in [("first", (0, 3)), ("second", (3, 0))]:
        project = Project.copy(EXAMPLES / "zero_out", tmp_path / name)
        setup = (project.root / "setup.py").read_text()
        absolute = f'.cu"], include_dirs=[{str(project.root / "csrc")!r}])'
        project.write("setup.py", setup.replace('.cu"])', absolute))
        run(ccache, "--zero-stats", env=env)
        project.publish(**env, TF_BUILD_EXT_CACHE_DIR=tmp_path / f"{name}-cache")
        stats = dict(line.split() for line in run(ccache, "--print-stats", env=env).splitlines())
        hits = int(stats["direct_cache_hit"]) + int(stats["preprocessed_cache_hit"])
        assert (hits, int(stats["cache_miss"])) == counts


def test_ccache_sees_a_header_that_hides_another(project, tmp_path):
    ccache = environments.conda("ccache", "ccache") / "bin/ccache"
    project.write("op.cc", quick_op(value="VALUE", before="#include <value.h>"))
    project.write("first/unrelated.h", "")
    project.declare(include_dirs=["first", "second"])
    for value, folder in [(1, "second"), (2, "first")]:
        project.write(f"{folder}/value.h", f"#define VALUE {value}\n")
        time.sleep(2)  # ccache's direct mode does not store a result with a brand-new header
        project.build(env={"TF_BUILD_EXT_LAUNCHER": ccache, "CCACHE_DIR": tmp_path / "ccache"})
        assert project.answer() == value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def test_sccache_serves_a_build_that_starts_again(project, tmp_path):
    sccache = environments.conda("sccache", "sccache") / "bin/sccache"
    env = {"TF_BUILD_EXT_LAUNCHER": sccache, "SCCACHE_DIR": tmp_path / "sccache"}
    env |= {"SCCACHE_SERVER_PORT": free_port(), "TF_BUILD_EXT_CACHE_DIR": tmp_path / "cache"}
    project.write("op.cc", quick_op(value="VALUE", before='#include "value.h"'))
    project.write("kernel.cu", '#include "value.h"\n__global__ void Set(int* x) { *x = VALUE; }\n')
    project.declare(["op.cc", "kernel.cu"], cuda_archs=["8.0"])
    try:
        for value in (1, 2, 1):
            project.write("value.h", f"#define VALUE {value}\n")
            project.build(env=env)
            assert project.answer() == value
        cli("cache", "clear", env=env)
        run(sccache, "--zero-stats", env=env)
        project.build(env=env)
        assert project.answer() == 1
        stats = json.loads(run(sccache, "--show-stats", "--stats-format=json", env=env))["stats"]
        # A result from sccache still names its headers.
        project.write("value.h", "#define VALUE 3\n")
        assert compiled(project.build(env=env)) == ["kernel.cu", "op.cc"]
    finally:
        run(sccache, "--stop-server", env=env)
    assert stats["cache_misses"]["counts"] == {}
    assert {"C/C++", "CUDA"} <= set(stats["cache_hits"]["counts"])
    assert project.answer() == 3


def test_distcc_on_loopback(project, tmp_path):
    port = free_port()
    options = ("--daemon", "--no-detach", "--log-stderr", "--listen=127.0.0.1", "--allow=127.0.0.1")
    command = [debian("distccd", "distcc"), *options, f"--port={port}"]
    project.write("op.cc", quick_op(value="VALUE", before='#include "value.h"'))
    project.write("kernel.cu", "__global__ void Kernel() {}\n")
    project.declare(["op.cc", "kernel.cu"], cuda_archs=["8.0"])
    env = {"TF_BUILD_EXT_LAUNCHER": "distcc", "DISTCC_HOSTS": f"127.0.0.1:{port}"}
    env |= {"DISTCC_FALLBACK": 0, "DISTCC_DIR": tmp_path}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)) and server.poll() is None:
                time.sleep(0.1)
            for value in (1, 2):
                project.write("value.h", f"#define VALUE {value}\n")
                project.build(env=env)
                assert project.answer() == value
        finally:
            server.terminate()
        assert len(re.findall(r"COMPILE_OK.*op\.cc", server.stderr.read())) == 2


@pytest.mark.parametrize("name", ["zero_out", "bilinear_fft", "sparse_conv", "selective_scan"])
def test_clangd_opens_the_examples(tmp_path, name):
    clangd = environments.conda("clangd", "clang-tools=21", "clang=21") / "bin/clangd"
    project = Project.copy(EXAMPLES / name, tmp_path / name)
    project.build(env=ONE_GPU)
    listed = {
        entry["file"] for entry in json.loads((project.root / "compile_commands.json").read_text())
    }
    assert listed == {str(path.relative_to(project.root)) for path in project.root.rglob("*.cc")}
    for source in listed:
        # The driver tells clangd where its standard library is. Only one line gets the slow checks.
        options = ("--query-driver=/usr/bin/*", "--check-lines=1")
        assert "0 errors" in run(clangd, f"--check={source}", *options, cwd=project.root)


@pytest.mark.parametrize(("cxx", "options"), [("g++", ["--cuda"]), ("clang++", [])])
def test_tensorflows_real_headers_are_precompiled(tmp_path, cxx, options):
    cli("new", "my_op", "--classic", *options, cwd=tmp_path)
    project = Project(tmp_path / "my_op")
    source = (project.root / "csrc/add_one.cc").read_text()
    env = {**ONE_GPU, "CXX": compiler(cxx), "TF_BUILD_EXT_VERBOSE": 1, "TF_BUILD_EXT_PRECOMPILE": 1}
    env["TF_BUILD_EXT_CACHE_DIR"] = tmp_path / "cache"
    for step in (1, 2):
        project.write("csrc/add_one.cc", source.replace("input(i) + 1", f"input(i) + {step}"))
        log = project.build(env=env)
        assert ("prelude.h" in log) == (step == 2)
        assert compiler_warnings(log) == []
        wait_for_precompilers(tmp_path / "cache")
    project.python("import my_op; assert my_op.add_one(1.0) == 3")


def test_pyinstaller_freezes_an_op_with_tensorflow(tmp_path, wheelhouse):
    prefix = environments.ensure("pyinstaller", "tensorflow-cpu==2.22.*", "pyinstaller", "pip")
    venv = Venv(tmp_path / "venv", prefix)
    install_example("zero_out", venv, wheelhouse, {"TF_NEED_CUDA": 0})
    (tmp_path / "program.py").write_text("import zero_out; print(zero_out.zero_out([4, 5]))")
    run(venv.python, "-m", "PyInstaller", "program.py", cwd=tmp_path)
    shutil.rmtree(venv.prefix)
    assert "[4 0]" in run(tmp_path / "dist/program/program")


def test_finding_a_crash_with_gdb(reader):
    debian("gdb", "gdb")
    reader.install_plugin().follow("docs/how-to/find-a-crash.md")
    assert "SIGSEGV" in reader.log
