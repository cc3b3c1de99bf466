"""Building RMSNorm on <tf_build_ext/op.h>, beside the same op on TensorFlow's C++ API.

It also compares load_inline with that of apache-tvm-ffi.
"""

from __future__ import annotations

import importlib.metadata
import shlex
import shutil
import string
import subprocess
import sys
import tempfile
from pathlib import Path

from .build_speed import Project, row
from .sources import OPS, listing, portable_source
from .timing import print_table

ROUNDS = 3
SETUP = """\
import setuptools, tf_build_ext
ops = tf_build_ext.TFExtension("ops", ["op.cc"], stable_abi=True)
setuptools.setup(name="ops", ext_modules=[ops])
"""
# Each is a module to import beforehand, as a notebook has, a load of the op AddN, and its call.
INLINE = {
    "tvm-ffi": (
        "import numpy as np, tvm_ffi.cpp",
        """\
tvm_ffi.cpp.load_inline("add$N", functions="add", cpp_sources='''
void add(tvm::ffi::TensorView x, tvm::ffi::TensorView y) {
  for (int64_t i = 0; i < x.size(0); ++i)
    static_cast<float*>(y.data_ptr())[i] = static_cast<float*>(x.data_ptr())[i] + $VALUE;
}''')""",
        "module.add(np.zeros(1, 'f'), y := np.empty(1, 'f'))",
    ),
    "ours": (
        "import tensorflow, tf_build_ext",
        """\
tf_build_ext.load_inline("add$N", '''
#include <tf_build_ext/op.h>
TFOP(Plus$N).Input("x: float[n]").Output("y: float[n]");
void Plus(tfop::Cpu&, tfop::In<float> x, tfop::Out<float> y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i] + $VALUE;
}
TFOP_KERNEL(Plus$N, Plus);''')""",
        "y = module.Plus$N(x=[0.0])",
    ),
}
TIMED = """\
import os
{}
start = sum(os.times()[:4])
module = {}
seconds = sum(os.times()[:4]) - start
{}
assert y[0] == $VALUE
open("seconds", "w").write(str(seconds))
"""


def inline_seconds(project: Project, tool: str, op: int, value: int) -> float:
    """Return the CPU seconds of one load_inline and its subprocesses, in a new process."""
    code = string.Template(TIMED.format(*INLINE[tool])).substitute(N=op, VALUE=value)
    project.run(
        "env", f"TVM_FFI_CACHE_DIR={project.root / 'cache/tvm'}", sys.executable, "-c", code
    )
    return float((project.root / "seconds").read_text())


def load_inline(folder: Path) -> None:
    project = Project(folder / "inline", 0)
    cases = {"first build, empty cache": (0, 1), "first build of another op": (1, 1)}
    cases["an edit"] = (1, 2)
    times: dict[str, list[list[float]]] = {case: [] for case in cases}
    for _ in range(ROUNDS):
        shutil.rmtree(project.root / "cache", ignore_errors=True)
        for case, arguments in cases.items():
            times[case].append([inline_seconds(project, tool, *arguments) for tool in INLINE])
    rows = [row(case, *zip(*rounds, strict=True)) for case, rounds in times.items()]
    print_table(["load_inline", "apache-tvm-ffi, CPU s", "ours, CPU s", "speed-up"], rows)


def compiler(program: str, *options: str) -> list[str]:
    """Return a command that compiles one source with the plugin's flags."""
    flags = [sys.executable, "-m", "tf_build_ext", "flags", *options]
    return [program, *shlex.split(subprocess.check_output(flags, text=True)), "-c"]


def builds(folder: Path) -> None:
    classic, portable = Project(folder / "classic", 0), Project(folder / "portable", 0)
    shutil.copy(OPS / "classic.cc", classic.root)
    (portable.root / "setup.py").write_text(SETUP)
    source = portable.root / "op.cc"
    source.write_text(portable_source())

    cuda = importlib.metadata.distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13")
    gxx = compiler("g++", "--cflags")
    nvcc = compiler(f"{cuda}/bin/nvcc", "--nvccflags", "--cuda-arch=8.0")
    rows = []
    separate = "-DTFOP_SEPARATE_RUNTIME"
    for name, command, files in (
        ("g++ -O2, as a build compiles it", [*gxx, separate], [OPS / "classic.cc", source]),
        ("g++ -O2, header-only", gxx, [OPS / "classic.cc", source]),
        ("nvcc -O2, header-only", nvcc, [OPS / "classic.cu", OPS / "portable.cu"]),
    ):
        rounds = [[classic.run(*command, str(file))[0] for file in files] for _ in range(ROUNDS)]
        rows.append(row(name, *zip(*rounds, strict=True)))
    print_table(["one source", "on the C++ API, s", "on the header, s", "speed-up"], rows)

    rounds = []
    for _ in range(ROUNDS):
        shutil.rmtree(portable.root / "cache", ignore_errors=True)
        source.write_text(portable_source())
        first = portable.ours()[0]
        source.write_text(portable_source().replace("1 / std::sqrt", "2 / std::sqrt"))
        rounds.append([classic.recipe(), first, portable.ours()[0]])
    recipes, firsts, edits = zip(*rounds, strict=True)
    rows = [row("first build, empty cache", recipes, firsts), row("the first edit", recipes, edits)]
    print_table(["case", "the guide's recipe, s", "ours, s", "speed-up"], rows)


def readme(folder: Path) -> None:
    """Edit the README's project, which is dual, and build it as an import would."""
    classic, project = Project(folder / "recipe", 0), Project(folder / "readme", 0)
    shutil.copy(OPS / "classic.cc", classic.root)
    (project.root / "setup.py").unlink()
    (project.root / "pyproject.toml").write_text(listing("README.md", "pyproject.toml"))
    options = {"the host compiler": "--cuda=off", "nvcc, for one GPU": "--cuda-arch=8.0"}

    def build(option: str, edit: int) -> float:
        source = listing("README.md", "scale.cc").replace("= x[i]", f"= {edit} + x[i]")
        (project.root / "scale.cc").write_text(source)
        return project.run(sys.executable, "-m", "tf_build_ext", "build", option)[0]

    recipes, edits = [], {name: list[float]() for name in options}
    for option in options.values():
        build(option, 0)
    for edit in range(1, ROUNDS + 1):
        recipes.append(classic.recipe())
        for name, option in options.items():
            build(option, -edit)
            edits[name].append(build(option, edit))
    rows = [row(f"an edit, with {name}", recipes, times) for name, times in edits.items()]
    print_table(["the README's op", "the guide's recipe, s", "ours, s", "speed-up"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parts = {part.__name__: part for part in (builds, readme, load_inline)}
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
