"""The packages that have NVIDIA's libraries. Every message takes their names from here.

A name is never made up from a library's name, because anyone could register it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ._remedies import pip_install_command

# For each library: its wheel for CUDA 12, and its requirement for CUDA 13.
WHEELS = {
    "cublas": ("nvidia-cublas-cu12", "cuda-toolkit[cublas]"),
    "cublasLt": ("nvidia-cublas-cu12", "cuda-toolkit[cublas]"),
    "cudnn": ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13"),
    "cufft": ("nvidia-cufft-cu12", "cuda-toolkit[cufft]"),
    "cufftw": ("nvidia-cufft-cu12", "cuda-toolkit[cufft]"),
    "cufile": ("nvidia-cufile-cu12", "cuda-toolkit[cufile]"),
    "cupti": ("nvidia-cuda-cupti-cu12", "cuda-toolkit[cupti]"),
    "curand": ("nvidia-curand-cu12", "cuda-toolkit[curand]"),
    "cusolver": ("nvidia-cusolver-cu12", "cuda-toolkit[cusolver]"),
    "cusolverMg": ("nvidia-cusolver-cu12", "cuda-toolkit[cusolver]"),
    "cusparse": ("nvidia-cusparse-cu12", "cuda-toolkit[cusparse]"),
    "cusparseLt": ("nvidia-cusparselt-cu12", "nvidia-cusparselt-cu13"),
    "nccl": ("nvidia-nccl-cu12", "nvidia-nccl-cu13"),
    "nvJitLink": ("nvidia-nvjitlink-cu12", "cuda-toolkit[nvjitlink]"),
    "nvjpeg": ("nvidia-nvjpeg-cu12", "cuda-toolkit[nvjpeg]"),
    "nvrtc": ("nvidia-cuda-nvrtc-cu12", "cuda-toolkit[nvrtc]"),
}
PTXAS_WHEEL = "nvidia-cuda-nvcc-cu12"  # Despite its name, it has no nvcc.
CUDA_13_WHEELS = "cuda-toolkit[nvcc,cudart,cccl]==13.*"
CUDA_12_CONDA = ("cuda-nvcc-tools", "cuda-nvcc-impl", "cuda-cudart-dev", "cuda-version=12.9")


def wheel_for(library: str, cuda_version: Sequence[int]) -> str | None:
    """Return the requirement that brings a library such as "cufft", if NVIDIA publishes one."""
    if library not in WHEELS or tuple(cuda_version[:1]) not in ((12,), (13,)):
        return None
    wheel = WHEELS[library][cuda_version[0] - 12]
    if wheel.startswith("cuda-toolkit"):
        return f"{wheel}=={'.'.join(map(str, cuda_version[:2]))}.*"
    return wheel


def library_of(file: str) -> str:
    """Return "cufft" for libcufft.so.11."""
    return file.partition(".")[0][len("lib") :]


def toolkit_remedy(major: int, install_command: Callable[[str], str] = pip_install_command) -> str:
    """Say how to get a toolkit of this major version."""
    if major == 13:
        return f"Install a CUDA 13 toolkit: {install_command(CUDA_13_WHEELS)}"
    conda = f" or with `conda install -c conda-forge {' '.join(CUDA_12_CONDA)}`"
    return (
        f"Install a CUDA {major} toolkit, with NVIDIA's installer{conda if major == 12 else ''}, "
        "and set CUDA_HOME to its folder."
    )
