"""A library uses its own definitions, and changes nothing else in the process."""

import shlex
import sys
from pathlib import Path

import pytest

from support.projects import quick_op
from support.shell import cli, run
from support.steps import link_library
from support.suites import in_full
from support.venvs import python_with, site_packages
from tf_build_ext import BuildError

pytestmark = pytest.mark.compiler

TABLES = """
struct Taps { static constexpr int weights[2] = {0, NUMBER}; };
namespace tensorflow { inline int& Counter() { static int count = NUMBER * 10; return count; } }
template <class T> struct Cache { static thread_local T value; };
template <class T> thread_local T Cache<T>::value = NUMBER * 100;
volatile int one = 1;
int Sum() { return Taps::weights[one] + tensorflow::Counter() + Cache<int>::value; }
"""
# TensorFlow's library has the first static too, and a helper library the second.
EXECUTOR = "_ZZN3tsl14InlineExecutor8InstanceEvE8executor"
REGISTRY = "inline int& Registry() { static int count; return count; }\n"
SHARED = """
namespace tsl { struct InlineExecutor {
  static int& Instance() { static int executor; return executor; }
}; }
extern "C" void* executor() { return &tsl::InlineExecutor::Instance(); }
extern "C" int registered() { return Registry(); }
"""


def write_namesakes(project):
    project.write("helper.c", "int step(int x) { return x + 1; }\nint daylight[] = {1000};")
    declared = 'extern "C" int step(int), daylight[];'
    for number in (1, 2):
        value = "Sum() + step(daylight[0])"
        before = declared + TABLES.replace("NUMBER", str(number))
        project.write(f"op{number}.cc", quick_op(f"Op{number}", value, before))


def test_names_that_glibc_or_another_op_has(project):
    write_namesakes(project)
    project.setup("[TFExtension(f'demo._ops{n}', [f'op{n}.cc', 'helper.c']) for n in (1, 2)]")
    project.build(env={"CXXFLAGS": "-ffast-math", "LDFLAGS": "-ffast-math -Ofast"})
    project.python("""
        import sys
        from demo import _ops1, _ops2
        assert [int(_ops1.op1()), int(_ops2.op2())] == [1112, 1223]
        assert sys.float_info.min / 2 > 0
    """)


def test_the_flags_for_a_makefile_keep_those_names_apart_too(project):
    write_namesakes(project)
    project.write("shared.cc", REGISTRY + SHARED)
    run("g++", "-fPIC", "-x", "c", "-c", "helper.c", cwd=project.root)
    # GNU ld would take many seconds to read TensorFlow's library.
    flags = [word for word in shlex.split(cli("flags")) if "libtensorflow_" not in word]
    framework = site_packages(Path(sys.prefix)) / "tensorflow/libtensorflow_framework.so.2"
    for number, linker in ((1, "bfd"), (2, "gold")):
        files = (f"op{number}.cc", "shared.cc", "helper.o", "-o", f"op{number}.so")
        run("g++", f"-fuse-ld={linker}", *files, *flags, cwd=project.root)
    project.python(f"""
        import ctypes, tensorflow as tf
        framework = ctypes.CDLL({str(framework)!r}, ctypes.RTLD_GLOBAL)
        one, two = map(tf.load_op_library, ["./op1.so", "./op2.so"])
        assert [int(one.op1()), int(two.op2())] == [1112, 1223]
        for op in map(ctypes.CDLL, ["./op1.so", "./op2.so"]):
            op.executor.restype = ctypes.c_void_p
            assert op.executor() == ctypes.addressof(ctypes.c_int.in_dll(framework, {EXECUTOR!r}))
    """)


@pytest.mark.parametrize("arguments", [["-Wl,-L.,-lhelper"], ["-fuse-ld=gold", "-L.", "-lhelper"]])
def test_statics_of_tensorflow_and_of_linked_libraries_stay_shared(project, arguments):
    project.write("helper.cc", REGISTRY + "int seven = Registry() = 7;")
    run("g++", "-shared", "-fPIC", "helper.cc", "-o", "libhelper.so", cwd=project.root)
    project.write("op.cc", REGISTRY + SHARED)
    options = {"extra_link_args": ["-Wl,--no-as-needed", *arguments]}
    link_library(project.root, ["op.cc"], {**options, "runtime_library_dirs": ["$ORIGIN"]})
    framework = site_packages(Path(sys.prefix)) / "tensorflow/libtensorflow_framework.so.2"
    project.python(
        f"""
        import ctypes
        framework = ctypes.CDLL({str(framework)!r}, ctypes.RTLD_GLOBAL)
        ctypes.CDLL("./libhelper.so")
        op = ctypes.CDLL("./linked.so")
        op.executor.restype = ctypes.c_void_p
        assert op.executor() == ctypes.addressof(ctypes.c_int.in_dll(framework, {EXECUTOR!r}))
        assert op.registered() == 7
    """,
        fresh=True,
    )


def test_fast_math_in_a_dependency_gets_a_warning(project):
    run("g++", "-shared", "-ffast-math", "-xc", "/dev/null", "-o", "libfast.so", cwd=project.root)
    log = cli("build", "op.cc", "-L.", "-Wl,--no-as-needed,-lfast", "-o", "op.so", cwd=project.root)
    assert "loading op makes the whole process flush denormals to zero" in log


@pytest.mark.parametrize(
    ("options", "env", "words"),
    [
        ({"extra_compile_args": ["-march=native"]}, {"CIBUILDWHEEL": 1}, "has -march=native"),
        ({}, {"CIBUILDWHEEL": 1, "CXXFLAGS": "@native.rsp"}, "CXXFLAGS has -march=native"),
        ({"extra_nvcc_args": ["-Xcompiler=-O2,-mcpu=native"]}, {"CIBUILDWHEEL": 1}, "has -mcpu="),
        ({"extra_compile_args": ["-march=native"]}, {}, None),
        ({"extra_link_args": ["-Wl,-z,global"]}, {}, "extra_link_args has -z global"),
        ({}, {"LDFLAGS": "-mpc32"}, "LDFLAGS has -mpc32"),
        ({"undef_macros": ["NDEBUG"]}, {}, "undef_macros has -UNDEBUG"),
    ],
)
def test_a_flag_gets_a_warning_by_name(project, caplog, options, env, words):
    project.write("native.rsp", "-march=native")
    link_library(project.root, [project.write("empty.cc", "").name], options, env)
    assert words in caplog.text if words else "warning" not in caplog.text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"define_macros": [("_GLIBCXX_DEBUG", None)]}, "define_macros has -D_GLIBCXX_DEBUG"),
        ({"extra_compile_args": ["-fpack-struct=2"]}, "has -fpack-struct=2"),
        ({"extra_compile_args": ["-fshort-enums"], "stable_abi": True}, "has -fshort-enums"),
        ({"extra_compile_args": ["-stdlib=libc++"]}, "has -stdlib=libc++"),
        ({"extra_compile_args": ["@abi.rsp"]}, "sets _GLIBCXX_USE_CXX11_ABI=0"),
        ({"extra_nvcc_args": ["-Xcompiler", "-Wp,-DEIGEN_MAX_ALIGN_BYTES=16"]}, "BYTES=16, but"),
    ],
)
def test_a_flag_that_breaks_the_abi_is_refused_by_name(project, options, words):
    project.write("abi.rsp", "-D _GLIBCXX_USE_CXX11_ABI=0")
    with pytest.raises(BuildError) as caught:
        link_library(project.root, ["op.cc"], options)
    assert words in str(caught.value)


HASH_MAP = """
#include "absl/container/flat_hash_map.h"
int Size() {
  absl::flat_hash_map<int, int> map;
  for (int i = 0; i < 1000; ++i) map[i] = i;
  for (int i = 0; i < 100; ++i) map.erase(i);
  return map.size();
}
static const int kSize = Size();
"""


@pytest.mark.pip
@pytest.mark.parametrize("version", [in_full("2.19"), "2.22"])
def test_a_sanitizer_needs_its_flag_and_the_variables_that_the_message_gives(project, version):
    project.write(
        "op.cc", quick_op(before=HASH_MAP + "static int ok = kSize == 900 || (abort(), 0);")
    )
    project.declare(extra_compile_args=["-fsanitize=address", "-O0"])
    env = {"TF_BUILD_EXT_PYTHON": python_with(version)}
    variables = project.failure(env=env).splitlines()[-1]
    assert "libasan.so" in variables
    shown = run("sh", "-c", f"{variables} printenv ASAN_OPTIONS LD_PRELOAD").splitlines()
    project.build(env={**env, "ASAN_OPTIONS": shown[0], "LD_PRELOAD": shown[1]})
