"""Virtual environments under .envs/, made on demand. It needs only the standard library."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVS = ROOT / ".envs"
# The Pythons that TensorFlow 2.19 and 2.22 share. uv fetches one if none is installed.
PYTHONS = ">=3.10,<3.13"
# ml_dtypes 0.7 adds most of a second to each import of TensorFlow.
FAST_IMPORT = "ml_dtypes<0.7"
_RUNTIMES = ("jax>=0.10", "ai-edge-litert; sys_platform != 'win32'", "pytest")


def run(*command: str | Path, env: Mapping[str, str] | None = None, cwd: Path = ROOT) -> None:
    status = subprocess.run(command, cwd=cwd, env={**os.environ, **(env or {})}).returncode
    if status:
        raise SystemExit(f"failed with status {status}: {' '.join(map(str, command))}")


def program(prefix: Path, name: str = "python") -> Path:
    return prefix / "Scripts" / f"{name}.exe" if os.name == "nt" else prefix / "bin" / name


def uv() -> Path:
    prefix = ENVS / "uv"
    if not program(prefix, "uv").exists():
        run(sys.executable, "-m", "venv", "--clear", prefix)
        run(program(prefix), "-m", "pip", "install", "--quiet", "uv")
    return program(prefix, "uv")


def ensure(name: str, *requirements: str, python: str = PYTHONS) -> Path:
    """Return the prefix of an environment that has these requirements."""
    prefix = ENVS / name
    stamp = prefix / "requirements.stamp"
    wanted = repr((requirements, python))
    if any(line.startswith("--") for line in requirements):  # the project, or one of its groups
        wanted += (ROOT / "pyproject.toml").read_text("utf-8")
    if not (stamp.is_file() and stamp.read_text("utf-8") == wanted):
        print(f"setting up {prefix}", flush=True)
        run(uv(), "venv", "--quiet", "--clear", "--no-project", "--python", python, prefix)
        run(uv(), "pip", "install", "--quiet", "--python", prefix, *requirements)
        stamp.write_text(wanted, "utf-8")
    return prefix


def tensorflow(version: str, distribution: str = "tensorflow") -> Path:
    """Return an environment with TensorFlow and pip, and without the plugin."""
    python = ">=3.10,<3.12" if version == "2.15" else PYTHONS
    requirements = (f"{distribution}=={version}.*", FAST_IMPORT, "pip")
    return ensure(f"{distribution}-{version}", *requirements, python=python)


def v1(version: str) -> Path:
    """Return an environment with TensorFlow and the plugin's extra for old Python."""
    python = ">=3.10,<3.12" if version == "2.15" else PYTHONS
    requirements = ("--editable=.[v1]", f"tensorflow=={version}.*", FAST_IMPORT, "pytest")
    return ensure(f"v1-{version}", *requirements, python=python)


def jax() -> Path:
    """Return an environment with JAX and LiteRT. TensorFlow would import JAX too, which is slow."""
    return ensure("jax", *_RUNTIMES)


def frameworks(name: str = "frameworks", *requirements: str) -> Path:
    """Return an environment with JAX, LiteRT, PyTorch and Keras, and these as well."""
    torch = ensure("torch", "pip")
    (packages,) = torch.glob("lib/*/site-packages")
    if not (packages / "torch").exists():  # Unlike uv, pip can be configured to take a CPU build.
        run(program(torch), "-m", "pip", "install", "--quiet", "--no-compile", "torch==2.13.0")
    prefix = ensure(name, *_RUNTIMES, "keras>=3", *requirements)
    (prefix / packages.relative_to(torch) / "torch.pth").write_text(f"{packages.resolve()}\n")
    return prefix


def frameworks_with_cuda() -> Path:
    """Return an environment with the CUDA builds of JAX and PyTorch. It takes 6 GB."""
    prefix = ensure("frameworks-cuda", "pip")
    # Unlike uv, pip can be configured to take these large files from a disk.
    requirements = ("torch==2.14.1", "jax[cuda13]>=0.10", "pytest")
    run(program(prefix), "-m", "pip", "install", "--quiet", "--no-compile", *requirements)
    return prefix


def foreign(name: str, platform: str, *requirements: str) -> Path:
    """Return a folder with these requirements, installed for Python 3.11 on another platform."""
    folder = ENVS / name
    stamp = folder / "requirements.stamp"
    if not (stamp.is_file() and stamp.read_text("utf-8") == repr(requirements)):
        shutil.rmtree(folder, ignore_errors=True)
        options = (f"--target={folder}", f"--python-platform={platform}", "--python-version=3.11")
        run(
            uv(), "pip", "install", "--quiet", f"--python={sys.executable}", *options, *requirements
        )
        stamp.write_text(repr(requirements), "utf-8")
    return folder


def conda(name: str, *packages: str) -> Path:
    """Return the prefix of a conda environment with these packages from conda-forge."""
    prefix = ENVS / name
    stamp = prefix / "packages.stamp"
    if not (stamp.is_file() and stamp.read_text("utf-8") == repr(packages)):
        tool = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if tool is None:
            raise SystemExit(f"{packages[0]} comes from conda-forge: install micromamba first.")
        shutil.rmtree(prefix, ignore_errors=True)
        channel = ("--override-channels", "--channel", "conda-forge")
        run(tool, "create", "--quiet", "--yes", "--prefix", prefix, *channel, *packages)
        stamp.write_text(repr(packages), "utf-8")
    return prefix
