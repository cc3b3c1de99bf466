"""tf-build-ext new, compile_commands.json and the stub."""

import ast
import json
import re
import sys

import pytest

from support.binaries import CUDA13
from support.projects import Project, compiler_warnings
from support.shell import cli, run
from support.venvs import Venv

pytestmark = pytest.mark.compiler

ONE_GPU = {"CUDA_HOME": CUDA13, "TF_CUDA_COMPUTE_CAPABILITIES": "8.0"}
DOC = 'Say """ and \'\'\' and \\N or \\x, é. End with "'
DOCUMENTED = r"""
#include "tensorflow/core/framework/op.h"
REGISTER_OP("Blend2D")
    .Input("images: N * float")
    .Output("blend: float")
    .Attr("N: int")
    .Attr("weight: float")
    .Attr("sizes: list(int) = [1, 2]")
    .Attr("mode: string = 'a\"\"\"b'")
    .Doc(R"doc(
DOC

Further text.

images: What to "blend".
)doc");
""".replace("DOC", DOC)


def wheel_platforms(project, system):
    """Return the platform of each wheel that cibuildwheel would build for x86-64."""
    command = (sys.executable, "-m", "cibuildwheel", "--print-build-identifiers")
    arch = "AMD64" if system == "windows" else "x86_64"
    listed = run(*command, f"--platform={system}", f"--archs={arch}", cwd=project.root)
    return [identifier.partition("-")[2] for identifier in listed.split()]


@pytest.mark.nvcc
@pytest.mark.pip
@pytest.mark.suite(name="installers")
def test_a_new_users_first_project(tmp_path, wheelhouse, checkout):
    venv = Venv(tmp_path / "venv")
    venv.uv_install(f"tf-build-ext @ git+{checkout.as_uri()}", "pytest")
    output = run(venv.prefix / "bin/tf-build-ext", "new", "my-op", "--cuda", cwd=tmp_path)
    assert " -m pip install -e .\n" in output
    project = Project(tmp_path / "my-op")

    log = venv.install(wheelhouse, "-e", ".", cwd=project.root, env=ONE_GPU)
    assert "loads, with Swish (CPU, GPU), SwishGrad (CPU, GPU)" in log
    assert compiler_warnings(log) == []
    assert "2 passed" in run(venv.prefix / "bin/pytest", cwd=project.root)
    run("git", "init", cwd=project.root)
    assert len(run("git", "status", "--short", "-uall", cwd=project.root).splitlines()) == 7

    # pip has deleted the environment from which the plugin ran.
    for entry in json.loads((project.root / "compile_commands.json").read_text()):
        run(*entry["arguments"], "-fsyntax-only", cwd=entry["directory"])

    source = project.root / "csrc/swish.cc"
    source.write_text(source.read_text().replace("y[i] = x[i]", "y[i] = 3 + x[i]"))
    assert "csrc/swish.cc has changed" in venv.run("import my_op; assert my_op.swish(0.0) == 3")
    assert project.library("my_op/_ops")["cuda"]["architectures"] == ["sm_80"]
    assert wheel_platforms(project, "linux") == ["manylinux_x86_64"] * 5
    assert wheel_platforms(project, "windows") == ["win_amd64"] * 5


@pytest.mark.parametrize(
    ("options", "ops", "tests"),
    [
        pytest.param([], "Swish (CPU), SwishGrad (CPU)", 2, id="portable"),
        # A classic source is slow to compile, and this has all the lines of the one without CUDA.
        pytest.param(
            ["--classic", "--cuda"], "AddOne (CPU, GPU)", 1, id="classic", marks=pytest.mark.nvcc
        ),
    ],
)
def test_a_template_builds_and_passes_its_tests(tmp_path, options, ops, tests):
    cli("new", "my-op", *options, cwd=tmp_path)
    project = Project(tmp_path / "my-op")
    log = project.build(env=ONE_GPU)
    assert f"loads, with {ops}\n" in log
    assert compiler_warnings(log) == []
    assert f"{tests} passed" in project.python("import pytest; assert pytest.main(['-q']) == 0")


def test_the_classic_template_has_no_windows_wheels(tmp_path):
    cli("new", "my-op", "--classic", cwd=tmp_path)
    project = Project(tmp_path / "my-op")
    assert [path.name for path in project.root.glob("csrc/*")] == ["add_one.cc"]
    assert wheel_platforms(project, "windows") == []


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("3d", "cannot be a project's name"),
        ("json", "is taken"),
        ("project", "exists already"),
        ("project/typed", "py.typed exists already"),
        ("project/linked", "README.md exists already"),
    ],
)
def test_new_refuses(project, name, words):
    project.write("typed/typed/py.typed", "partial\n")
    (project.root / "linked").mkdir()
    (project.root / "linked/README.md").symlink_to("absent")
    before = sorted(project.root.parent.rglob("*"))
    assert words in cli("new", name, cwd=project.root.parent, fails=True)
    assert sorted(project.root.parent.rglob("*")) == before


@pytest.mark.nvcc
def test_compile_commands_hold_each_host_source(project):
    project.write("more.c", "int class = MORE;\n")
    project.write("plain.c", "#include <Python.h>\nint plain = PLAIN;\n")
    project.write("kernel.cu", "")
    project.setup("""[
        TFExtension('demo._ops', ['op.cc', 'more.c', 'kernel.cu'], cuda_archs=['8.0'],
                    define_macros=[('MORE', 1)]),
        Extension('demo.plain', ['plain.c'], define_macros=[('PLAIN', '1')])]""")
    project.build()
    entries = json.loads((project.root / "compile_commands.json").read_text())
    assert [entry["file"] for entry in entries] == ["op.cc", "more.c", "plain.c"]
    for entry in entries:
        run(*entry["arguments"], "-fsyntax-only", cwd=entry["directory"])

    added = {"directory": str(project.root), "file": "kernel.cu", "command": "clang++ kernel.cu"}
    mine = project.write("compile_commands.json", json.dumps([entries[0], added]))
    project.build()
    assert json.loads(mine.read_text()) == [added, *entries]

    mine.write_text("[]")
    project.build()
    assert mine.read_text() == "[]"


def test_the_stub_has_signatures_and_keeps_doc_text(project):
    project.write("blend.cc", DOCUMENTED)
    project.declare(["op.cc", "blend.cc"], extra_compile_args=["-O0"])
    project.build()
    tree = ast.parse((project.root / "demo/_ops/__init__.pyi").read_bytes())
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    expected = f'{DOC}\n\nFurther text.\n\nArgs:\n  images: What to "blend".'
    assert ast.get_docstring(functions["blend2d"]) == expected
    parameters = {
        name: [a.arg for a in (*f.args.args, *f.args.kwonlyargs)] for name, f in functions.items()
    }
    project.python(f"""
        import inspect
        from demo import _ops
        assert sorted(dir(_ops)) == {sorted([*functions, "library_path"])}
        assert list(inspect.signature(_ops.blend2d).parameters) == {parameters["blend2d"]}
    """)

    project.write(
        "use.py",
        "from demo import _ops\n"
        "_ops.blend2d([1.0], weight=0.5, sizes=[3], mode='c')\n"
        "_ops.blend2d([1.0], weight=0.5, size=[3])\n"
        "_ops.Blend2D(images=[1.0], weight='half')\n",
    )
    check = ("-m", "mypy", "--strict", "--no-site-packages", "use.py")
    errors = re.findall(
        r"(\S+): error: .*\[(.*)\]", run(sys.executable, *check, cwd=project.root, fails=True)
    )
    assert errors == [("use.py:3", "call-arg"), ("use.py:4", "arg-type")]
