"""Installing an example and running its own tests."""

import json

from environments import ROOT

from .projects import Project, assert_none_skipped, compiler_warnings

EXAMPLES = ROOT / "examples"


def require_cuda(example):
    """Leave out the CPU fallback, which compiles each host source a second time."""
    if not (example.root / "setup.py").exists():
        table = (example.root / "pyproject.toml").read_text()
        example.write(
            "pyproject.toml", table.replace("\nstable-abi", '\ncuda = "required"\nstable-abi')
        )
        return
    setup = (example.root / "setup.py").read_text()
    required = "import functools, tf_build_ext\n"
    required += "TFExtension = functools.partial(tf_build_ext.TFExtension, cuda='required')"
    example.write("setup.py", setup.replace("from tf_build_ext import TFExtension", required))


def install_example(name, venv, wheelhouse, env=None, cpu_fallback=True):
    """Install a copy of the example with pip, and return the copy."""
    example = Project.copy(EXAMPLES / name, venv.prefix / "source")
    if not cpu_fallback:
        require_cuda(example)
    venv.uv_install("pytest", "hypothesis")
    warnings = compiler_warnings(venv.install(wheelhouse, example.root, env=env))
    assert not warnings, warnings
    return example


def run_example_tests(example, venv, env=None, *options):
    """Run the tests and the README's use against the installed package. None may skip."""
    tests, readme = example.root / "tests", example.root / "README.md"
    options = ("--capture=sys", "--doctest-glob=README.md", *options)
    log = venv.pytest(*options, tests, readme, path=[tests, ROOT], env=env)  # ROOT has check_op
    assert_none_skipped(log)
    return log


def check_example(name, venv, wheelhouse, env, devices, *selection, **options):
    """Install an example, check that each op has a kernel for each device, and run its tests."""
    example = install_example(name, venv, wheelhouse, env, **options)
    manifest = json.loads((venv.site_packages / name / "_ops/manifest.json").read_text())
    library = manifest["libraries"][0]
    kernels = {(kernel["op"], kernel["device"]) for kernel in library["kernels"]}
    assert kernels == {(op, device) for op in library["ops"] for device in devices}
    run_example_tests(example, venv, None, *selection)
