"""Builds the emulator under .envs/, and gives the variables under which a process uses it."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import filelock

from environments import ENVS

HERE = Path(__file__).parent
_PACKAGES = Path(sysconfig.get_path("purelib"))
_TENSORFLOW = _PACKAGES / "tensorflow"
_CUDA12_HEADERS = _TENSORFLOW / "include/third_party/gpus/cuda/include"
_CUDA13 = _PACKAGES / "nvidia/cu13"

# The sonames that TensorFlow and ops ask for, and how their functions' names begin.
_LIBRARIES = {
    "libcuda.so.1": "cu",
    "libcudart.so.12": "(__)?cuda",
    "libcudart.so.13": "(__)?cuda",
    "libcublas.so.12": "cublas(?!Lt)",
    "libcublasLt.so.12": "cublasLt",
    "libcudnn.so.8": "cudnn",
    "libcudnn.so.9": "cudnn",
    "libcufft.so.11": "cufft",
    "libcufft.so.12": "cufft",
    "libcusolver.so.11": "cusolver",
    "libcusparse.so.12": "cusparse",
    "libnvidia-ml.so.1": "nvml",
}
# These keep XLA from what is lacking: linked modules, timing, Triton, CUDA graphs and cuBLASLt.
# It refuses a flag that it does not know, so each has the releases that need it.
_XLA_FLAGS = {
    "--xla_gpu_force_compilation_parallelism=1": range(15, 100),
    "--xla_gpu_autotune_level=0": range(15, 100),
    "--xla_gpu_enable_triton_gemm=false": range(15, 100),
    "--xla_gpu_graph_level=0": range(15, 16),
    "--xla_gpu_enable_command_buffer=": range(16, 100),
    "--xla_gpu_gemm_rewrite_size_threshold=1000000000000": range(17, 100),
}


def environment(tensorflow="2.22", toolkit=_CUDA13):
    """Return the variables that give a process the GPUs. Its builds use a copy of this toolkit."""
    home = ENVS / "emulated-gpu"
    copy = home / "toolkits" / hashlib.sha256(bytes(toolkit)).hexdigest()[:8]
    with filelock.FileLock(f"{home}.lock"):
        _make(home, _build)
        _make(copy, lambda folder: _copy_toolkit(toolkit, folder, home))

    def first(name, *folders):
        return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(name)]))

    flags = [flag for flag, minors in _XLA_FLAGS.items() if int(tensorflow[2:]) in minors]
    return {
        "EMULATED_GPU": home,
        "PATH": first("PATH", home / "bin", copy / "xla/bin"),
        "LD_LIBRARY_PATH": first("LD_LIBRARY_PATH", home / "nvidia/emulated/lib"),
        # A generated module looks for cuFFT in NVIDIA's wheels first.
        "PYTHONPATH": first("PYTHONPATH", home),
        "CUDA_HOME": copy,
        "XLA_FLAGS": " ".join([f"--xla_gpu_cuda_data_dir={copy / 'xla'}", *flags]),
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "TF_USE_CUBLASLT": "0",
    }


def environment_for_frameworks():
    """Return the variables that give the GPUs to the CUDA 13 builds of JAX and PyTorch."""
    env = environment()
    # Both would load NVIDIA's wheels by their paths.
    folder = env["EMULATED_GPU"] / "nvidia/emulated/lib"
    names = ("libcudart.so.13", "libcudnn.so.9", "libcufft.so.12")
    return env | {
        "LD_PRELOAD": " ".join(str(folder / name) for name in names),
        "CUDA_ROOT": env["CUDA_HOME"] / "xla",  # JAX takes ptxas from there.
        "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }


def _make(folder, fill):
    """Fill the folder, unless that was done with the emulator's sources as they are."""
    sources = [*HERE.glob("*.py"), *HERE.glob("*.sh"), *HERE.glob("cuda/*"), *HERE.glob("ptx/*.*")]
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(sources)))).hexdigest()
    stamp = folder / "sources.stamp"
    if not (stamp.is_file() and stamp.read_text() == digest):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fill(folder)
        stamp.write_text(digest)


def _run(*command, source=None):
    return subprocess.run(
        command, input=source, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def _build(home):
    emulator, libraries = home / "emulator.so", home / "nvidia/emulated/lib"
    compiler = ("g++", "-std=c++17", "-O1", "-Wall", "-Werror", "-fPIC")
    for_cuda13 = home / "properties.o"
    _run(
        *compiler, f"-isystem{_CUDA13}/include", "-c", HERE / "cuda/properties.cc", "-o", for_cuda13
    )
    # One compile for all takes a third of the time. TensorFlow exports the same names.
    sources = "".join(f'#include "{path}"\n' for path in sorted(HERE.glob("cuda/*.cc")))
    linking = ("-shared", "-pthread", "-Wl,-Bsymbolic,-z,defs", for_cuda13, "-o", emulator)
    _run(*compiler, f"-isystem{_CUDA12_HEADERS}", *linking, "-xc++", "-", source=sources)

    ours, known = _functions(emulator), _functions(_TENSORFLOW / "libtensorflow_framework.so.2")
    # PyTorch loads only if it finds each function that it imports.
    known |= _functions(_CUDA13 / "lib/libcudart.so.13") | {"cudnnSetCTCLossDescriptor_v9"}

    def forward(prefix, visibility, *flags):
        names = (name for name in sorted(ours | known) if re.match(f"{prefix}[A-Z]", name))
        source = "".join(f"{'FORWARD' if x in ours else 'LACKING'}({x})\n" for x in names)
        macros = (f'-DEMULATOR="{emulator}"', f'-DVISIBILITY="{visibility}"')
        header = ("-include", HERE / "cuda/forward.h")
        _run("gcc", "-fPIC", *macros, *header, *flags, "-xc", "-", source=source)

    libraries.mkdir(parents=True)
    for soname, prefix in _LIBRARIES.items():
        linking = ("-shared", f"-Wl,-soname,{soname},--default-symver", "-o", libraries / soname)
        forward(prefix, "globl", *linking)
    forward("(__)?cuda", "hidden", "-c", "-o", home / "runtime.o")
    _run("ar", "rcs", home / "libcudart_static.a", home / "runtime.o")

    (home / "jax_plugins").mkdir()
    shutil.copy(HERE / "jax_plugin.py", home / "jax_plugins/emulated.py")
    (home / "bin").mkdir()
    shutil.copy(HERE / "nvidia-smi.sh", home / "bin/nvidia-smi")
    translate = ["env", f"PYTHONPATH={HERE.parent}", sys.executable, "-S", "-m", "emulated_gpu.ptx"]
    translate.append(str(_CUDA13 / "bin/cuobjdump"))
    (home / "translate").write_text(f'#!/bin/sh\nexec {shlex.join(translate)} "$@"\n')
    (home / "translate").chmod(0o755)


def _functions(library):
    return set(re.findall(r" T (\w+)", _run("nm", "--dynamic", "--defined-only", library)))


def _copy_toolkit(toolkit, copy, home):
    """Make a tree of links in which the static runtime and cuFFT are the emulator's."""
    _run("cp", "--recursive", "--symbolic-link", f"{toolkit}/.", copy)
    # nvcc finds the rest of its toolkit from its own real path.
    (copy / "bin/nvcc").unlink()
    shutil.copy(toolkit / "bin/nvcc", copy / "bin")
    for emulated in (home / "libcudart_static.a", *home.glob("nvidia/emulated/lib/libcufft.*")):
        for link in list(copy.rglob(emulated.name)):
            link.unlink()
            link.symlink_to(emulated)

    for_xla = copy / "xla"
    (for_xla / "bin").mkdir(parents=True)
    (for_xla / "nvvm").symlink_to(toolkit / "nvvm")
    for program in ("bin/nvlink", "bin/fatbinary"):
        (for_xla / program).symlink_to(toolkit / program)
    (for_xla / "bin/real-ptxas").symlink_to(toolkit / "bin/ptxas")
    shutil.copy(HERE / "ptxas.sh", for_xla / "bin/ptxas")
