"""The generated module, with real libraries and real TensorFlows."""

import os
import shutil
import sys

import pytest

import environments
from support.projects import PROJECTS, Project
from support.shell import run
from support.venvs import Venv, python_with
from tf_build_ext._shared._manifest import FORMAT

pytestmark = pytest.mark.compiler


@pytest.fixture(scope="module")
def built(once):
    return Project(once("built", lambda folder: Project.new(folder).build()))


def test_importing_again_and_loading_afterwards_are_harmless(built):
    built.python("""
        import importlib, os, sys
        import tensorflow as tf
        import demo
        from demo import _ops

        assert dir(_ops) == ["Answer", "answer", "library_path"], dir(_ops)
        assert _ops.library_path == os.path.join(os.path.dirname(demo.__file__), "_ops.so")
        assert importlib.reload(_ops).answer() == 42
        del sys.modules["demo._ops"]
        assert importlib.import_module("demo._ops").answer() == 42
        assert tf.load_op_library(_ops.library_path).answer() == 42
    """)


@pytest.mark.parametrize("path", ["os.path.abspath('demo/_ops.so')", "'./demo/../demo/_ops.so'"])
def test_the_users_own_load_may_come_first(built, path):
    built.python(f"""
        import os, tensorflow as tf
        own = tf.load_op_library({path})
        from demo import _ops
        assert own.answer() == _ops.answer() == tf.function(_ops.answer)() == 42
    """)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_every_released_manifest_format_loads(built, tmp_path, number):
    package = shutil.copytree(built.root / "demo", tmp_path / "demo")
    shutil.copy(PROJECTS / f"manifests/format-{number}.json", package / "_ops/manifest.json")
    Project(tmp_path).python("from demo import _ops; assert _ops.answer() == 42")


def test_a_missing_tensorflow(built):
    output = run(sys.executable, "-S", "-c", "import demo._ops", cwd=built.root, fails=True)
    assert "ImportError: demo._ops needs TensorFlow 2.22" in output
    assert " 'tensorflow==2.22.*'" in output


@pytest.mark.pip
@pytest.mark.suite(name="installers")
def test_a_mismatch_prints_a_command_that_fixes_it(project, tmp_path, wheelhouse):
    sdist = project.package("sdist")
    venv = Venv(tmp_path / "venv", "2.22")
    cache = {"PIP_CACHE_DIR": tmp_path / "pip-cache"}
    venv.install(wheelhouse, "--find-links", sdist.parent, "demo", env=cache)
    venv.use_packages_of(environments.tensorflow("2.19"))

    output = venv.run("import demo._ops", fails=True, fresh=True)
    assert "ImportError: demo._ops was built for TensorFlow 2.22" in output
    assert "but this is TensorFlow 2.19" in output
    (command,) = (line for line in output.splitlines() if "--force-reinstall" in line)
    links = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": f"{wheelhouse} {sdist.parent}"}
    run("sh", "-c", command, env=cache | links)
    venv.run("from demo import _ops; assert _ops.answer() == 42")


@pytest.mark.pip
def test_a_library_that_lacks_a_symbol_at_import_is_explained(project):
    project.write("dep.c", "int helper(void) { return 42; }")
    run("g++", "-shared", "-x", "c", "dep.c", "-o", "demo/libdep.so", cwd=project.root)
    project.write("use.c", "int helper(void); int use(void) { return helper(); }")
    project.declare(
        ["op.cc", "use.c"],
        libraries=["dep"],
        library_dirs=["demo"],
        runtime_library_dirs=["$ORIGIN"],
    )
    project.build()
    run("g++", "-shared", "-x", "c", os.devnull, "-o", "demo/libdep.so", cwd=project.root)
    code = "import os; os.environ['TF_BUILD_EXT_REBUILD'] = '0'; import demo._ops"
    output = project.python(code, python=python_with("2.22"), fails=True)
    assert "ImportError: demo._ops was built for TensorFlow 2.22" in output
    assert "undefined symbol: helper" in output
    assert "-m tf_build_ext build" in output
    (project.root / "demo/libdep.so").unlink()
    output = project.python(code, python=python_with("2.22"), fails=True)
    assert "libdep.so is not found at run time" in output


def test_the_errors_that_the_troubleshooting_page_quotes(built, tmp_path):
    page = (environments.ROOT / "docs/how-to/troubleshooting.md").read_text()
    output = built.python(
        f"""
        import tensorflow as tf
        from demo import _ops
        module = tf.Module()
        module.call = tf.function(lambda: _ops.answer(), input_signature=[])
        tf.saved_model.save(module, {str(tmp_path)!r})
        tf.function(_ops.answer, jit_compile=True)()
        """,
        fails=True,
    )
    output += built.python(
        f"import tensorflow as tf; tf.saved_model.load({str(tmp_path)!r})", fails=True
    )
    for text in (
        "Detected unsupported operations when trying to compile",
        "Op type not registered",
    ):
        assert text in output
        assert text in page
