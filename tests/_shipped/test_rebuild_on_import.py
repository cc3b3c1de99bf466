"""Importing a build in place after something has changed."""

import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.projects import Project, quick_op
from support.shell import run, script
from support.venvs import Venv, python_with
from support.wheels import contents

pytestmark = pytest.mark.compiler

# The first call of any op logs that there is no GPU.
IMPORT = (
    "from demo import _ops; import os; os.dup2(os.open(os.devnull, os.O_WRONLY), 2); "
    "print('answer', int(_ops.answer()))"
)
TABLE = 'name = "demo._ops"\nsources = ["csrc/**/*.cc"]\ninclude-dirs = ["first", "second"]\n'
VALUE = "#ifndef VALUE\n#include <value.h>\n#endif"


def setting(name, value):
    """Return code that sets a variable, which keeps the test in a fork."""
    return f"import os; os.environ[{name!r}] = {str(value)!r}\n"


def rebuilt(change, value):
    return f"tf-build-ext: rebuilding demo._ops, because {change}\nanswer {value}\n"


@pytest.fixture
def built(project):
    project.write("csrc/op.cc", quick_op(value="VALUE", before=VALUE))
    project.write("second/value.h", "#define VALUE 1\n")
    project.table(TABLE).build()
    return project


def test_each_kind_of_change_rebuilds_and_says_so_in_one_line(built):
    header = built.root / "second/value.h"
    before = header.stat()
    header.write_text("#define VALUE 2\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert built.python(IMPORT) == rebuilt("second/value.h has changed", 2)
    built.write("first/value.h", "#define VALUE 3\n")
    assert built.python(IMPORT) == rebuilt("first/value.h is new", 3)
    added = built.write("csrc/more/other.cc", quick_op("Other"))
    assert built.python(f"{IMPORT}; _ops.other()") == rebuilt("csrc/more/other.cc is new", 3)
    added.unlink()
    assert built.python(IMPORT) == rebuilt("csrc/more/other.cc is gone", 3)
    flags = setting("CXXFLAGS", "-DVALUE=4")
    assert built.python(flags + IMPORT) == rebuilt("CXXFLAGS has changed", 4)
    assert built.python(IMPORT) == rebuilt("CXXFLAGS has changed", 3)
    built.table(TABLE + 'define-macros = ["VALUE=5"]')
    assert built.python(IMPORT) == rebuilt("pyproject.toml has changed", 5)


def test_with_nothing_changed_it_starts_no_process_even_in_a_copy(built, tmp_path):
    copy = Project(shutil.copytree(built.root, tmp_path / "copy", copy_function=shutil.copy))
    watch = "import sys; sys.addaudithook(lambda name, _: 'Popen' in name and print(name))\n"
    assert built.python(watch + IMPORT) == copy.python(watch + IMPORT) == "answer 1\n"
    copy.write("second/value.h", "#define VALUE 2\n")
    assert copy.python(IMPORT).endswith("answer 2\n")
    assert built.python(watch + IMPORT) == "answer 1\n"


def test_a_compile_error_fails_each_import_until_it_is_corrected(built):
    built.write("second/value.h", "#define VALUE typo\n")
    for _ in range(2):
        output = built.python(IMPORT, fails=True)
        assert re.search(
            r"ImportError: demo._ops could not be rebuilt:.*value.h:1:.*typo", output, re.DOTALL
        )
    built.write("second/value.h", "#define VALUE 2\n")
    assert built.python(IMPORT).endswith("answer 2\n")


def test_processes_that_start_together_build_once(built):
    built.write("second/value.h", "#define VALUE 2\n")
    with ThreadPoolExecutor(4) as pool:
        outputs = sorted(pool.map(built.python, [IMPORT] * 4))
    assert outputs == [*["answer 2\n"] * 3, rebuilt("second/value.h has changed", 2)]


def test_a_file_that_is_saved_during_the_rebuild_is_built_too(built, tmp_path):
    header = built.write("second/value.h", "#define VALUE 2\n")
    save = f"grep -q 3 {header} || echo '#define VALUE 3' > {header}"
    launcher = script(tmp_path / "launch", f'"$@" && ({save})')
    assert built.python(setting("TF_BUILD_EXT_LAUNCHER", launcher) + IMPORT).endswith("answer 3\n")


def test_a_rebuild_repeats_the_script_the_options_and_the_variables(project):
    project.write("op.cc", quick_op(value="A + B + C"))
    project.write("options.py", "C = 100")
    project.setup(
        "[TFExtension('demo._ops', ['op.cc'], define_macros=[('C', C)])]",
        before="open('version.py', 'w').close(); import version; from options import C",
    )
    (project.root / "setup.py").rename(project.root / "setup_ops.py")
    command = ("setup_ops.py", "build_ext", "--inplace", "-DA")
    run(sys.executable, *command, cwd=project.root, env={"CXXFLAGS": "-DB=10"})
    assert project.python(IMPORT) == "answer 111\n"
    for value in (2000, 30000):
        project.write("options.py", f"C = {value}")
        assert project.python(IMPORT) == rebuilt("options.py has changed", value + 11)


def test_when_it_is_off_the_warning_has_a_command_that_works(built):
    built.build("-g", env={"CXXFLAGS": "-DTWO=2 -DUNUSED"})
    built.write("second/value.h", "#define VALUE TWO\n")
    output = built.python(setting("TF_BUILD_EXT_REBUILD", 0) + IMPORT)
    assert "demo._ops is stale, because second/value.h has changed" in output
    assert output.endswith("answer 1\n")
    run("sh", "-c", re.search(r"To rebuild it:\n(.*)", output)[1])
    assert built.python(IMPORT) == "answer 2\n"
    assert b".debug_info" in (built.root / "demo/_ops.so").read_bytes()

    built.write("second/value.h", "#define VALUE 2\n")
    built.table(TABLE, settings="rebuild = false").build()
    built.write("second/value.h", "#define VALUE 3\n")
    assert "is turned off" in built.python(IMPORT)
    assert built.python(setting("TF_BUILD_EXT_REBUILD", 1) + IMPORT).endswith("answer 3\n")


def test_a_second_import_of_other_code_says_to_restart(built):
    built.python("""
        import importlib, pathlib, subprocess, sys, pytest
        from demo import _ops
        assert importlib.reload(_ops).answer() == 1
        pathlib.Path("second/value.h").write_text("#define VALUE 2")
        with pytest.raises(ImportError, match="value.h has changed.*restart Python"):
            importlib.reload(_ops)
        subprocess.run([sys.executable, "-m", "tf_build_ext", "build"], check=True)
        del sys.modules["demo._ops"]
        with pytest.raises(ImportError, match="has been rebuilt.*restart Python"):
            importlib.import_module("demo._ops")
    """)


def test_a_source_that_is_added_during_the_rebuild_is_built_too(built, tmp_path):
    other, added = built.write("other.txt", quick_op("Other")), built.root / "csrc/new/b.cc"
    launcher = script(tmp_path / "launch", f'mkdir -p {added.parent}; cp -n {other} {added}; "$@"')
    built.write("second/value.h", "#define VALUE 2\n")
    output = built.python(setting("TF_BUILD_EXT_LAUNCHER", launcher) + IMPORT + "; _ops.other()")
    assert output.endswith(rebuilt("csrc/new/b.cc is new", 2))


def test_a_copy_follows_the_absolute_paths_of_its_own_setup_py(tmp_path):
    project = Project.new(tmp_path / "first/project")
    project.write("op.cc", quick_op(value="VALUE", before=VALUE))
    project.write("../common/value.h", "#define VALUE 1\n")
    common = "Path(__file__).resolve().parent.parent / 'common'"
    extension = f"TFExtension('demo._ops', ['op.cc'], include_dirs=[{common}])"
    project.setup(f"[{extension}]", before="from pathlib import Path")
    project.build()
    copy = Project(shutil.copytree(tmp_path / "first", tmp_path / "second") / "project")
    header = copy.write("../common/value.h", "#define VALUE 2\n")
    assert copy.python(IMPORT) == rebuilt(f"its project was built in {project.root}", 2)
    assert project.python(IMPORT) == "answer 1\n"
    header.unlink()
    assert "could not be rebuilt" in copy.python(IMPORT, fails=True)


READING_SETUP = """
    import os, pathlib, sys
    sys.path.insert(0, "..")
    from shared import D
    A = pathlib.Path("settings", "a" + ".txt").read_text()
    B = os.environ.get("WITH_B", "0")
    os.environ.get("TOKEN"), os.environ["PATH"]
    macros = [("VALUE", int(A) + int(B) + D)]
    sources = ["op.cc", *pathlib.Path("more").rglob("*.cc")]
"""


def test_what_setup_py_reads_is_watched(project):
    project.write("op.cc", quick_op(value="VALUE"))
    project.write("settings/a.txt", "1")
    shared = project.write("../shared.py", "D = 0").resolve()
    project.setup("[TFExtension('demo._ops', sources, define_macros=macros)]", before=READING_SETUP)
    project.build(env={"WITH_B": 10, "TOKEN": "a long secret"})
    assert "secret" not in (project.root / "demo/_ops/inputs.json").read_text()
    assert project.python(setting("PATH", "/elsewhere") + IMPORT) == "answer 11\n"
    project.write("settings/a.txt", "2")
    assert "a value for TOKEN, which has to be set again" in project.python(IMPORT, fails=True)
    code = setting("TOKEN", "a long secret") + IMPORT
    assert project.python(code) == rebuilt("settings/a.txt has changed", 12)
    project.write("more/deep/other.cc", quick_op("Other"))
    assert project.python(f"{code}; _ops.other()") == rebuilt("more/deep/other.cc is new", 12)
    shared.write_text("D = 1000")
    assert re.fullmatch(rebuilt(".*shared.py has changed", 1012), project.python(code))
    assert project.python(setting("WITH_B", 20) + code) == rebuilt("WITH_B has changed", 1022)


@pytest.mark.pip
@pytest.mark.suite(name="installers")
def test_without_the_plugin_the_error_has_a_command_that_works(built, tmp_path, wheelhouse):
    venv = Venv(tmp_path / "venv")
    venv.install(wheelhouse, "-e", built.root)
    built.write("second/value.h", "#define VALUE 2\n")
    output = venv.run(IMPORT, fails=True)
    assert "if tf-build-ext were installed in this environment" in output
    offline = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": wheelhouse}
    run("sh", "-c", re.search(r"To rebuild it:\n(.*)", output)[1], env=offline)
    assert venv.run(IMPORT) == "answer 2\n"


@pytest.mark.suite(name="matrix")
def test_another_tensorflow(built):
    built.build("--python", python_with("2.21"))
    assert re.fullmatch(rebuilt(r"TensorFlow is now 2\.22\.\d+", 1), built.python(IMPORT))


def test_a_wheel_has_none_of_it(built):
    files = contents(built.package())
    assert [name for name in files if re.search("rebuild|changes|inputs|state", name)] == []
    assert b"rebuild" not in files["demo/_ops/__init__.py"]


def test_an_optional_extension_that_fails_and_one_that_is_renamed(built):
    built.table(TABLE + "optional = true").build()
    built.write("second/value.h", "#define VALUE typo\n")
    assert "typo" in built.python(IMPORT, fails=True)
    built.write("second/value.h", "#define VALUE 2\n")
    built.table(TABLE.replace("_ops", "_renamed"))
    assert "no longer declares an extension of that name" in built.python(IMPORT, fails=True)
