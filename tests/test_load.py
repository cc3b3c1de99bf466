"""load and load_inline."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.projects import Project, compiled, quick_op
from support.shell import run
from support.suites import in_full
from tf_build_ext import BuildError, load, load_inline

pytestmark = pytest.mark.compiler


def test_processes_that_start_together_compile_once_and_a_later_one_not_at_all(project, tmp_path):
    call = "import tf_build_ext; print(int(tf_build_ext.load('ops', ['{}']).answer()))"
    code = call.format(project.root / "op.cc")
    with ThreadPoolExecutor(8) as pool:
        logs = list(pool.map(Project(tmp_path).python, [code] * 8))
    assert all(log.endswith("42\n") for log in logs), logs
    assert len(compiled("".join(logs))) == 1
    later = run(sys.executable, "-c", call.format("op.cc"), cwd=project.root)
    assert later.endswith("42\n")
    assert "compiling" not in later
    assert not (project.root / "build").exists()


def test_a_notebooks_session(project):
    project.write("value.h", "#define VALUE 5\n")
    first = quick_op(value="VALUE + MORE", before='#include "value.h"')
    output = project.python(f"""
        from tf_build_ext import BuildError, load_inline

        options = dict(include_dirs=["."], define_macros=[("MORE", 1)])
        module = load_inline("cell", {first!r}, **options)
        assert module.answer() == 6
        assert load_inline("cell", {first!r}, **options) is module
        for source in ("int broken = ;", {quick_op(value=7)!r}):
            try:
                load_inline("cell", source)
            except BuildError as error:
                print("refused:", error)
        assert module.answer() == 6

        renamed = {quick_op("Renamed", "Eight()", "int Eight();")!r}
        kernel = "__global__ void Kernel() {{}}\\nint Eight() {{ return 8; }}"
        assert load_inline("cell", renamed, kernel, cuda_archs=["8.0"]).renamed() == 8
    """)
    assert "refused: compiling " in output
    assert "refused: cell registers the op Answer, which cell (" in output
    assert "restart Python" in output


@pytest.mark.parametrize("rebuilt", [in_full("help"), "deep", in_full("preloaded")])
def test_a_linked_library_that_was_rebuilt_needs_a_restart(project, rebuilt):
    project.write("help.c", "int Deep(void); int Help(void) { return VALUE + Deep(); }")
    project.write("deep/deep.c", "int Deep(void) { return VALUE; }")
    link = "gcc -shared -fPIC -DVALUE=$0 "
    commands = {
        "deep": link + "deep/deep.c -o deep/libdeep.so",
        "help": link + "help.c -o libhelp.so -Ldeep -ldeep -Wl,-rpath,$PWD/deep",
    }
    run("sh", "-c", " && ".join(commands.values()), 1, cwd=project.root)
    source = quick_op(value="Help()", before='extern "C" int Help();')
    load = f"""
        import ctypes, os, subprocess, pytest
        from tf_build_ext import BuildError, load_inline

        def answer():
            folders = dict(library_dirs=["."], runtime_library_dirs=[os.getcwd()])
            return load_inline("cell", {source!r}, libraries=["help"], **folders).answer()
    """
    project.python(f"""{load}
        if {rebuilt == "preloaded"}:
            ctypes.CDLL(os.path.abspath("libhelp.so"))
        else:
            assert answer() == 2
            subprocess.run(["sh", "-c", {commands["help"]!r}, "1"], check=True)
            assert answer() == 2
        subprocess.run(["sh", "-c", {commands.get(rebuilt, commands["help"])!r}, "5"], check=True)
        with pytest.raises(BuildError, match="(?s)another build of lib.*restart Python"):
            answer()
    """)
    project.python(f"{load}\n        assert answer() == 6")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: load("ops", ["absent.cc"]), "absent.cc does not exist"),
        (lambda: load("ops", "op.cc"), "must be a list"),
        (lambda: load("my ops", ["op.cc"]), "cannot be the name"),
        (lambda: load_inline("ops", ["text"]), "a source is not a string"),
        (lambda: load_inline("ops", "", cuda_library=[]), "Did you mean 'cuda_libraries'"),
        (lambda: load_inline("ops", "", optional=True), "Catch BuildError"),
    ],
)
def test_mistakes(call, words):
    with pytest.raises(BuildError, match=words):
        call()
