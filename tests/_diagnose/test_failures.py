"""A failed build ends with its cause and remedy, below the compiler's own output."""

import os
import re
import shutil

import pytest

from support.binaries import dynamic
from support.projects import compiler_warnings, final_error, quick_op
from support.shell import cli, fake_gpus, run, script
from support.venvs import Venv, python_with

pytestmark = pytest.mark.compiler

KERNEL = "__global__ void Kernel() {}\n"
FAST_HEARTBEAT = "import tf_build_ext._util.log as log; log.HEARTBEAT_SECONDS = 0.3"


def too_new_compiler(folder):
    disguised = f"{shutil.which('g++')} -U__GNUC__ -D__GNUC__=99"
    body = f'[ "$1" = -dumpversion ] && echo 99 || exec {disguised} "$@"'
    return script(folder / "g++-99", body)


@pytest.mark.pip
@pytest.mark.suite(name="full")
def test_pips_user_sees_the_compilers_output_and_then_the_remedy(project, tmp_path, wheelhouse):
    project.write("op.cc", "int broken = ;")
    offline = ("--no-index", "--find-links", wheelhouse)
    log = Venv(tmp_path / "venv").pip("install", *offline, project.root, fails=True)
    order = r"int broken = ;.*error: compiling op.cc failed.*build again\.\s+\[end of output\]"
    assert re.search(order, log, re.DOTALL)


@pytest.mark.nvcc
def test_settings_from_an_old_compile_script_are_corrected(project):
    project.write("op.cc", quick_op(before="static_assert(__cplusplus >= 201703);"))
    project.write("kernel.cu", f"static_assert(__cplusplus >= 201703);\n{KERNEL}")
    project.declare(
        ["op.cc", "kernel.cu"],
        extra_compile_args={"cxx": ["-std=c++11"], "nvcc": ["-std", "c++14"]},
        define_macros=[("_GLIBCXX_USE_CXX11_ABI", 1)],
        libraries=["tensorflow_framework"],
        extra_link_args=["-l:libtensorflow_framework.so.1"],
        cuda_archs=["8.0"],
    )
    log = project.build(env={"CXXFLAGS": "-std=gnu++0x", "LDFLAGS": "-ltensorflow_cc"})
    assert len(re.findall(r"needs c\+\+17\. Using", log)) == 3
    assert log.count("because TensorFlow is always linked") == 3
    assert compiler_warnings(log) == []
    assert "libtensorflow_framework.so.2" in dynamic(project.root / "demo/_ops.so", "NEEDED")


@pytest.mark.parametrize(
    ("options", "env", "origin"),
    [
        ({"define_macros": [("_GLIBCXX_USE_CXX11_ABI", 0)]}, {}, "define_macros"),
        ({"extra_nvcc_args": ["-D", "_GLIBCXX_USE_CXX11_ABI=0"]}, {}, "extra_nvcc_args"),
        ({}, {"CXXFLAGS": "-O2 -D_GLIBCXX_USE_CXX11_ABI=0"}, "CXXFLAGS"),
    ],
)
def test_the_other_string_abi_is_refused_by_name(project, options, env, origin):
    project.declare(**options)
    assert f"{origin} sets _GLIBCXX_USE_CXX11_ABI=0, but TensorFlow" in project.failure(env=env)


def test_a_library_that_crashes_while_loading(project):
    project.write(
        "op.cc", quick_op(before="#include <signal.h>\nstatic int crash = raise(SIGSEGV);")
    )
    message = project.failure()
    assert "the process was killed by SIGSEGV" in message
    assert run("sh", "-c", f"{message.splitlines()[-1]}; echo status $?").endswith("status 139\n")


def test_a_library_that_hangs_while_loading(project):
    project.write("op.cc", quick_op(before="#include <unistd.h>\nstatic int hang = pause();"))
    project.patched(
        f"{FAST_HEARTBEAT}; import tf_build_ext._build.load_check as c; c.TIME_LIMIT = 8"
    )
    log = project.build(fails=True)
    assert "still loading the library in TensorFlow, after" in log
    assert "was stopped at the time limit, after 8 s" in final_error(log)


@pytest.mark.nvcc
@pytest.mark.suite(name="matrix")
def test_a_host_compiler_that_is_too_new_for_nvcc(project, tmp_path):
    project.write("kernel.cu", KERNEL)
    project.declare(["op.cc", "kernel.cu"], cuda_archs=["8.0"])
    env = {"CUDAHOSTCXX": too_new_compiler(tmp_path / "bin")}
    message = project.failure(env=env)
    assert "g++-99 is too new for nvcc 13.0.88, which takes g++ 15 or earlier" in message
    project.build(env={"CUDAHOSTCXX": re.search(r"set CUDAHOSTCXX=(\S+)", message)[1]})

    for name in ("as", "ld"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    alone = {**env, "CXX": shutil.which("g++"), "PATH": tmp_path / "bin"}
    assert "Install g++ 15 or earlier" in project.failure(env=alone)


@pytest.mark.nvcc
@pytest.mark.parametrize(
    "options",
    [{"cuda_archs": ["3.5"]}, {"extra_nvcc_args": ["-arch=sm_35"]}, {"cuda_archs": ["8.0a"]}],
)
def test_an_architecture_that_nvcc_does_not_know(project, options):
    project.write("kernel.cu", KERNEL)
    project.declare(["op.cc", "kernel.cu"], **options)
    assert re.search(r"does not know .*\n.* knows sm_75, sm_80, ", project.failure())


@pytest.mark.nvcc
@pytest.mark.parametrize(
    ("source", "body"),
    [
        ("op.cc", "kill -9 $$"),
        ("op.cc", 'exec g++ -B"$(dirname "$0")" "$@"'),
        ("op.cc", 'ulimit -v 60000; exec g++ "$@" -include regex'),
        ("kernel.cu", "kill -9 $$"),
    ],
    ids=["the driver", "cc1plus", "an address limit", "under nvcc"],
)
def test_a_compiler_that_was_killed(project, tmp_path, source, body):
    script(tmp_path / "cc1plus", "kill -9 $$")
    project.write("kernel.cu", KERNEL)
    project.declare([source], cuda_archs=["8.0"])
    compiler = script(tmp_path / "cxx", f'case "$*" in *{source}*) {body};; esac\nexec g++ "$@"')
    assert re.search(r"memory ran out.*\n.*MAX_JOBS=1", project.failure(env={"CXX": compiler}))


def test_an_error_in_an_installed_template_names_the_line_that_used_it(project):
    project.write("op.cc", "#include <vector>\nstd::vector<const int> sizes;")
    error = final_error(project.build(fails=True))
    assert "op.cc:2: error: static assertion failed: std::vector must have a non-const" in error
    assert "Correct the error at line 2 of op.cc" in error


def test_a_quoted_source_line_is_no_diagnosis(project):
    project.write("op.cc", 'int broken = "Cannot allocate memory; No space left on device";')
    assert "Correct the error at line 1 of op.cc" in project.failure()


def test_a_long_step_is_named_and_has_no_input_to_wait_on(project, tmp_path):
    slow = 'case "$*" in *op.cc*) read -r answer; sleep 1.5;; esac\nexec g++ "$@"'
    project.patched(FAST_HEARTBEAT)
    never_closed, _writer = os.pipe()
    log = project.build(env={"CXX": script(tmp_path / "cxx", slow)}, stdin=never_closed)
    assert len(re.findall(r"still compiling op\.cc, after \d+ s", log)) >= 2


@pytest.mark.nvcc
def test_doctor_on_a_healthy_machine(tmp_path):
    report = cli("doctor", env=fake_gpus(tmp_path, "8.6"))
    rows = dict(re.findall(r"^(\S.{11})(.*(?:\n .*)*)", report, re.MULTILINE))
    rows = {label.strip(): text for label, text in rows.items()}
    assert rows["TensorFlow"].startswith("2.22")
    assert rows["compiler"].startswith("gcc")
    assert rows["GPUs"] == "sm_86"
    assert rows["CUDA"].endswith("for sm_86, compute_86")
    assert rows["cache"] == os.environ["TF_BUILD_EXT_CACHE_DIR"]
    assert rows["trial"] == rows["CUDA trial"] == "builds and loads"


@pytest.mark.nvcc
def test_doctor_passes_while_a_cpu_build_can_work(tmp_path):
    assert "problem: no fitting CUDA toolkit" in cli("doctor", env={"CUDA_HOME": tmp_path})
    assert "is too new for nvcc" in cli("doctor", env={"CUDAHOSTCXX": too_new_compiler(tmp_path)})


@pytest.mark.nvcc
@pytest.mark.pip
def test_doctor_fails_and_lists_each_problem(tmp_path):
    env = {"CXX": "absent++", "TF_BUILD_EXT_PYTHON": python_with("2.22").with_name("absent")}
    report = cli("doctor", env=env, fails=True)
    assert report.count("problem: ") == 2
    assert "unset CXX" in report
