"""A clone of a `new` project with an older TensorFlow locked, under uv, Poetry and PDM.

The op is classic, so it loads only in the TensorFlow that it was built for.
"""

import json
import sys

import pytest

import environments
from support.projects import Project
from support.shell import run
from support.venvs import Venv
from support.wheels import contents

pytestmark = pytest.mark.suite(name="installers")

OLDER = "tensorflow==2.19.1"
# PDM's latest dependencies do not always work with it.
REQUIREMENTS = {"pdm": "pdm[locked]", "poetry": "poetry"}
# An import must not get the chance to correct what an installer has built.
NO_REBUILD = {"TF_BUILD_EXT_REBUILD": 0}


@pytest.fixture
def new(tmp_path, checkout):
    """A project that names the plugin by a local path."""
    venv = Venv(tmp_path / "author", tensorflow=None)
    venv.uv_install(checkout)
    run(venv.prefix / "bin/tf-build-ext", "new", "--classic", "my-op", cwd=tmp_path)
    return Project(tmp_path / "my-op")


def clone(project):
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "op"]):
        run("git", *arguments, cwd=project.root)
    run("git", "clone", project.root, project.root.with_name("clone"))
    return Project(project.root.with_name("clone"))


def tool(name, project, *arguments, env=None, **options):
    program = (
        environments.program(environments.ensure(name, REQUIREMENTS[name]), name)
        if name != "uv"
        else environments.uv()
    )
    variables = {
        "UV_PYTHON": sys._base_executable,
        "POETRY_VIRTUALENVS_IN_PROJECT": "true",
        "PDM_CHECK_UPDATE": "false",
    }
    return run(program, *arguments, cwd=project.root, env={**variables, **(env or {})}, **options)


def lock_older(project):
    text = (project.root / "pyproject.toml").read_text()
    text = text.replace("tensorflow>=2.15", OLDER).replace(">=3.10", ">=3.10,<3.13")
    project.write("pyproject.toml", text)


def built_for(project):
    return project.library("my_op/_ops")["tensorflow"]["version"]


def edit(project):
    source = project.root / "csrc/add_one.cc"
    source.write_text(source.read_text().replace("input(i) + 1", "input(i) + 2"))


def test_uv(new):
    tool("uv", new, "lock")
    project = clone(new)
    tool("uv", project, "sync", "--all-extras")
    assert built_for(project) >= "2.22"
    tool("uv", project, "add", OLDER)
    assert built_for(project) == "2.19.1"
    assert "1 passed" in tool("uv", project, "run", "pytest", env=NO_REBUILD)
    edit(project)
    assert "1 failed" in tool("uv", project, "run", "pytest", env=NO_REBUILD, fails=True)


def test_uv_with_nothing_installed_yet(new):
    tool("uv", new, "add", "--dev", "--no-sync", OLDER)
    project = clone(new)
    log = tool("uv", project, "build")
    assert "sdist installs on no other machine" in log
    (wheel,) = project.root.glob("dist/*.whl")
    manifest = json.loads(contents(wheel)["my_op/_ops/manifest.json"])
    assert manifest["libraries"][0]["tensorflow"]["version"] == "2.19.1"
    tool("uv", project, "sync")
    assert built_for(project) == "2.19.1"


def test_uv_says_when_it_has_no_target(new):
    assert "will load in TensorFlow 2.22 only" in tool("uv", clone(new), "build", "--wheel")


def test_uv_pip_in_an_activated_environment(new, tmp_path):
    venv, project = Venv(tmp_path / "venv", "2.19"), clone(new)
    run(
        environments.uv(),
        "pip",
        "install",
        "-e",
        ".",
        cwd=project.root,
        env={"VIRTUAL_ENV": venv.prefix},
    )
    assert built_for(project).startswith("2.19.")


def test_pdm(new):
    lock_older(new)
    tool("pdm", new, "lock")
    project = clone(new)
    tool("pdm", project, "install")
    assert built_for(project) == "2.19.1"
    assert "1 passed" in tool("pdm", project, "run", "pytest", env=NO_REBUILD)
    edit(project)
    assert "1 failed" in tool("pdm", project, "run", "pytest", fails=True)


def test_poetry(new):
    lock_older(new)
    tool("poetry", new, "lock")
    project = clone(new)
    # Poetry installs the project that it is run in without calling its backend.
    tool("poetry", project, "install")
    tool("poetry", project, "run", "tf-build-ext", "build")
    assert built_for(project) == "2.19.1"
    edit(project)
    assert "1 failed" in tool("poetry", project, "run", "pytest", fails=True)


def application(tmp_path, *dependencies):
    app = Project(tmp_path / "app")
    app.write(
        "pyproject.toml",
        f"""
        [project]
        name = "app"
        version = "1"
        requires-python = ">=3.10,<3.13"
        dependencies = {json.dumps(dependencies)}
        [tool.poetry]
        package-mode = false
        [tool.pdm]
        distribution = false
        """,
    )
    return app


@pytest.mark.parametrize("name", ["uv", "pdm", "poetry"])
def test_as_a_dependency_of_another_project(new, tmp_path, name):
    app = application(tmp_path, OLDER, f"my-op @ {clone(new).root.as_uri()}")
    tool(name, app, "sync" if name == "uv" else "install")
    tool(name, app, "run", "python", "-c", "import my_op; assert my_op.add_one(1.0) == 2")


@pytest.mark.parametrize("command", ["poetry add", "pdm add --frozen-lockfile"])
def test_added_with_another_tensorflow_than_the_locked_one(new, tmp_path, command):
    name, *add = command.split()
    app = application(tmp_path, "tensorflow>=2.22")
    tool(name, app, "install")
    tool(name, app, *add, "tensorflow<2.20", clone(new).root)
    tool(name, app, "run", "python", "-c", "import my_op; assert my_op.add_one(1.0) == 2")


def test_pip_with_a_pin(new, tmp_path):
    venv = Venv(tmp_path / "venv", tensorflow="2.22")
    venv.pip("install", OLDER, clone(new).root)
    venv.run("import my_op; assert my_op.add_one(1.0) == 2", fresh=True)


def test_an_sdist_that_names_the_plugin_by_a_git_url_installs_elsewhere(new, tmp_path, checkout):
    url = "https://example.invalid/tf-build-ext"
    text = (new.root / "pyproject.toml").read_text()
    new.write("pyproject.toml", text.replace(checkout.as_uri(), f"git+{url}"))
    mirror = {
        "GIT_CONFIG_COUNT": 1,
        "GIT_CONFIG_KEY_0": f"url.{checkout.as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": url,
    }
    assert "no other machine" not in tool("uv", new, "build", "--sdist", env=mirror)
    venv = Venv(tmp_path / "venv", "2.19")
    venv.pip("install", *new.root.glob("dist/*.tar.gz"), env=mirror)
    venv.run("import my_op; assert my_op.add_one(1.0) == 2")
