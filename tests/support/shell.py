"""Running programs as a user would."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

from .fork_server import run_forked

# Settings of the developer's shell that would change what a test builds.
_BUILD_SETTINGS = re.compile(
    r"TF_(BUILD_EXT_(?!CACHE_DIR)|NEED_|CUDA_).*|CUDA(CXX|HOSTCXX|FLAGS|_HOME|_PATH)"
    r"|CC|CXX|(C|CXX|CPP|LD)FLAGS|MAX_JOBS|VIRTUAL_ENV|CONDA_PREFIX|CIBUILDWHEEL"
)
_FASTER = {
    "PIP_COMPILE": "0",  # Bytecode for each of pip's build environments would take seconds.
    "TF_BUILD_EXT_PRECOMPILE": "0",  # Each classic op would leave a compiler running.
    "OPENBLAS_NUM_THREADS": "1",  # Its idle threads spin after each import of NumPy.
}
# What Python and the dynamic loader read only when they start.
_READ_AT_START = re.compile(r"(PYTHON|LD_|LC_|LANG|MALLOC_|ASAN_|SETUPTOOLS_).*|HOME")
_READ_LATER = {"PATH", "TF_BUILD_EXT_CACHE_DIR"}  # TensorFlow's import reads many others.
# These are two thirds of a small build. The plugin's upper layers watch setup.py from their import.
_BUILD_MODULES = [
    "setuptools",
    "setuptools.build_meta",
    "setuptools.command.bdist_wheel",
    "setuptools.command.build",
    "setuptools.command.build_ext",
    "setuptools.command.build_py",
    "setuptools.command.egg_info",
    "setuptools.config._validate_pyproject",
    "tf_build_ext._build.session",
    "tf_build_ext._package.install",
]
# runpy would give sys.argv[0] and __file__ one value, and Python makes only the second absolute.
_RUN_SCRIPT = """
main = sys.modules["__main__"] = type(sys)("__main__")
main.__file__ = os.path.abspath(sys.argv[0])
with open(main.__file__, "rb") as file:
    script = compile(file.read(), main.__file__, "exec")
exec(script, vars(main))
"""


def environment(extra=None):
    kept = {
        name: value for name, value in os.environ.items() if not _BUILD_SETTINGS.fullmatch(name)
    }
    extra = {name: str(value) for name, value in (extra or {}).items()}
    return {**kept, "TF_CPP_MIN_LOG_LEVEL": "3", **_FASTER, **extra}


def run(*command, cwd=None, env=None, fails=False, stdin=subprocess.DEVNULL):
    """Return a command's output, having checked that it succeeded, or that it failed."""
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment(env),
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    assert (done.returncode != 0) == fails, done.stdout
    return done.stdout


def run_python(python, code, cwd, env=None, fails=False, fresh=False, site_dir=None, base=None):
    """Run a snippet. Unless it needs a `fresh` process, it runs after `import tensorflow`.

    `site_dir` and `base` are those of a virtual environment that shares `base`'s packages.
    """
    code, server = textwrap.dedent(code), Path(base or python)
    is_shared = server == Path(sys.executable) or server.parents[1].name.startswith("tensorflow-2")
    # Python and the dynamic loader read most variables only when they start.
    if fresh or not is_shared or sys.platform != "linux" or set(env or ()) - _READ_LATER:
        return run(python, "-c", code, cwd=cwd, env=env, fails=fails)
    status, output = run_forked(
        server, ["tensorflow"], python, code, cwd, environment(env), site_dir
    )
    assert (status != 0) == fails, output
    return output


def run_tool(*arguments, python=sys.executable, cwd=None, env=None, fails=False, **options):
    """Run `python ARGUMENTS` for a script, -m or -c.

    Unless it needs a `fresh` process, it starts with setuptools and most of the plugin imported.
    """
    fresh = options.pop("fresh", False) or any(map(_READ_AT_START.fullmatch, env or ()))
    if fresh or options or python != sys.executable or sys.platform != "linux":
        return run(python, *arguments, cwd=cwd, env=env, fails=fails, **options)
    first, *rest = map(str, arguments)
    if first == "-c":
        start = rest.pop(0)
    elif first == "-m":
        start = f"runpy.run_module({rest.pop(0)!r}, run_name='__main__', alter_sys=True)"
    else:
        start = _RUN_SCRIPT
    code = f"import os, runpy, sys; sys.argv = {[first, *rest]}; sys.path[0] = os.getcwd()\n{start}"
    status, output = run_forked(
        Path(python), _BUILD_MODULES, python, code, cwd or Path.cwd(), environment(env)
    )
    assert (status != 0) == fails, output
    return output


def debian(program, packages):
    """Return a program of the system's."""
    found = shutil.which(program)
    assert found, f"{program} is missing: apt install {packages}"
    return found


def cli(*arguments, **options):
    return run_tool("-m", "tf_build_ext", *arguments, **options)


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def fake_gpus(folder, *capabilities, driver="580.65.06"):
    """Return the variables under which nvidia-smi shows these GPUs."""
    rows = (f"echo '{i}, GPU-{i}abc, {gpu}, {driver}'" for i, gpu in enumerate(capabilities))
    script(folder / "nvidia-smi", "\n".join(rows))
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def wait_for_precompilers(cache):
    """Wait for the processes that builds have left to precompile headers into this cache."""
    for process in psutil.process_iter(["cwd"]):
        if process.info["cwd"] == str(cache):
            with contextlib.suppress(psutil.NoSuchProcess):
                while process.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.05)
