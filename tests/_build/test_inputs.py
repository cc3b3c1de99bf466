"""A build's result depends on its inputs alone: whatever a tool read, or searched for."""

import os
import shutil
import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.binaries import CUDA13
from support.projects import Project, quick_op
from support.shell import environment, run, script
from support.steps import link_library
from support.suites import in_full
from support.wheels import contents

pytestmark = pytest.mark.compiler

TESTED = "#if __has_include({0})\n#define VALUE 2\n#else\n#define VALUE 1\n#endif"


def value(project, source="op.c", env=None, **options):
    """Build a library whose one string is VALUE, and return that."""
    link_library(project.root, [source], options, env)
    return project.answer("linked.so")


def write_source(project, top, name="op.c"):
    text = '#define TEXT(x) #x\n#define SHOW(x) TEXT(x)\nconst char* kept = "answer=" SHOW(VALUE);'
    project.write(name, f"{top}\n{text}\n")


def replace_keeping_date(path, text):
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


@pytest.mark.parametrize(
    ("top", "added", "options"),
    [
        ("#include <n.h>", "first/n.h", {"include_dirs": ["first", "include"]}),
        ("#include <deep/n.h>", "first/deep/n.h", {"include_dirs": ["first", "include"]}),
        ('#include "n.h"', "n.h", {"include_dirs": ["include"]}),
        ('#include "other/outer.h"', "other/n.h", {"include_dirs": ["include"]}),
        ("#include <other/outer.h>", "other/n.h", {"env": {"CPATH": ".:include"}}),
        ('#define N "n.h"\n#include N', "n.h", {"include_dirs": ["include"]}),
        (
            "#include <n.h>",
            "a b/n.h",
            {"extra_compile_args": ["-isystem", "a b", "-isysteminclude"]},
        ),
        ('#include "n.h"', "first/n.h", {"extra_compile_args": ["-iquotefirst", "-Iinclude"]}),
        ("", "n.h", {"extra_compile_args": ["-Iinclude", "-include", "n.h"]}),
        ("#include <n.h>", "first/n.h", {"extra_compile_args": ["@folders.rsp"]}),
        ("#include <n.h>", "first/n.h", {"env": {"CPATH": "first:include"}}),
        ("#include <iso646.h>\n#include <n.h>", "include/iso646.h", {"include_dirs": ["include"]}),
        (TESTED.format('"new.h"'), "new.h", {}),
        (TESTED.format("<lib/new.h>"), "first/lib/new.h", {"include_dirs": ["first"]}),
        ('#define NEW "new.h"\n' + TESTED.format("NEW"), "new.h", {}),
    ],
)
def test_a_header_that_appears_and_disappears(project, top, added, options):
    for name in ("include/n.h", "include/deep/n.h"):
        project.write(name, "#ifndef VALUE\n#define VALUE 1\n#endif\n")
    project.write("other/outer.h", '#include "n.h"\n')
    project.write("folders.rsp", "-Ifirst -I include")
    write_source(project, top)
    assert value(project, **options) == 1
    header = project.write(added, "#define VALUE 2\n")
    assert value(project, **options) == 2
    header.unlink()
    assert value(project, **options) == 1


@pytest.mark.nvcc
def test_a_header_that_appears_under_nvcc(project):
    project.write("include/n.h", "#define VALUE 1\n")
    write_source(project, "#include <n.h>", "op.cu")
    options = {"include_dirs": ["a, b", "include"], "cuda_archs": ["8.0"]}
    assert value(project, "op.cu", {"CUDA_HOME": CUDA13}, **options) == 1
    project.write("a, b/n.h", "#define VALUE 2\n")
    assert value(project, "op.cu", {"CUDA_HOME": CUDA13}, **options) == 2


@pytest.mark.parametrize(
    ("edited", "text", "options"),
    [
        ("flags.rsp", "-DVALUE={}", {"extra_compile_args": ["@flags.rsp"]}),
        ("flags.rsp", "-DVALUE={}", {"env": {"CPPFLAGS": "@outer.rsp"}}),
        ("my.specs", "*cpp:\n+ -DVALUE={}\n", {"extra_compile_args": ["-specs=my.specs"]}),
        ("n.h", "#define VALUE {}", {"extra_compile_args": ["-include", "n.h"]}),
    ],
)
def test_a_file_replaced_with_the_same_date_and_size(project, edited, text, options):
    project.write("outer.rsp", "-O1 '@flags.rsp'")
    path = project.write(edited, text.format(1))
    write_source(project, "")
    assert value(project, **options) == 1
    replace_keeping_date(path, text.format(2))
    assert value(project, **options) == 2


def test_a_file_that_the_assembler_includes(project):
    project.write("op.c", 'asm(".incbin \\"table.bin\\"");')
    for number in (1, 2):
        project.write("table.bin", f"answer={number}\0")
        assert value(project) == number


def test_a_new_hard_link_or_an_unrelated_file_rebuilds_nothing(project):
    write_source(project, '#include "n.h"')
    header = project.write("include/n.h", "#define VALUE 1\n")
    assert link_library(project.root, ["op.c"], {"include_dirs": [".", "include"]})
    os.link(header, project.root / "another name")
    project.write("include/unrelated.h", "")
    assert not link_library(project.root, ["op.c"], {"include_dirs": [".", "include"]})


def test_a_file_that_the_compiler_writes_is_no_input(project):
    options = {"extra_compile_args": ["-Wa,-adhln=op.lst", "-fopt-info-vec=vec.txt"]}
    assert link_library(project.root, ["op.cc"], options)
    assert not link_library(project.root, ["op.cc"], options)


def make_archive(project, number, path="lib/libsome.a", thin=False):
    project.write("some.c", f'const char* Some(void) {{ return "answer={number}"; }}')
    run("gcc", "-fPIC", "-c", "some.c", cwd=project.root)
    (project.root / path).parent.mkdir(exist_ok=True)
    if not (thin and (project.root / path).exists()):  # a thin one only names its members
        run("ar", "rcT" if thin else "rc", path, "some.o", cwd=project.root)


@pytest.mark.parametrize("linker", ["bfd", "gold"])
@pytest.mark.parametrize(
    ("arguments", "thin"),
    [
        (["lib/libsome.a"], True),
        (["-Wl,-Llib,-lsome"], False),
        (["@link.rsp"], False),
        (["-Wl,@link.rsp"], True),
        (["-Llib", "-lscript"], False),
    ],
)
def test_a_rebuilt_archive(project, arguments, thin, linker):
    project.write("op.c", "const char* Some(void); const char* Use(void) { return Some(); }")
    project.write("link.rsp", "-Llib -lsome")
    project.write("lib/libscript.so", "INPUT(-lsome)")
    for number in (1, 2):
        make_archive(project, number, thin=thin)
        assert value(project, extra_link_args=[f"-fuse-ld={linker}", *arguments]) == number


@pytest.mark.parametrize("library", ["some", "script"])
def test_an_archive_that_appears_earlier_in_the_search_path(project, library):
    project.write("op.c", "const char* Some(void); const char* Use(void) { return Some(); }")
    project.write("lib/libscript.so", "INPUT(-lsome)")
    for number, folder in [(1, "lib"), (2, "first")]:
        make_archive(project, number, f"{folder}/libsome.a")
        assert value(project, extra_link_args=[f"-Wl,-Lfirst,-Llib,-l{library}"]) == number


def test_a_linker_without_dependency_files(project, tmp_path):
    refuse = (
        'case "$*" in *--dependency-file*) echo "unrecognized --dependency-file"; exit 1;; esac'
    )
    env = {"CXX": script(tmp_path / "cxx", f'{refuse}\nexec g++ "$@"')}
    project.write("op.c", "const char* Some(void); const char* Use(void) { return Some(); }")
    project.write("lib/libscript.so", "INPUT(-lsome)")
    for number in (1, 2):
        make_archive(project, number)
        assert value(project, env=env, extra_link_args=["-Wl,-Llib,-lscript"]) == number


PLACES = st.sampled_from(
    [f"{folder}/{name}" for folder in ("src", "first", "second") for name in ("a.h", "sub/b.h")]
    + ["src/more.c", "src/most.c"]
)
CHANGES = st.lists(
    st.tuples(st.sampled_from(["write", "keep date", "remove", "rename", "flags"]), PLACES, PLACES),
    min_size=4,
    max_size=8,
)
MAIN = """
#include "a.h"
#if __has_include(<sub/b.h>)
#include <sub/b.h>
#endif
int flag = FLAG;
"""


@pytest.mark.parametrize("examples", [3, in_full(30)])
def test_an_incremental_library_equals_a_forced_one(tmp_path_factory, examples):
    @settings(max_examples=examples)
    @given(CHANGES)
    def check(changes):
        compare_after_each(changes, Project(tmp_path_factory.mktemp("changes")))

    check()


def compare_after_each(changes, project):
    project.write("src/main.c", MAIN)
    project.write("last/a.h", "")
    project.write("flags.rsp", "-DFLAG=0")
    options = {"include_dirs": ["first", "second", "last"], "extra_compile_args": ["@flags.rsp"]}

    def build(**how):
        sources = sorted(f"src/{path.name}" for path in project.root.glob("src/*.c"))
        link_library(project.root, sources, options, **how)
        return (project.root / "linked.so").read_bytes()

    build()
    for number, (action, name, other) in enumerate(changes, 1):
        path, text = project.root / name, f"__attribute__((used)) static int v{number} = {number};"
        if action == "flags":
            replace_keeping_date(project.root / "flags.rsp", f"-DFLAG={number}")
        elif action == "write" or not path.exists():
            project.write(name, text)
        elif action == "keep date":
            replace_keeping_date(path, text)
        elif action == "remove":
            path.unlink()
        else:
            path.rename(project.write(other, path.read_text()))
        assert build() == build(force=True, folder="forced")


def test_a_renamed_extension_is_gone(project):
    def declare(name):
        project.setup(f"[TFExtension('demo.{name}', ['op.cc'])]", "packages=find_packages()")

    declare("_old")
    project.build()
    declare("_new")
    assert [name for name in contents(project.package()) if "_old" in name] == []
    project.build()
    assert list(project.root.rglob("*_old*")) == []
    assert (project.root / "demo/_new.so").exists()


def test_packages_that_are_not_this_scripts_are_kept(project):
    project.build()
    other = shutil.copytree(project.root / "demo", project.root / ".venv/other")
    project.write("setup_old.py", (project.root / "setup.py").read_text())
    project.setup("[TFExtension('demo._new', ['op.cc'])]")
    project.build()
    project.run_setup("build_ext", "--build-lib", ".")
    assert (other / "_ops.so").exists()
    assert (project.root / "demo/_ops.so").exists()


def test_a_build_in_place_does_not_enter_a_wheel_that_is_being_made(project, tmp_path):
    started, resume = tmp_path / "started", tmp_path / "resume"
    wait = f"touch {started}; until [ -e {resume} ]; do sleep 0.1; done"
    cc = script(tmp_path / "cc", f'case "$*" in *plain.c*) {wait};; esac\nexec gcc "$@"')
    project.write("op.cc", quick_op(value="VALUE"))
    project.write("plain.c", "int plain;")
    project.setup("[TFExtension('demo._ops', ['op.cc']), Extension('demo.plain', ['plain.c'])]")

    def start(*arguments, **env):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = [sys.executable, "setup.py", *arguments]
        return subprocess.Popen(command, cwd=project.root, env=environment(env), **output)

    wheel = start("bdist_wheel", CC=cc, CXXFLAGS="-DVALUE=1")
    while not started.exists():
        assert wheel.poll() is None, wheel.stdout.read()
        time.sleep(0.05)
    in_place = start("build_ext", "--inplace", CXXFLAGS="-DVALUE=2")
    waited = any("waiting for another build" in line for line in in_place.stdout)
    resume.touch()
    for build in (wheel, in_place):
        log = build.communicate()[0]
        assert build.returncode == 0, log
    assert waited
    assert b"answer=1\0" in contents(*project.root.glob("dist/*"))["demo/_ops.so"]
    assert project.answer() == 2
