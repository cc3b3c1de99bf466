"""From an edit to a library, on Linux: this plugin, the recipe in TensorFlow's guide, and CMake."""

from __future__ import annotations

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

import environments

from .timing import print_table

ROUNDS = 3
PAUSE = 30  # seconds between a build and the next edit
OP = """\
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"

using namespace tensorflow;

REGISTER_OP("Add{n}").Input("x: float").Output("y: float").SetShapeFn(
    [](shape_inference::InferenceContext* c) {{
      c->set_output(0, c->input(0));
      return absl::OkStatus();
    }});

struct Add{n}Op : OpKernel {{
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override {{
    const Tensor& x = context->input(0);
    Tensor* y = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, x.shape(), &y));
    for (int64_t i = 0; i < x.NumElements(); ++i) y->flat<float>()(i) = x.flat<float>()(i) + {edit};
  }}
}};
REGISTER_KERNEL_BUILDER(Name("Add{n}").Device(DEVICE_CPU), Add{n}Op);
"""
C_API_OP = """\
#include "tensorflow/c/ops.h"
static int op = (TF_RegisterOpDefinition(TF_NewOpDefinitionBuilder("Op{n}"), TF_NewStatus()), 0);
"""
SETUP = """\
import glob, setuptools, tf_build_ext
ops = tf_build_ext.TFExtension("ops", sorted(glob.glob("*.cc")))
setuptools.setup(name="ops", ext_modules=[ops])
"""
IMPORT_CHECK = """\
import os, sys, time, types, warnings, tensorflow
sys.modules["ops"] = types.ModuleType("ops")
sys.modules["ops"].__path__ = [os.path.abspath("ops")]
import ops._loader
warnings.simplefilter("error")
start = time.perf_counter()
from ops._rebuild import rebuild_package
rebuild_package("ops", "ops/__init__.py")
print(time.perf_counter() - start)
"""
RECIPE = f"""\
CFLAGS=$({sys.executable} -c 'import tensorflow as tf; print(*tf.sysconfig.get_compile_flags())')
LFLAGS=$({sys.executable} -c 'import tensorflow as tf; print(*tf.sysconfig.get_link_flags())')
g++ -shared *.cc -o recipe.so -fPIC $CFLAGS $LFLAGS -O2
"""
# The flags are written out, so it never imports TensorFlow. It does not check the library either.
CMAKE = """\
cmake_minimum_required(VERSION 3.20)
project(ops CXX)
add_library(ops MODULE op0.cc)
target_compile_options(ops PRIVATE {cflags})
target_link_libraries(ops PRIVATE -B{mold} -fuse-ld=mold {libs})
if(PRECOMPILE)
  target_precompile_headers(ops PRIVATE {headers})
endif()
"""


class Project:
    def __init__(self, root: Path, files: int) -> None:
        self.root, self._edits = root, 0
        root.mkdir()
        (root / "setup.py").write_text(SETUP)
        for n in range(files):
            (root / f"op{n}.cc").write_text(OP.format(n=n, edit=0))

    def edit(self) -> None:
        self._edits += 1
        (self.root / "op0.cc").write_text(OP.format(n=0, edit=self._edits))

    def run(self, *command: str, sampled: bool = False) -> tuple[float, int]:
        """Return the seconds, and if `sampled` the peak resident memory of all its processes."""
        environ = {**os.environ, "TF_BUILD_EXT_CACHE_DIR": str(self.root / "cache")}
        environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environ['PATH']}"
        with tempfile.TemporaryFile() as log:
            start, peak = time.perf_counter(), 0
            process = psutil.Popen(command, cwd=self.root, env=environ, stdout=log, stderr=log)
            while sampled and process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    tree = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(member.memory_info().rss for member in tree))
                time.sleep(0.1)
            if process.communicate() and process.returncode:
                log.seek(0)
                raise SystemExit(log.read().decode(errors="replace"))
        return time.perf_counter() - start, peak

    def ours(self, sampled: bool = False) -> tuple[float, int]:
        command = (sys.executable, "setup.py", "build_ext", "--inplace")
        return self.run(*command, sampled=sampled)

    def recipe(self) -> float:
        return self.run("sh", "-ec", RECIPE)[0]

    def configure_cmake(self) -> None:
        def flags(option: str) -> str:
            command = [sys.executable, "-m", "tf_build_ext", "flags", option]
            return subprocess.check_output(command, text=True).strip()

        headers = " ".join(f"<{line.split(chr(34))[1]}>" for line in OP.splitlines()[:3])
        mold = environments.conda("mold", "mold") / "bin"
        text = CMAKE.format(
            cflags=flags("--cflags"), libs=flags("--libs"), mold=mold, headers=headers
        )
        (self.root / "CMakeLists.txt").write_text(text)
        for folder, precompile in (("plain", "OFF"), ("precompiled", "ON")):
            self.run("cmake", "-GNinja", "-B", folder, f"-DPRECOMPILE={precompile}")
        self.run("ninja", "-C", "precompiled")


def row(case: str, theirs: Sequence[float], ours: Sequence[float]) -> list[str]:
    ratio = statistics.median(a / b for a, b in zip(theirs, ours, strict=True))
    return [case, *(f"{statistics.median(times):.2f}" for times in (theirs, ours)), f"{ratio:.1f}x"]


def range_row(case: str, theirs: Sequence[float], ours: Sequence[float]) -> list[str]:
    ratios = [a / b for a, b in zip(theirs, ours, strict=True)]
    return [case, *(f"{min(values):.1f} to {max(values):.1f}" for values in (theirs, ours, ratios))]


def first_edits(project: Project, pause: float) -> list[float]:
    """Return the times of a new project's first build and first three edits."""
    times = [project.ours()[0]]
    for _ in range(3):
        time.sleep(pause)
        project.edit()
        times.append(project.ours()[0])
    return times


def one_file(folder: Path) -> None:
    rounds = []
    for number in range(ROUNDS):
        one = Project(folder / f"one-{number}", 1)
        recipe = one.recipe()
        cold, *edits = first_edits(one, PAUSE)
        unchanged = one.ours()[0]
        one.configure_cmake()
        one.edit()
        cmakes = [one.run("ninja", "-C", name)[0] for name in ("plain", "precompiled")]
        rounds.append((recipe, cold, statistics.mean(edits), unchanged, *cmakes))
    recipes, colds, edited, unchangeds, plains, precompileds = zip(*rounds, strict=True)
    rows = [
        range_row("one file, empty cache", recipes, colds),
        range_row("the mean of the first three edits", recipes, edited),
        range_row("nothing changed", recipes, unchangeds),
    ]
    print_table(["case", "the guide's recipe, s", "ours, s", "speed-up"], rows)
    rows = [
        range_row("tuned", plains, edited),
        range_row("with precompiled headers too", precompileds, edited),
    ]
    print_table(["CMake, Ninja and mold", "an edit, s", "ours, s", "speed-up"], rows)
    hurried = first_edits(Project(folder / "hurried", 1), pause=0)
    print("With no pause, the first build and edits:", *(f"{t:.1f} s" for t in hurried), "\n")


def many_files(folder: Path) -> None:
    rounds = []
    for number in range(ROUNDS):
        eight = Project(folder / f"eight-{number}", 8)
        rounds.append((eight.recipe(), eight.ours()[0]))
    rows = [range_row("eight files, empty cache", *zip(*rounds, strict=True))]
    print_table(["case", "the guide's recipe, s", "ours, s", "speed-up"], rows)
    sampled = {n: Project(folder / f"files-{n}", n).ours(sampled=True) for n in (8, 80)}
    rows = [[str(n), f"{s:.1f}", f"{peak / 2**20:.0f}"] for n, (s, peak) in sampled.items()]
    print_table(["files, empty cache", "s", "peak memory, MB"], rows)


def import_check(folder: Path) -> None:
    """Time the check of a build in place that is up to date, with the import of its modules."""
    project = Project(folder / "imported", 10)
    project.ours()
    environ = {**os.environ, "TF_BUILD_EXT_REBUILD": "0"}
    command = [sys.executable, "-c", IMPORT_CHECK]
    runs = [subprocess.check_output(command, cwd=project.root, env=environ) for _ in range(6)][1:]
    times = [float(output) * 1000 for output in runs]
    print(f"The check at import, with 10 sources: {min(times):.1f} to {max(times):.1f} ms\n")


def scaling(folder: Path) -> None:
    """Measure what has to grow no faster than the project: a build with nothing to do, and ops."""
    rows = []
    for count in (250, 1000):
        project = Project(folder / f"sources-{count}", 0)
        for n in range(count):
            (project.root / f"op{n}.cc").write_text(C_API_OP.format(n=n))
        project.ours()
        unchanged = statistics.median(project.ours()[0] for _ in range(5))
        (project.root / "op0.cc").write_text(C_API_OP.format(n=count))
        rows.append([str(count), f"{unchanged:.2f}", f"{project.ours()[0]:.1f}"])
    print_table(["sources, with an op each", "nothing changed, s", "one op renamed, s"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parts = {part.__name__: part for part in (one_file, many_files, import_check, scaling)}
        for chosen in sys.argv[1:] or parts:
            parts[chosen](Path(scratch))
