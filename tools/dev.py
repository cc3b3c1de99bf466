"""The project's commands. Each installs what it needs under .envs/."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from containers import cibuildwheel
from environments import (
    ENVS,
    FAST_IMPORT,
    ROOT,
    conda,
    ensure,
    frameworks,
    jax,
    program,
    run,
    tensorflow,
    uv,
    v1,
)

QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3"}


def demo(arguments: list[str]) -> None:
    """Install TensorFlow, build examples/zero_out with pip and call the op."""
    python = program(ensure("demo", "tensorflow==2.22.*", "pip"))
    _install_example(python, "zero_out", *arguments)
    call = "import zero_out; print(zero_out.zero_out([[4, 5], [6, 7]]).numpy().tolist())"
    run(python, "-c", call, env=QUIET)


def lint(arguments: list[str]) -> None:
    """Run ruff, mypy, import-linter and clang-format."""
    prefix = _development()
    run(program(prefix, "ruff"), "check", *arguments)
    run(program(prefix, "ruff"), "format", "--check")
    run(program(prefix, "mypy"))
    run(program(prefix, "lint-imports"), "--no-cache")
    listing = ["git", "ls-files", "-z", "*.cc", "*.cu", "*.cuh", "*.h"]
    sources = subprocess.check_output(listing, cwd=ROOT, text=True).strip("\0").split("\0")
    run(program(prefix, "clang-format"), "--dry-run", "--Werror", *sources)


def test(arguments: list[str]) -> None:
    """Lint, then run the tests, with their own nvcc and cuFFT. Arguments go to pytest."""
    versions = ["2.15", "2.22"] if sys.platform == "linux" else ["2.15", "2.19", "2.22"]
    uv()
    # Unpacking TensorFlow's wheel takes ten seconds on one core, and so does mypy.
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(tensorflow, version) for version in versions]
        jobs.append(pool.submit(jax))
        if sys.platform == "linux":
            jobs.append(pool.submit(v1, "2.22"))
        _development()
        if not arguments and sys.platform == "linux":
            lint([])
        for job in jobs:
            job.result()
    # The other tests use Linux's own tools.
    paths = [] if sys.platform == "linux" else ["tests/any_platform"]
    # The extra worker uses the time in which another waits for a lock or a timer.
    workers = [f"--numprocesses={(os.cpu_count() or 1) + 1}", "--dist=worksteal"]
    run(program(_development()), "-m", "pytest", *workers, *paths, *arguments)


def full(arguments: list[str]) -> None:
    """Run the long tests and the further cases that `test` leaves out."""
    _suite("full", arguments)


def gpu(arguments: list[str]) -> None:
    """Run the GPU suites on emulated GPUs, which needs micromamba; or run any command there."""
    if not arguments or arguments[0].startswith("-"):
        _suite("gpu", ["--numprocesses=2", *arguments])
    else:
        prefix = _development()
        path = os.pathsep.join([str(prefix / "bin"), os.environ["PATH"]])
        # PYTHONPATH would reach the command too.
        folders = [str(ROOT / "tests"), str(ROOT / "tools")]
        start = f"import sys; sys.path += {folders}; import emulated_gpu.__main__"
        python = str(program(prefix))
        os.execve(python, [python, "-c", start, *arguments], {**os.environ, "PATH": path})


def runtimes(arguments: list[str]) -> None:
    """Run ops in PyTorch, on each Keras backend, from C and on a worker. It needs micromamba."""
    _suite("runtimes", ["--numprocesses=2", *arguments])


def matrix(arguments: list[str]) -> None:
    """Test each supported TensorFlow, setuptools, CUDA and compiler. It needs micromamba."""
    _suite("matrix", arguments)


def legacy(arguments: list[str]) -> None:
    """Build old-style projects with compat=True on each TensorFlow. It needs micromamba."""
    _suite("legacy", arguments)


def compat(arguments: list[str]) -> None:
    """Compare old TensorFlows' headers with today's, and rewrite the data of compat=True."""
    run(program(_development()), ROOT / "tools/compat_data.py", *arguments)


def c_api(arguments: list[str]) -> None:
    """Read each release's exports, and rewrite the data of stable_abi. It needs LLVM."""
    run(program(_development()), ROOT / "tools/c_api_data.py", *arguments)


def schema(arguments: list[str]) -> None:
    """Rewrite the schema of [tool.tf-build-ext] from the options."""
    run(program(_development()), ROOT / "tools/schema.py", *arguments)


def coefficients(arguments: list[str]) -> None:
    """Fit the polynomials of the op header's functions, and print them."""
    run(program(ensure("mpmath", "mpmath")), ROOT / "tools/coefficients.py", *arguments)


def nightly(arguments: list[str]) -> None:
    """Test against the latest tf-nightly. It needs micromamba."""
    shutil.rmtree(ENVS / "tf-nightly", ignore_errors=True)
    _suite("nightly", arguments)


def platforms(arguments: list[str]) -> None:
    """Build for aarch64, macOS, Windows and conda-forge's TensorFlow, as far as Linux can."""
    _suite("platforms", arguments)


def wheels(arguments: list[str]) -> None:
    """Build, repair and test examples' wheels with cibuildwheel, into wheelhouse/."""
    parser = argparse.ArgumentParser(prog="dev.py wheels")
    parser.add_argument("examples", nargs="*", default=["zero_out", "sparse_conv"])
    parser.add_argument("--all-pythons", action="store_true", help="instead of 3.10 and 3.11")
    chosen = parser.parse_args(arguments)
    for name in chosen.examples:
        cibuildwheel(_development(), name, chosen.all_pythons)
    if "zero_out" in chosen.examples and sys.platform == "linux":
        _suite("wheels", [])


def workflows(arguments: list[str]) -> None:
    """Check the GitHub workflows with actionlint. It needs micromamba."""
    prefix = conda("actionlint", "actionlint", "shellcheck")
    run(program(prefix, "actionlint"), f"-shellcheck={program(prefix, 'shellcheck')}", *arguments)


def dist(arguments: list[str]) -> None:
    """Build the plugin's sdist and wheel, into dist/."""
    run(uv(), "build", "--clear", "--no-create-gitignore", *arguments)


def tools(arguments: list[str]) -> None:
    """Test with ccache, sccache, distcc, clangd and gdb. It needs micromamba, distcc and gdb."""
    _suite("tools", arguments)


def installers(arguments: list[str]) -> None:
    """Build a new project for a locked TensorFlow with uv, Poetry and PDM."""
    _suite("installers", arguments)


def asan(arguments: list[str]) -> None:
    """Run the examples' tests under AddressSanitizer and checks of overflow."""
    _suite("asan", arguments)


def bench(arguments: list[str]) -> None:
    """Run a benchmark of builds, calls, kernels or an example. Without a name, list them."""
    parser = argparse.ArgumentParser(prog="dev.py bench")
    names = [
        "build_speed",
        "portable_builds",
        "calls",
        "kernels",
        "runtimes",
        "bilinear_fft",
        "sparse_conv",
    ]
    parser.add_argument("name", choices=names)
    parser.add_argument("parts", nargs="*", help="of a benchmark of builds, such as one_file")
    chosen = parser.parse_args(arguments)
    name, peer = chosen.name, ("apache-tvm-ffi==0.1.*", "ninja")
    if name in ("calls", "kernels"):
        python = program(_development())
    elif name == "runtimes":
        python = program(frameworks("bench-runtimes", "tensorflow==2.22.*", "--editable=.", *peer))
    elif name == "portable_builds":
        python = program(
            ensure("bench-portable", "--editable=.", "tensorflow==2.22.*", "--group=cuda13", *peer)
        )
    elif name == "build_speed":
        python = program(
            ensure("bench-build", "--editable=.", "tensorflow==2.22.*", "cmake", "ninja")
        )
    else:
        python = program(ensure("bench", "tensorflow==2.22.*", "pip"))
        _install_example(python, name, "--quiet", env={"TF_NEED_CUDA": "0"})
    path = os.pathsep.join([str(python.parent), os.environ["PATH"]])  # for ninja
    run(
        python,
        "-m",
        f"benchmarks.{name}",
        *chosen.parts,
        env={**QUIET, "PYTHONPATH": str(ROOT / "tools"), "PATH": path},
    )


def _suite(name: str, arguments: list[str]) -> None:
    chosen = ("-m", f"suite(name='{name}')")
    run(program(_development()), "-m", "pytest", "-v", "--timeout=3600", *chosen, *arguments)


def _install_example(
    python: Path, name: str, *arguments: str, env: dict[str, str] | None = None
) -> None:
    pip, wheels = (python, "-m", "pip"), ENVS / "wheels"
    run(*pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", wheels, ROOT)
    run(*pip, "install", "--find-links", wheels, *arguments, ROOT / "examples" / name, env=env)


def _development() -> Path:
    groups = [f"--group={name}" for name in ("lint", "test", "cuda13")]
    return ensure("dev", "--editable=.[repair]", "tensorflow==2.22.*", FAST_IMPORT, *groups)


COMMANDS: list[Callable[[list[str]], None]] = [
    demo,
    lint,
    test,
    full,
    gpu,
    runtimes,
    matrix,
    legacy,
    compat,
    c_api,
    schema,
    coefficients,
    nightly,
    platforms,
    wheels,
    workflows,
    dist,
    tools,
    installers,
    asan,
    bench,
]


def main() -> None:
    # Without cached bytecode, each import of TensorFlow takes twice as long.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    commands = {command.__name__: command for command in COMMANDS}
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:12}{command.__doc__}" for name, command in commands.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=commands)
    commands[parser.parse_args(sys.argv[1:2]).command](sys.argv[2:])


if __name__ == "__main__":
    main()
