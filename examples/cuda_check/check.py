"""Run the examples' CUDA kernels against plain references, and time them, without TensorFlow."""

from __future__ import annotations

import argparse
import importlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
HEADERS = HERE.parents[1] / "tf_build_ext/include"
EXAMPLES = ["zero_out", "bilinear_fft", "sparse_conv"]
NVCC = os.environ.get("CUDACXX") or os.path.join(
    os.path.join(home, "bin") if (home := os.environ.get("CUDA_HOME")) else "", "nvcc"
)


def nvcc(*arguments: str | Path) -> None:
    flags = shlex.split(os.environ.get("CUDAFLAGS", ""))
    if subprocess.run([NVCC, *flags, *arguments]).returncode:
        raise SystemExit("nvcc failed")


def link_flags(name: str) -> list[str]:
    """NVIDIA's wheels have no lib64, which nvcc expects, and no libcufft.so link."""
    steps = subprocess.getoutput(f"{shlex.quote(NVCC)} --dryrun -E -x cu /dev/null")
    if not (include := re.search(r'INCLUDES="-I([^"]*)"', steps)):
        raise SystemExit(f"{NVCC} does not run. Put nvcc on PATH, or set CUDA_HOME.\n{steps}")
    folder = Path(include[1], "../lib").resolve()
    cufft = next((f"-Xlinker={file}" for file in folder.glob("libcufft.so.*")), "-lcufft")
    return [
        f"-L{folder}",
        f"-Xlinker=-rpath={folder}",
        *([cufft] if name == "bilinear_fft" else []),
    ]


def build(name: str, sources: list[Path], on_gpu: bool, output: Path) -> None:
    linking = [*link_flags(name), *(["-shared"] if output.suffix else [])]
    default = "native" if on_gpu else "sm_80"
    architecture = f"-arch={os.environ.get('CUDA_ARCH', default)}"
    flags = ["-std=c++17", "-O2", architecture, "--expt-relaxed-constexpr", "-DGOOGLE_CUDA=1"]
    flags += ["-Xcompiler=-fPIC,-fopenmp-simd", "-DTFOP_SEPARATE_RUNTIME"]
    flags += [f"-I{HERE.parent / name / 'csrc'}", f"-I{HEADERS}"]
    objects = [f"{output}-{index}.o" for index in range(len(sources))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda source, to: nvcc(*flags, "-c", source, "-o", to), sources, objects))
    nvcc(architecture, *objects, *linking, "-o", output)


def check(name: str, on_gpu: bool, work: Path) -> bool:
    sources = HERE.parent / name / "csrc"
    if name == "zero_out":  # A classic op has no handler, so a program calls its kernel.
        build(name, [HERE / "zero_out.cu", *sources.glob("*.cu")], on_gpu, work / name)
        if on_gpu:
            return subprocess.run([work / name]).returncode == 0
        print("compiled and linked, but not run: this check needs a GPU", flush=True)
        return True
    files = [*sources.glob("*.cu"), *sources.glob("*.cc"), HEADERS / "tf_build_ext/runtimes/all.cc"]
    build(name, files, on_gpu, work / f"{name}.so")
    # JAX is imported only here, because zero_out's check does without it.
    library = importlib.import_module("jax_library").Library(work / f"{name}.so", on_gpu)
    cases = importlib.import_module(f"{name}_cases")
    cases.compare(library)
    cases.measure(library)
    print(f"checks: {library.passed} ok, {library.failed} wrong", flush=True)
    return bool(library.passed and not library.failed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="build it all, but run the CPU kernels")
    parser.add_argument("examples", nargs="*", metavar="EXAMPLE", help=", ".join(EXAMPLES))
    chosen = parser.parse_args()
    if unknown := set(chosen.examples) - set(EXAMPLES):
        parser.error(f"there is no example {unknown.pop()}. Name one of {', '.join(EXAMPLES)}.")
    results = []
    with tempfile.TemporaryDirectory() as work:
        for name in chosen.examples or EXAMPLES:
            print(f"== {name}", flush=True)
            results.append(check(name, not chosen.cpu, Path(work)))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
