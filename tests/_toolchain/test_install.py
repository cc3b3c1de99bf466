"""Real installers, and which TensorFlow each ends up building against."""

import json
import re
import sys
import zipfile

import pytest

import environments
from emulated_gpu.build import environment
from support.examples import require_cuda
from support.projects import PYPROJECT, Project, compiler_warnings
from support.shell import run
from support.suites import in_full
from support.venvs import Venv, python_with

pytestmark = pytest.mark.compiler

ANSWER = "from demo import _ops; print('answer', int(_ops.answer()))"


def built_for(venv, package="demo"):
    manifest = json.loads((venv.site_packages / package / "_ops/manifest.json").read_text())
    return manifest["libraries"][0]["tensorflow"]["version"][:4]


@pytest.mark.long
@pytest.mark.pip
@pytest.mark.nvcc
def test_zero_out_with_the_plugin_from_git(tmp_path, wheelhouse, checkout):
    """tests/any_platform builds it without CUDA, on 2.19, with the plugin from a wheel."""
    example = Project.copy(environments.ROOT / "examples/zero_out", tmp_path / "zero_out")
    pyproject = (example.root / "pyproject.toml").read_text()
    plugin = f'"tf-build-ext @ git+{checkout.as_uri()}"'
    example.write("pyproject.toml", pyproject.replace('"tf-build-ext"', plugin))
    require_cuda(example)
    venv = Venv(tmp_path / "venv")
    gpus = environment()
    log = venv.install(wheelhouse, example.root, env=gpus)
    assert re.search("using TensorFlow 2.22.*environment being installed into", log)
    assert compiler_warnings(log) == []
    venv.uv_install("pytest")
    code = f"""
        import importlib.util, pytest, tensorflow as tf, zero_out
        assert importlib.util.find_spec("tf_build_ext") is None
        tf.config.set_soft_device_placement(False)
        with tf.device("GPU:1"):
            result = zero_out.zero_out([[4.0, 5], [6, 7]])
        print(result.numpy().tolist(), result.device[-5:])
        tf.config.set_soft_device_placement(True)
        tests = {str(example.root / "tests/test_zero_out.py")!r}
        assert pytest.main(["-q", "--import-mode=importlib", "-knot GPU:0", tests]) == 0
    """
    assert "[[4.0, 0.0], [0.0, 0.0]] GPU:1" in venv.run(code, env=gpus)


@pytest.mark.pip
@pytest.mark.suite(name="matrix")
def test_pip_without_isolation_and_with_the_oldest_setuptools(project, tmp_path, wheelhouse):
    project.write(
        "pyproject.toml", PYPROJECT.replace("tf_build_ext.backend", "setuptools.build_meta")
    )
    venv = Venv(tmp_path / "venv", "2.19")
    venv.uv_install(*wheelhouse.glob("tf_build_ext-*.whl"), "setuptools==70.1.0")
    venv.install(wheelhouse, "--no-build-isolation", project.root)
    assert "answer 42" in venv.run(ANSWER)


@pytest.mark.pip
@pytest.mark.suite(name="installers")
def test_pips_venv_isolation_uses_the_activated_environment(project, tmp_path, wheelhouse):
    venv = Venv(tmp_path / "venv", "2.19")
    env = {"VIRTUAL_ENV": venv.prefix}
    log = venv.install(wheelhouse, "--use-feature=venv-isolation", project.root, env=env)
    assert "it is in the activated environment" in log
    assert built_for(venv) == "2.19"


@pytest.mark.pip
@pytest.mark.suite(name="installers")
def test_build_makes_a_wheel_from_the_sdist(project, wheelhouse):
    env = {"PIP_FIND_LINKS": wheelhouse, "PIP_NO_INDEX": 1}
    env["VIRTUAL_ENV"] = environments.tensorflow("2.19")
    log = run(sys.executable, "-m", "build", cwd=project.root, env=env)
    assert "using TensorFlow 2.19" in log
    (wheel,) = project.root.glob("dist/*.whl")
    assert {"demo/_ops.so", "demo/_ops/__init__.py", "demo/_ops/manifest.json"} <= set(
        zipfile.ZipFile(wheel).namelist()
    )


@pytest.mark.pip
@pytest.mark.suite(name="installers")
def test_uv_is_told_the_target_by_one_variable(project, tmp_path, wheelhouse):
    venv = Venv(tmp_path / "venv", "2.19")
    offline = ("--no-index", "--find-links", wheelhouse, "--no-cache")
    venv.uv_install(*offline, project.root, env={"TF_BUILD_EXT_PYTHON": venv.python})
    assert built_for(venv) == "2.19"


@pytest.mark.pip
@pytest.mark.suite(name="installers")
def test_the_backend_brings_tensorflow_to_the_build_environment(project, tmp_path, checkout):
    pyproject = PYPROJECT.replace("tf-build-ext", f"tf-build-ext @ {checkout.as_uri()}")
    project.write("pyproject.toml", pyproject + 'dependencies = ["tensorflow==2.19.*"]\n')
    venv = Venv(tmp_path / "venv", tensorflow=None)
    assert "it is in the build environment" in venv.uv_install("-v", "--no-deps", project.root)
    assert built_for(venv) == "2.19"


@pytest.mark.parametrize(
    ("dependency", "options", "requested"),
    [
        ("tensorflow>=2.15", "", []),
        ("tensorflow<2.20", "", ["tensorflow<2.20"]),
        ("tensorflow<2.20", "setup_requires=['six']", ["six", "tensorflow<2.20"]),
    ],
)
def test_the_backend_asks_only_for_a_tensorflow_that_is_lacking(
    project, dependency, options, requested
):
    project.write("pyproject.toml", PYPROJECT + f'dependencies = ["{dependency}"]\n')
    project.setup("[TFExtension('demo._ops', ['op.cc'])]", f"packages=['demo'], {options}")
    output = project.python(
        """
        from tf_build_ext import backend
        print("sdist", backend.get_requires_for_build_sdist())
        print("wheel", backend.get_requires_for_build_wheel())
    """,
        fresh=True,
    )
    assert f"sdist {[line for line in requested if line == 'six']}" in output
    assert f"wheel {requested}" in output


@pytest.mark.pip
def test_a_tensorflow_that_the_project_rejects_is_used_only_by_name(project):
    project.write("pyproject.toml", PYPROJECT + 'dependencies = ["tensorflow<2.20"]\n')
    assert "does not meet the project's requirement tensorflow<2.20" in project.build(fails=True)
    log = project.build(env={"TF_BUILD_EXT_PYTHON": python_with("2.22")})
    assert "TF_BUILD_EXT_PYTHON names it" in log


@pytest.mark.pip
@pytest.mark.parametrize("mode", [in_full("lenient"), "strict"])
def test_editable_install_with_a_src_layout(project, tmp_path, wheelhouse, mode):
    (project.root / "src").mkdir()
    (project.root / "demo").rename(project.root / "src/demo")
    project.setup("[TFExtension('demo._ops', ['op.cc'])]", "")
    venv = Venv(tmp_path / "venv")
    venv.install(wheelhouse, "-e", project.root, f"--config-settings=editable_mode={mode}")
    assert project.answer("src/demo/_ops.so") == 42
    assert "answer 42" in venv.run(ANSWER)
