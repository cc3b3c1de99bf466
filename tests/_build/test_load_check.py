"""A build that succeeds imports, from any folder and in any process."""

import os
import re
import shutil
import sys

import pytest

from support.projects import Project, quick_op
from support.shell import cli, run
from support.wheels import unpack

pytestmark = pytest.mark.compiler

USES_HELPER = quick_op(value="helper()", before='extern "C" int helper();')
# What the code that protoc generates does when it is loaded: it adds a file to protobuf's pool.
PROTO = """
namespace google::protobuf { struct DescriptorPool {
  static void InternalAddGeneratedFile(const void*, int);
}; }
using google::protobuf::DescriptorPool;
static int added = (DescriptorPool::InternalAddGeneratedFile("\\n\\7n.proto", 9), 0);
"""


def definition(name, *parts):
    """Return the source that registers an op with these ("Input", "x: float") and the like."""
    calls = "".join(f'TF_OpDefinitionBuilderAdd{kind}(op, "{spec}");' for kind, spec in parts)
    return f"""
        #include "tensorflow/c/ops.h"
        static int registered{name} = [] {{
          auto* op = TF_NewOpDefinitionBuilder("{name}");
          {calls}
          TF_RegisterOpDefinition(op, TF_NewStatus());
          return 0;
        }}();
    """


def shared_library(project, path, text="int helper(void) { return 7; }", *flags):
    source = project.write(f"{path}.c", text)
    run("gcc", "-shared", "-fPIC", source, "-o", path, *flags, cwd=project.root)


def test_siblings_that_cannot_share_a_process(project):
    for number in (1, 2):
        project.write(f"op{number}.cc", quick_op(f"Op{number}", before=PROTO))
    project.setup("[TFExtension(f'demo._ops{n}', [f'op{n}.cc']) for n in (1, 2)]")
    message = project.failure()
    assert "demo._ops2 was built, but cannot be imported after demo._ops1" in message
    assert "the code that protoc generated for n.proto" in message
    assert not list(project.root.glob("demo/*.so"))


def test_a_dependency_that_only_the_build_would_find(project, tmp_path):
    project.write("op.cc", USES_HELPER)
    shared_library(project, "libs/libdep.so")
    linked = {"libraries": ["dep"], "library_dirs": ["libs"]}

    project.declare(extra_objects=["libs/libdep.so"])
    assert "libs/libdep.so has no soname" in project.failure()
    project.declare(**linked)
    assert "libdep.so is not found at run time" in project.failure(env={"LD_LIBRARY_PATH": "libs"})
    log = project.build(env={"LD_LIBRARY_PATH": project.root / "libs"})
    assert "finds libdep.so through LD_LIBRARY_PATH" in log
    temporary = shutil.copytree(project.root / "libs", tmp_path / "pip-build-env-abc/lib")
    project.declare(**linked, runtime_library_dirs=[str(temporary)])
    assert "which the installer deletes after the build" in project.failure()

    project.declare(**linked, runtime_library_dirs=["libs"])
    (suggested,) = re.findall(r'as in "(.*?)"', project.failure())
    project.declare(**linked, runtime_library_dirs=[suggested])
    project.build()
    code = "from demo import _ops; assert _ops.answer() == 7"
    Project(tmp_path).python(code, site_dir=project.root)


def test_a_run_path_does_not_serve_a_dependency_of_a_dependency(project):
    shared_library(project, "demo/libinner.so", "int inner(void) { return 7; }")
    outer = "int inner(void); int helper(void) { return inner(); }"
    shared_library(project, "demo/libdep.so", outer, "-Ldemo", "-linner")
    project.write("op.cc", USES_HELPER)
    project.declare(libraries=["dep"], library_dirs=["demo"], runtime_library_dirs=["$ORIGIN"])
    assert "libinner.so is not found at run time" in project.failure()
    shared_library(project, "demo/libdep.so", outer, "-Ldemo", "-linner", "-Wl,-rpath,$ORIGIN")
    project.build()
    (project.root / "demo/libinner.so").unlink()
    assert "libinner.so is not found at run time" in project.failure()


def test_a_dependency_in_a_siblings_package_or_in_another_wheel(project, tmp_path):
    project.write("op.cc", USES_HELPER)
    project.write("second.cc", quick_op("Second"))
    shared_library(project, "demo/sub/libdep.so")
    temporary = shutil.copytree(project.root / "demo/sub", tmp_path / "pip-build-env-abc/arrow")
    for run_paths in (["$ORIGIN/sub"], ["$ORIGIN/../arrow", str(temporary)]):
        linked = f"libraries=['dep'], library_dirs=['demo/sub'], runtime_library_dirs={run_paths}"
        second = "TFExtension('demo.sub._second', ['second.cc'])"
        project.setup(f"[TFExtension('demo._ops', ['op.cc'], {linked}), {second}]")
        assert "demo._ops loads" in project.build()


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ([("Output", "a: float"), ("Output", "class: float")], "'class'"),
        ([("Attr", "lambda: int")], "lambda"),
        ([("Input", "name: float")], "'name'"),
    ],
)
def test_an_op_that_tensorflow_cannot_wrap(project, parts, words):
    project.write("op.cc", quick_op() + definition("Decay", *parts))
    message = project.failure()
    assert "invalid Python for the op Decay" in message
    assert words in message
    assert "Rename the input, output or attribute" in message


def test_a_bare_library_is_checked_by_load_op_library(project):
    project.write("op.cc", definition("Decay", ("Attr", "lambda: int")))
    assert "SyntaxError" in cli("build", "op.cc", "-o", "op.so", cwd=project.root, fails=True)


def test_ops_named_like_builtins_and_pickled_to_a_new_process(project):
    pair = definition("Pair", ("Output", "a: float"), ("Output", "b: float"))
    project.write("op.cc", quick_op("LibraryPath") + definition("Int", ("Attr", "n: int")) + pair)
    project.write("loaded.cc", quick_op(value=3))
    project.build()
    project.python("""
        import pickle, tensorflow as tf, tf_build_ext
        from demo import _ops
        loaded = tf_build_ext.load("loaded", ["loaded.cc"])
        assert tf.function(lambda: _ops.library_path_())() == 42
        results = []
        tf.function(lambda: results.append(type(_ops.pair())(1, 2))).get_concrete_function()
        values = [_ops.library_path_, _ops.LibraryPath, loaded.answer, results[0]]
        open("pickled", "wb").write(pickle.dumps(values))
    """)
    project.python("""
        import pickle
        *functions, pair = pickle.load(open("pickled", "rb"))
        assert [int(function()) for function in functions] == [42, 42, 3]
        assert (pair.b, functions[0].__module__) == (2, "demo._ops")
    """)
    project.write(
        "use.py",
        "from demo import _ops\n_ops.int(n=1)\n_ops.library_path_()\n_ops.library_path.upper()\n",
    )
    run(sys.executable, "-m", "mypy", "--strict", "--no-site-packages", "use.py", cwd=project.root)


def test_in_a_zip_archive(project, tmp_path):
    env = {"PYTHONPATH": project.package()}
    output = Project(tmp_path).python("import demo._ops", env=env, fails=True)
    assert "ImportError: demo._ops is in a zip archive" in output


@pytest.mark.suite(name="tools")
def test_two_packages_under_pyinstaller(project, tmp_path):
    project.write("other/__init__.py", "")
    project.write("second.cc", quick_op("Second", 1))
    extensions = "[TFExtension('demo._ops', ['op.cc']), TFExtension('other._ops', ['second.cc'])]"
    project.setup(extensions, "packages=['demo', 'other']")
    wheel = project.package()

    # Freezing TensorFlow takes minutes, so the program takes it from outside.
    site = unpack(wheel, tmp_path / "site")
    outside = [path for path in sys.path if "python3" in path]
    program = Project(tmp_path).write(
        "program.py",
        f"import sys; sys.path[:0] = {outside}\n"
        "for name in ('urllib', 'email', 'importlib', 'multiprocessing'):\n"
        f"    __import__(name).__path__.append({os.path.dirname(os.__file__)!r} + '/' + name)\n"
        "del sys.frozen; __import__('tensor' + 'flow'); sys.frozen = True\n"
        "import demo._ops, other._ops\n"
        "print('sum', int(demo._ops.answer() + other._ops.second()))",
    )
    freeze = (sys.executable, "-m", "PyInstaller", "--exclude-module=tensorflow", program)
    run(*freeze, cwd=tmp_path, env={"PYTHONPATH": site, "PYINSTALLER_CONFIG_DIR": tmp_path})
    shutil.rmtree(site)
    assert "sum 43" in run(tmp_path / "dist/program/program")
