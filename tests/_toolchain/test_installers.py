"""What the backend learns from an installer. tests/slow/test_installers.py runs each for real."""

import os
import shutil
import sys

import pytest

import environments
from support.projects import PYPROJECT
from support.shell import fake_gpus, run, script
from support.venvs import Venv
from tf_build_ext._shared._remedies import pip_install_command
from tf_build_ext._toolchain import installers, locks

HERE, ELSEWHERE = f"sys_platform == '{sys.platform}'", "sys_platform == 'other'"


def lock(*packages):
    entries = (
        f'[[package]]\nname = "{name}"\nversion = "{version}"\n{more}\n'
        for name, version, more in packages
    )
    return "".join(entries)


@pytest.mark.parametrize(
    ("packages", "expected"),
    [
        ([("tensorflow-io", "0.37", ""), ("tensorflow_cpu", "2.19.1", "")], "2.19.1"),
        ([("tensorflow-intel", "2.18.0", ""), ("tensorflow", "2.18.1", "")], "2.18.1"),
        ([("tensorflow", "2.18.0", ""), ("tensorflow", "2.19.1", "")], None),
        *(
            (
                [("tensorflow", "2.18.0", key % ELSEWHERE), ("tensorflow", "2.19.1", key % HERE)],
                "2.19.1",
            )
            for key in ('resolution-markers = ["%s"]', 'marker = "%s"', 'markers = {dev = "%s"}')
        ),
    ],
)
def test_the_locked_version_is_that_for_this_platform(tmp_path, packages, expected):
    (tmp_path / "any.lock").write_text(lock(*packages))
    assert getattr(locks.from_lock_file(tmp_path / "any.lock"), "version", None) == expected


@pytest.mark.parametrize(
    ("command", "environ", "target", "is_locked"),
    [
        ("sync", {"VIRTUAL_ENV": "/active"}, "app/.venv", True),
        ("run --active pytest", {"VIRTUAL_ENV": "/active"}, "/active", True),
        ("add numpy", {"UV_PROJECT_ENVIRONMENT": "env"}, "app/env", True),
        ("pip install .", {"VIRTUAL_ENV": "/active"}, "/active", False),
        (
            "pip install .",
            {"CONDA_PREFIX": "/conda", "CONDA_DEFAULT_ENV": "base"},
            "app/.venv",
            False,
        ),
        ("pip install --python=. .", {"VIRTUAL_ENV": "/active"}, "app/member", False),
        ("tool install .", {}, None, False),
        ("pip install . tensorflow==2.19.1", {}, "app/.venv", True),
        ("pip install .", {"UV_SYSTEM_PYTHON": "0"}, "app/.venv", False),
        ("pip install .", {"UV_SYSTEM_PYTHON": "False"}, "app/.venv", False),
        ("pip install .", {"UV_SYSTEM_PYTHON": "Y"}, sys.base_prefix, False),
        ("pip install .", {"UV_PIP_SYSTEM_PYTHON": "1"}, sys.base_prefix, False),
        (
            "pip install .",
            {"UV_PIP_SYSTEM_PYTHON": "0", "UV_SYSTEM_PYTHON": "1"},
            "app/.venv",
            False,
        ),
        ("pip install --no-system .", {"UV_SYSTEM_PYTHON": "1"}, "app/.venv", False),
        ("run pytest", {"UV_NO_PROJECT": "true"}, None, False),
        ("run pytest", {"UV_NO_PROJECT": "off", "UV_PROJECT_ENVIRONMENT": ""}, "app/.venv", True),
    ],
)
def test_the_target_of_uv(tmp_path, command, environ, target, is_locked):
    for folder in (".venv", "member"):
        (tmp_path / "app" / folder).mkdir(parents=True)
    (tmp_path / "app/uv.lock").write_text(lock(("tensorflow", "2.19.1", "")))
    found = installers._of_uv(
        installers._Installer("uv", command.split(), tmp_path / "app/member", environ)
    )
    assert (found.target, bool(found.locked)) == (target and tmp_path / target, is_locked)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("install tensorflow[and-cuda]==2.19.1 numpy==2.0.0 ./my-op", "2.19.1"),
        ("run --with=tensorflow_cpu==2.19.*", "2.19.*"),
        ("install tensorflow==2.19", "2.19.0"),
        ("install tensorflow==2.*", None),
        ("install tensorflow>=2.19", None),
        ("install tensorflow==2.19.1;sys_platform=='other'", None),
    ],
)
def test_a_pin_on_the_command_line(command, expected):
    pinned = locks.from_command_line(command.split())
    assert getattr(pinned, "version", None) == expected
    assert pinned is None or (pinned.admits("2.19.2") and not pinned.admits("2.20.0"))


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("  - Downgrading tensorflow (2.22.0 -> 2.19.1)", "2.19.1"),
        ("  - Installing tensorflow (2.19.1): Skipped for the reason: Already installed", "2.19.1"),
        ("  - Installing tensorflow (2.19.1): Skipped for the reason: Not required", None),
        ("  - Removing tensorflow (2.22.0)\n  - Installing tensorflow-cpu (2.19.1)", "2.19.1"),
        ("Packages to update:\n  - tensorflow 2.22.0 -> 2.19.1", "2.19.1"),
        ("Packages to add:\n  - keras 3.9.0\nPackages to remove:\n  - tensorflow 2.22.0", None),
    ],
)
def test_the_version_in_a_dry_run(output, expected):
    assert getattr(locks.from_dry_run(output, "tool"), "version", None) == expected


@pytest.mark.parametrize(
    ("command", "environ", "expected"),
    [
        ("poetry install", {}, "2.22.0"),
        ("poetry -C app add -q ./my-op", {}, "2.19.1"),
        ("poetry update", {}, "2.19.1"),
        ("poetry -P unlocked install", {}, "2.19.1"),
        ("pdm add ./my-op", {"PDM_FROZEN_LOCKFILE": "0"}, "2.22.0"),
        ("pdm add ./my-op", {"PDM_FROZEN_LOCKFILE": "True"}, "2.19.1"),
        ("pdm install --no-lock", {}, "2.19.1"),
        ("pdm install", {"PDM_LOCKFILE": "pylock.toml"}, "2.18.0"),
    ],
)
def test_a_lock_file_counts_only_if_it_is_written_first(tmp_path, command, environ, expected):
    name, *arguments = command.split()
    (tmp_path / "unlocked").mkdir()
    for folder in (tmp_path, tmp_path / "unlocked"):
        (folder / "pyproject.toml").touch()
    (tmp_path / f"{name}.lock").write_text(lock(("tensorflow", "2.22.0", "")))
    standard = lock(("tensorflow", "2.18.0", """marker = '"default" in dependency_groups'"""))
    (tmp_path / "pylock.toml").write_text(standard.replace("package", "packages"))
    answer = 'case "$*" in *-C*|*-q*) exit 1;; *--dry-run*) echo "- tensorflow 2.19.1";; esac'
    program = [script(tmp_path / name, answer)]
    installer = installers._Installer(name, arguments, tmp_path, environ, program)
    assert getattr(installers, f"_of_{name}")(installer).locked.version == expected


def test_a_tensorflow_that_is_being_replaced_does_not_count(tmp_path):
    locked = locks.Locked("tensorflow-cpu", "2.19.1", "a test")
    old, new = (
        tmp_path / f"tensorflow_cpu-{version}.dist-info" for version in ("2.22.0", "2.19.1")
    )
    for step in (old.mkdir, new.mkdir, (new / "RECORD").touch, old.rmdir):
        assert not locked.is_installed_in(tmp_path)
        step()
    assert locked.is_installed_in(tmp_path)


@pytest.mark.pip
def test_uv_pip_builds_for_the_activated_environment(project, tmp_path, wheelhouse):
    venv = Venv(tmp_path / "venv", "2.15")
    offline = ("--no-index", "--find-links", wheelhouse, "--no-cache")
    run(
        environments.uv(),
        "pip",
        "install",
        *offline,
        project.table().root,
        env={"VIRTUAL_ENV": venv.prefix},
    )
    venv.run("from demo import _ops; assert _ops.answer() == 42")


@pytest.mark.pip
@pytest.mark.parametrize("has_uv", [True, False])
@pytest.mark.suite(name="installers")
def test_a_remedy_works_in_an_environment_without_pip(tmp_path, wheelhouse, monkeypatch, has_uv):
    venv = Venv(tmp_path / "venv", tensorflow=None)
    monkeypatch.setenv("PATH", str(environments.uv().parent if has_uv else tmp_path))
    monkeypatch.delenv("UV", raising=False)
    arguments = ("--no-index", f"--find-links={wheelhouse}", "packaging>=23")
    command = pip_install_command(
        *arguments, python=str(venv.python), search_path=[str(venv.site_packages)]
    )
    assert command.startswith("uv pip") == has_uv
    run("/bin/sh", "-c", command)
    assert (venv.site_packages / "packaging").is_dir()


@pytest.mark.pip
@pytest.mark.nvcc
@pytest.mark.suite(name="installers")
def test_the_backend_brings_nvcc_if_the_gpu_can_run_its_code(
    project, tmp_path, checkout, monkeypatch
):
    project.write("kernel.cu", "__global__ void Kernel() {}\n")
    project.declare(["op.cc", "kernel.cu"], cuda_archs=["8.0"])
    project.patched("import tf_build_ext._toolchain.toolkits as t; t.USUAL_FOLDERS = ()")
    project.write(
        "pyproject.toml", PYPROJECT.replace("tf-build-ext", f"tf-build-ext @ {checkout.as_uri()}")
    )
    folders = (folder for folder in os.get_exec_path() if not shutil.which("nvcc", path=folder))
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    venv = Venv(tmp_path / "venv")

    log = venv.uv_install("-v", "-e", project.root, env=fake_gpus(tmp_path, "8.0", driver="535.1"))
    assert project.library()["cuda"] is None
    assert "Install a CUDA 12 toolkit" in log
    assert "only for CUDA 13, which needs driver 580 or later" in log

    venv.uv_install("--reinstall", "-e", project.root, env=fake_gpus(tmp_path, "8.0"))
    assert project.library()["cuda"]["version"].startswith("13.")
