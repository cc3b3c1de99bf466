"""Valid input builds, and a failure gives the tool's own line with a remedy that fits."""

import re

import pytest

from support.binaries import dynamic
from support.projects import compiled, quick_op
from support.shell import run
from support.steps import find_target, link_library
from support.suites import in_full
from support.venvs import python_with
from tf_build_ext import BuildError

pytestmark = pytest.mark.compiler

OPENMP = """
#include <omp.h>
int Threads() { int n = 0;
#pragma omp parallel reduction(+ : n)
  n += 1;
  return n;
}
"""
ABSL = """
#include "absl/log/log.h"
#include "absl/strings/cord.h"
static int Use(int n) {
  LOG(ERROR) << "logged " << n << ' ' << 1.5 << ' ' << &n;
  absl::Cord cord(std::string(600, 'a'));
  cord.Append(std::string(400, 'b'));
  return cord.size();
}
"""


def failure(project, sources=("op.cc",), **options):
    with pytest.raises(BuildError) as caught:
        link_library(project.root, sources, options)
    return str(caught.value)


@pytest.mark.pip
@pytest.mark.parametrize("version", [in_full("2.19"), "2.22"])
def test_templates_that_tensorflow_exports_in_clangs_mangling(project, version):
    project.write("op.cc", quick_op(value="Use(5)", before=ABSL))
    project.build(env={"TF_BUILD_EXT_PYTHON": python_with(version), "CXXFLAGS": "-O0"})
    code = "from demo import _ops; assert _ops.answer() == 1000"
    output = project.python(code, python=python_with(version))
    assert "logged 5 1.5 0x" in output


@pytest.mark.parametrize(
    ("options", "env", "library"),
    [
        ({"extra_compile_args": ["-fopenmp"]}, {}, "libgomp"),
        ({}, {"CXXFLAGS": "-fopenmp -fsanitize=shift"}, "libubsan"),
    ],
)
def test_a_flag_that_the_link_needs_reaches_it(project, options, env, library):
    project.write("op.cc", OPENMP + "int Shift(int n) { return 1 << n; }")
    link_library(project.root, ["op.cc"], options, env)
    assert any(name.startswith(library) for name in dynamic(project.root / "linked.so", "NEEDED"))


def test_a_flag_that_bypasses_the_driver_stays_off_the_link(project):
    options = {"extra_compile_args": ["-Xpreprocessor", "-fopenmp"]}
    assert find_target(project.root, ["op.cc"], options)[0].link_inputs == ()


@pytest.mark.parametrize("flags", ["-Wl,-z,relro,-z,defs", "-fuse-ld=gold -Xlinker --no-undefined"])
def test_a_demand_for_no_undefined_symbols_is_left_to_the_load_check(project, flags):
    assert link_library(project.root, ["op.cc"], env={"LDFLAGS": flags})


def test_link_time_optimization_leaves_nothing_to_do(project):
    assert link_library(project.root, ["op.cc"], {"extra_compile_args": ["-flto"]})
    assert not link_library(project.root, ["op.cc"], {"extra_compile_args": ["-flto"]})


def test_a_build_in_place_makes_the_projects_c_libraries(project):
    project.write("op.cc", quick_op(value="helper()", before='extern "C" int helper();'))
    project.write("dep.c", 'int helper(void) { return sizeof "from clib"; }')
    libraries = "packages=['demo'], libraries=[('dep', {'sources': ['dep.c']})]"
    project.setup("[TFExtension('demo._ops', ['op.cc'])]", libraries)
    assert "running build_clib" in project.build()
    assert " T helper" in run("nm", project.root / "demo/_ops.so")


@pytest.mark.parametrize("linker", ["bfd", "gold"])
@pytest.mark.parametrize(
    ("arguments", "cause", "remedy"),
    [
        (["-labsent"], "cannot find -labsent", "Install the library absent"),
        (["twice.o"], "multiple definition of", "Two sources define Twice()"),
        (["fixed.o"], "recompile with -fPIC", "fixed.o was compiled without -fPIC"),
        (["-Wl,--absent"], "--absent", "has no option --absent"),
        (["-Wl,--version-script=bad.lds"], "syntax error", "the linker script bad.lds"),
        (["absent.o"], "absent.o", "Correct the path of absent.o"),
    ],
)
def test_a_failed_link(project, arguments, cause, remedy, linker):
    project.write("twice.cc", "int Twice() { return 2; }")
    project.write("fixed.cc", "extern int x; int* Fixed() { return &x; }")
    project.write("bad.lds", "{ global }")
    run("g++", "-c", "-fno-pic", "twice.cc", "fixed.cc", cwd=project.root)
    message = failure(project, ["twice.cc"], extra_link_args=[f"-fuse-ld={linker}", *arguments])
    _, shown_cause, shown_remedy = message.splitlines()
    assert cause in shown_cause
    assert remedy in shown_remedy


@pytest.mark.parametrize(
    ("header", "remedy"),
    [
        ("pkg/cc/n.h", "include_dirs=['.']"),
        ("cc/n.h", "include_dirs=['pkg']"),
        ("project/pkg/cc/n.h", "include_dirs=['..']"),
        ("cc/N.h", "The project has pkg/cc/n.h"),
        ("boost/absent.hpp", "Install the library that has boost/absent.hpp"),
        ("custom.h", "Install the library that has custom.h"),
        ("cufft.h", "cufft.h is CUDA's"),
    ],
)
def test_a_header_that_is_not_found(project, header, remedy):
    project.write("pkg/cc/n.h", "")
    project.write("pkg/cc/op.cc", f'#include "{header}"')
    assert remedy in failure(project, ["pkg/cc/op.cc"])


def test_a_flag_that_the_compiler_does_not_know(project):
    assert "check the flags in extra_compile_args" in failure(project, extra_compile_args=["-fno"])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["op.cc", "op.h"])
def test_a_file_in_utf16(project, caplog, name, encoding):
    project.write("op.cc", '#include "op.h"')
    (project.root / name).write_text(quick_op(), encoding)
    assert f"{name} is saved as UTF-16.\nSave it as UTF-8." in failure(project)
    assert len(caplog.text) < 5000


def test_an_op_definition_in_latin_1(project):
    text = 'TF_OpDefinitionBuilderDeprecated(op, 9999, "caf\xe9");'
    source = quick_op().replace("TF_RegisterOpDefinition", f"{text} TF_RegisterOpDefinition")
    (project.root / "op.cc").write_text(source, "latin-1")
    assert "is not UTF-8.\nSave op.cc as UTF-8" in project.failure()


def test_suffixes_in_any_case_and_globs(project):
    for name in ("a.CPP", "b.C", "deep/c.CC", "deep/d.c++"):
        project.write(f"src/{name}", f"namespace {name.split('.')[0][-1]} {{ class X {{}}; }}")
    project.write("src/deep/d.h", "")
    project.declare(["*.cc", "src/**/*"])
    expected = ["op.cc", "src/a.CPP", "src/b.C", "src/deep/c.CC", "src/deep/d.c++"]
    assert compiled(project.build()) == expected
    project.declare(["*.cpp"])
    assert "the source *.cpp matches no file" in project.failure()


def test_a_newer_cxx_library_than_the_one_at_run_time(project):
    project.write("new/map", "GLIBCXX_3.4.99 { global: helper; };")
    project.write("new/lib.c", "int helper(void) { return 7; }")
    options = "-shared -fPIC -Wl,--version-script=map,-soname,libstdc++.so.6 -o libnew.so"
    run("gcc", "lib.c", *options.split(), cwd=project.root / "new")
    project.write("op.cc", quick_op(value="helper()", before='extern "C" int helper();'))
    project.declare(libraries=["new"], library_dirs=["new"])
    assert re.search(r"GLIBCXX_3.4.99' not found.*\n.*an older compiler", project.failure())


def test_an_exception_while_loading(project):
    throw = '#include <stdexcept>\nstatic int x = (throw std::runtime_error("no table"), 0);'
    project.write("op.cc", quick_op(before=throw))
    assert re.search(r"no table\nThe constructor of a global variable", project.failure())
