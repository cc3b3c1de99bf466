"""The remedies and commands that an error message offers. The build's checks use them too."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ._manifest import DISTRIBUTIONS, series

_LOAD_ERRORS = {
    r"version [`'](?P<version>(?:GLIBCXX|CXXABI|GCC|GOMP|OMP)_[\d.]+)' not found": (
        "The compiler's run-time library here is older than the compiler that built this, which "
        "needs {version}. Build with an older compiler (set CXX), or update the file named "
        "first; in a conda environment: conda install -c conda-forge libstdcxx-ng libgomp"
    ),
    r"version [`']GLIBC_(?P<version>[\d.]+)' not found": (
        "It was built on a system with glibc {version} or later. Build it, and the libraries that "
        "it links, on this system or an older one."
    ),
    r"(?P<file>\S+): version [`'](?P<version>\S+)' not found": (
        "{file} is another release than the one that was linked, which had {version}. Install that "
        "release, or build against this one."
    ),
    r"(?P<file>[^\s:]+): cannot open shared object file": (
        "{file} is not found at run time. Install it, or add its folder to runtime_library_dirs "
        '("$ORIGIN" is the op library\'s own folder), or link it statically.'
    ),
    r"Library not loaded: (?P<file>\S+)": (
        "{file} is not found at run time. Install it, or add its folder to runtime_library_dirs."
    ),
    r"(?i)(lib|undefined symbol: __|==)(?P<kind>[alt]san)(\b.*static TLS|_| runtime does not)": (
        "It was built with -fsanitize, whose run-time library has to be loaded first. Set "
        'these for the build and for Python:\n  ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD="$(c++ '
        '-print-file-name=lib{kind}.so) $(c++ -print-file-name=libstdc++.so)"'
    ),
    r"(?P<file>[^\s:]+): cannot allocate memory in static TLS block": (
        "{file} has to be loaded when the process starts: name it in LD_PRELOAD, or compile it "
        "without -ftls-model=initial-exec."
    ),
    r"(?P<file>[^\s:]+): (invalid ELF header|file too short|wrong ELF class|ELF load command)": (
        "{file} is damaged, or is for another system. Build or install it again."
    ),
    r"failed to map segment": (
        "Its folder may be on a file system that is mounted noexec. Install it elsewhere, or for a "
        "build set TF_BUILD_EXT_CACHE_DIR. Otherwise the process is out of memory."
    ),
    r"cannot enable executable stack": (
        "Link it with -Wl,-z,noexecstack: this glibc refuses libraries that ask for an executable "
        "stack, as assembly sources do by default."
    ),
}


def join(command: Sequence[str]) -> str:
    """Return a command as a user would type it."""
    return subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)


def pip_install_command(
    *arguments: str, python: str | None = None, search_path: Sequence[str] | None = None
) -> str:
    """Return a command that installs into the environment of `python`, by default this one.

    Write a requirement that has < or > with a space, so that it is quoted on Windows too.
    """
    from importlib import metadata

    python = python or sys.executable
    pip = join([python, "-m", "pip", "install", *arguments])
    if any(metadata.distributions(name="pip", path=list(search_path or sys.path))):
        return pip
    if uv := ("uv" if shutil.which("uv") else os.environ.get("UV")):  # uv accepts pip's flags
        return join([uv, "pip", "install", *arguments, "--python", python])
    return f"{join([python, '-m', 'ensurepip'])} && {pip}"


def install_command(manifest: Mapping[str, Any]) -> str:
    from importlib import metadata

    installed = (name for name in DISTRIBUTIONS if any(metadata.distributions(name=name)))
    version = manifest["libraries"][0]["tensorflow"]["version"]
    wanted = version if series(version) == version else f"{series(version)}.*"
    return pip_install_command(f"{next(installed, 'tensorflow')}=={wanted}")


def source_url(distribution: Any) -> tuple[str, bool]:
    """Return where a distribution was installed from, or "", and whether it is editable."""
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    url = origin.get("url", "")
    if "vcs_info" in origin:
        url = f"{origin['vcs_info']['vcs']}+{url}@{origin['vcs_info']['commit_id']}"
    if "subdirectory" in origin:
        url += f"#subdirectory={origin['subdirectory']}"
    return url, bool(origin.get("dir_info", {}).get("editable"))


def rebuild_command(manifest: Mapping[str, Any]) -> str:
    """Return a command that rebuilds the project from its original source, without pip's cache."""
    from importlib import metadata

    project = manifest["distribution"]
    installed = [d for d in metadata.distributions(name=project) if d.read_text("INSTALLER")]
    if not installed:
        return f"{join([sys.executable])} -m tf_build_ext build  # in its project"
    url, is_editable = source_url(installed[0])
    if not url:
        source = ["--no-binary", project, f"{project}=={installed[0].version}"]
    elif url.endswith(".whl"):
        source = ["PATH_TO_ITS_SOURCE"]
    else:
        source = ["-e", url] if is_editable else [url]
    return _reinstall_command(*source)


def _reinstall_command(*source: str, **variables: str) -> str:
    pip = pip_install_command("--force-reinstall", "--no-deps", "--no-cache-dir", *source)
    return _with_variables(pip, {"TF_BUILD_EXT_PYTHON": sys.executable, **variables})


def _with_variables(command: str, variables: Mapping[str, str]) -> str:
    if os.name == "nt":
        return "".join(f'set "{name}={text}" && ' for name, text in variables.items()) + command
    first, separator, last = command.rpartition(" && ")
    assignments = "".join(f"{name}={shlex.quote(text)} " for name, text in variables.items())
    return f"{first}{separator}{assignments}{last}"


def repeat_command(root: str, inputs: Mapping[str, Any]) -> str:
    """Return a command that repeats a build in place. `inputs` is its inputs.json."""
    import importlib.util

    config, watched = inputs["config"], inputs["watched_variables"]
    variables = {name: text for name, text in inputs["variables"].items() if name in watched}
    if importlib.util.find_spec("tf_build_ext") is None:
        settings = (
            f"--config-settings={key}={text}"
            for key, text in config.items()
            if key not in ("python", "sanitize")
        )
        return _reinstall_command("-e", root, *settings, **variables)
    if inputs["options"] or inputs["script"] != "setup.py":
        words = [inputs["script"], "build_ext", "--inplace", *inputs["options"]]
    else:
        words = ["-m", "tf_build_ext", "build", *(["--sanitize"] if inputs["sanitizer"] else [])]
        words += ["-g"] if inputs["debug"] else []
        words += [f"--cuda={inputs['cuda']}"] if inputs["cuda"] else []
        words += (f"--cuda-arch={name}" for name in config.get("cuda-archs", "").split(",") if name)
    change_folder = join(["cd", "/d", root] if os.name == "nt" else ["cd", root])
    return f"{change_folder} && {_with_variables(join([sys.executable, *words]), variables)}"


def load_error_remedy(error: str) -> str | None:
    for pattern, remedy in _LOAD_ERRORS.items():
        if found := re.search(pattern, error):
            return remedy.format(**found.groupdict()).replace("libASan", "libasan")
    return None
