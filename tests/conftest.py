import os
import shutil
import sys

import filelock
import hypothesis
import pytest

from environments import ROOT
from support import fork_server, shell
from support.compilers import WITH_CUDA
from support.portable import publish_portable
from support.projects import Project
from support.reader import Reader
from support.shell import run

_NEEDS = {"compiler", "nvcc", "pip", "suite"}

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: takes half a minute or more, so it starts first")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Start each worker on long tests, so that none is left to run alone at the end.

    Each worker begins with an equal, consecutive part of the list.
    """
    workers, count = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)), len(items)
    long = [item for item in items if item.get_closest_marker("long")]
    items[:] = [item for item in items if item not in long]
    for worker in range(workers):
        start = worker * count // workers
        items[start:start] = long[worker::workers]


@pytest.fixture(autouse=True)
def _unit_tests_run_no_tools(request, monkeypatch):
    """Keep the markers true: a test without one cannot start a compiler, an installer or Python."""
    needs = {marker.name for marker in request.node.iter_markers()} & _NEEDS
    if not needs:
        monkeypatch.setattr(shell, "environment", lambda extra: pytest.fail("It needs a marker."))


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A folder that all of pytest-xdist's workers see."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def _shared_cache_and_servers(shared):
    fork_server.folder = shared
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TF_BUILD_EXT_CACHE_DIR", str(shared / "cache"))
        yield


@pytest.fixture(scope="session")
def once(shared):
    """Fill a folder once for all workers, and return it."""

    def make(name, fill):
        folder, done = shared / name, shared / f"{name}.done"
        with filelock.FileLock(shared / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                fill(folder)
                done.touch()
        return folder

    return make


@pytest.fixture(scope="session")
def new_cache(once):
    """Make a cache that has no builds, but has described TensorFlow and checked the op Answer."""

    def fill(folder):
        Project.new(folder).build(env={"TF_BUILD_EXT_CACHE_DIR": folder / "cache"})

    def make(cache):
        for kind in ("tensorflow", "checks"):
            shutil.copytree(once("answers", fill) / "cache" / kind, cache / kind)
        return cache

    return make


@pytest.fixture(scope="session")
def checkout(once):
    """A git repository with the plugin as it stands in the working tree."""

    def fill(folder):
        shutil.copytree(ROOT / "tf_build_ext", folder / "tf_build_ext")
        for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE", ".gitignore"):
            shutil.copy(ROOT / name, folder)
        author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "plugin"]):
            run("git", *arguments, cwd=folder)

    return once("checkout", fill)


@pytest.fixture(scope="session")
def wheelhouse(once, checkout):
    """Wheels of the plugin, its dependencies and pybind11."""
    command = (sys.executable, "-m", "pip", "wheel", checkout, "pybind11", "--wheel-dir")
    return once("wheelhouse", lambda folder: run(*command, folder))


@pytest.fixture(scope="session")
def portable_wheel(once):
    """The published wheel of tests/projects/portable, with its CUDA kernels."""
    (wheel,) = once("portable", lambda folder: publish_portable(folder, **WITH_CUDA)).glob("dist/*")
    return wheel


@pytest.fixture
def reader(tmp_path, wheelhouse):
    return Reader(tmp_path, wheelhouse)


@pytest.fixture
def project(tmp_path):
    return Project.new(tmp_path / "project")
