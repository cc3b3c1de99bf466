"""Precompiled headers, with real g++ and a small library in TensorFlow's place.

tests/slow/test_tools.py precompiles the real headers.
"""

import os
import re
import shutil

import pytest

from support.projects import Project, compiled, final_error, quick_op
from support.shell import cli, script, wait_for_precompilers

pytestmark = pytest.mark.compiler

LIBRARY = """\
#ifndef TINY_H
#define TINY_H
#include <tiny_config.h>
#ifndef WIDTH
#define WIDTH 1
#endif
constexpr int kWidth = WIDTH * SCALE;
#endif
"""
TINY = '#include "tensorflow/core/tiny.h"\n'
MAKING = "precompiling headers for later compiles"
AFTERWARDS = "precompiling headers in the background"


class Editor(Project):
    def configure(self, library, **options):
        self.env = {"TF_BUILD_EXT_CACHE_DIR": library.parent / "cache", "TF_BUILD_EXT_VERBOSE": 1}
        # With more jobs, a compile would not wait for a header that is being made.
        self.env |= {"MAX_JOBS": 1, "TF_BUILD_EXT_PRECOMPILE": 1}
        self.declare(extra_compile_args=[f"-isystem{library}"], **options)
        self.patched("import tf_build_ext._build.precompiled as p; p.MIN_ROUNDS = 1")
        return self

    def edit(self, top, value="kWidth", **options):
        """Return the log of a build of an op with these first lines."""
        shown = f"char shown[] = {{'=', '=', '0' + {value}, 'x', 'y'}};"
        self.write("op.cc", f"{top}int code;\n{quick_op(value=0)}\n{shown}")
        return self.build(env=self.env, **options)

    def value(self):
        return int(re.search(rb"==(\d)xy", (self.root / "demo/_ops.so").read_bytes())[1])


@pytest.fixture
def library(tmp_path, new_cache):
    new_cache(tmp_path / "cache")
    files = Project(tmp_path / "library")
    files.write("tensorflow/core/tiny.h", LIBRARY)
    files.write("tensorflow/core/other.h", "#pragma once\nconstexpr int kOther = 5;\n")
    files.write("tiny_config.h", "#define SCALE 1\n")
    return files.root


@pytest.fixture
def editor(tmp_path, library):
    return Editor.new(tmp_path / "project").configure(library)


def used(log):
    return "prelude.h -include" in log


def test_it_is_made_after_a_build_in_place_and_shared(editor, library, tmp_path):
    editor.declare(extra_compile_args=[f"-isystem{library}"])
    editor.write("op.cc", TINY + quick_op())
    editor.package(env=editor.env)
    assert "precompiling" not in editor.log
    log = editor.edit(TINY, "typo", fails=True)
    assert (MAKING in log, AFTERWARDS in log) == (False, True)
    wait_for_precompilers(tmp_path / "cache")
    log = editor.edit(TINY)
    assert ("precompiling" in log, used(log)) == (False, True)
    assert "[1/" not in editor.build(env=editor.env)

    other = Editor.new(tmp_path / "other").configure(library, include_dirs=["headers"])
    other.write("headers/mine.h", f"#pragma once\n{TINY}")
    log = other.edit('#include "mine.h"\n')
    assert (MAKING in log, used(log), other.value()) == (False, True, 1)

    assert re.search(r"precompiled headers \(1\)", cli("cache", env=editor.env))
    assert re.search(r" 0\.0 MB  in all", cli("cache", "clear", env=editor.env))


def test_the_op_header_is_precompiled_and_changes_no_byte(editor, tmp_path):
    project = Project.new(tmp_path / "other")
    source = '#include <tf_build_ext/op.h>\nTFOP(Op).Output("y: float[]");\n'
    source += "TFOP_KERNEL(Op, [](tfop::Cpu&, tfop::Out<float> y) { y[0] = 1.5f; });\n"
    libraries = set()
    for is_edit in (False, True):
        project.write("op.cc", source + "\n" * is_edit)
        assert used(project.build(env=editor.env)) == is_edit
        libraries.add((project.root / "demo/_ops.so").read_bytes())
        wait_for_precompilers(tmp_path / "cache")
    assert len(libraries) == 1


def test_no_build_waits_for_a_header_that_is_made_beside_it(editor, tmp_path):
    stall = f'case "$*" in *c++-header*) until [ -e {tmp_path}/go ]; do sleep 0.1; done; esac'
    editor.env |= {"MAX_JOBS": 2, "CXX": script(tmp_path / "c++", f'{stall}; exec g++ "$@"')}
    assert "typo" in final_error(editor.edit(TINY, "typo", fails=True, fresh=True))
    assert not used(editor.edit(TINY, fresh=True))
    (tmp_path / "go").touch()
    wait_for_precompilers(tmp_path / "cache")
    assert used(editor.edit(f"// 2\n{TINY}"))


def test_a_variable_turns_it_off(editor):
    editor.env["TF_BUILD_EXT_PRECOMPILE"] = 0
    log = editor.edit(TINY)
    assert (MAKING in log, used(log)) == (False, False)


def test_macros_before_the_includes_count_and_later_ones_do_not(editor):
    for top, value in [
        (TINY, 1),
        (f"#define WIDTH 2\n{TINY}", 2),
        (f"{TINY}#undef WIDTH\n#define WIDTH 3\n", 1),
    ]:
        assert used(editor.edit(top))
        assert editor.value() == value


def test_a_missing_include_still_fails(editor):
    assert used(editor.edit(f'{TINY}#include "tensorflow/core/other.h"\n', "kOther"))
    assert "kOther" in final_error(editor.edit(TINY, "kOther", fails=True))


def test_a_condition_on_a_macro_that_the_library_defines(editor):
    top = f"#ifdef SCALE\n#define EARLY 1\n#else\n#endif\n{TINY}"
    log = editor.edit(f"{top}int more;\n#ifndef EARLY\n#define EARLY 2\n#endif\n", "EARLY")
    assert (MAKING in log, used(log), editor.value()) == (True, False, 2)


def test_a_macro_that_the_library_redefines(editor):
    log = editor.edit(f"#define SCALE 7\n{TINY}", "SCALE")
    assert (used(log), editor.value()) == (False, 1)


def test_a_header_that_warns_is_tried_once(editor):
    editor.env["CXXFLAGS"] = "-Wstrict-prototypes"
    assert [MAKING in editor.edit(f"// {n}\n{TINY}") for n in range(2)] == [True, False]


def test_the_build_that_makes_it_and_its_removal_leave_nothing_to_do(editor, tmp_path):
    assert MAKING in editor.edit(f"{TINY}void PCH() {{ int unused; }} // precompiled header\n")
    assert len(list(tmp_path.glob("cache/headers/*/*.gch"))) == 1
    shutil.rmtree(tmp_path / "cache/headers")
    assert "[1/" not in editor.build(env=editor.env)


def test_a_header_of_the_projects_that_hides_the_librarys(editor, library):
    editor.configure(library, include_dirs=["headers"]).write("headers/unrelated.h", "")
    assert used(editor.edit(TINY))
    editor.write("headers/tiny_config.h", "#define SCALE 2\n")
    assert used(editor.edit(f"// 2\n{TINY}"))
    assert editor.value() == 2
    editor.write("headers/tiny_config.h", "#define SCALE 3\n")
    assert used(editor.build(env=editor.env))
    assert editor.value() == 3


def test_a_changed_or_damaged_header_is_made_again(editor, library, tmp_path):
    editor.edit(TINY)
    (library / "tiny_config.h").write_text("#define SCALE 4\n")
    assert MAKING in editor.build(env=editor.env)
    assert editor.value() == 4

    (header,) = tmp_path.glob("cache/headers/*/*.gch")
    before = header.stat()
    header.write_bytes(header.read_bytes().replace(b"kWidth", b"kWidtx"))
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert MAKING in editor.edit(f"// damaged\n{TINY}")
    assert editor.value() == 4


def test_a_launcher_gets_each_compile_whole(editor, tmp_path):
    launcher = script(tmp_path / "launch", f'echo "$@" >> {tmp_path}/launched; exec "$@"')
    editor.env["TF_BUILD_EXT_LAUNCHER"] = launcher
    assert not used(editor.edit(TINY))
    (line,) = (tmp_path / "launched").read_text().splitlines()
    assert " -c op.cc " in line
    assert compiled(editor.build(env=editor.env | {"TF_BUILD_EXT_LAUNCHER": "env"})) == []
    assert "names absent, which was not" in editor.failure(env={"TF_BUILD_EXT_LAUNCHER": "absent"})


@pytest.mark.parametrize(("name", "kept"), [("plain", True), ("a $b", False)])
def test_a_launcher_gets_no_temporary_folder_of_the_build(editor, tmp_path, name, kept):
    (tmp_path / name).mkdir()
    launcher = script(tmp_path / "launch", f'printf %s "$TMPDIR" > {tmp_path}/seen; exec "$@"')
    editor.env |= {"TF_BUILD_EXT_LAUNCHER": launcher, "TMPDIR": tmp_path / name}
    editor.edit(TINY)
    assert (tmp_path / "seen").read_text() == (str(tmp_path / name) if kept else "")
