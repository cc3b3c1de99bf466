"""Find and load CUDA's shared libraries."""

from __future__ import annotations

import ctypes
import glob
import os
import re
import sys
from collections.abc import Iterator, Sequence

from ._nvidia_packages import library_of, wheel_for
from ._remedies import pip_install_command


def load_cuda_libraries(
    sonames: Sequence[str], recorded_dirs: Sequence[str], cuda_version: Sequence[int] = ()
) -> None:
    """Load each library, so that the dynamic linker has it when the op library asks for it."""
    for soname in sonames:
        problem = "was not found"
        for path in _paths(soname, recorded_dirs, cuda_version):
            try:
                ctypes.CDLL(path)
                break
            except OSError as error:
                if path != soname:
                    problem = f"does not load ({error})"
        else:
            raise OSError(f"{soname} {problem}. {_remedy(soname, cuda_version)}")


def _remedy(soname: str, cuda_version: Sequence[int]) -> str:
    if library_of(soname) == "cuda":
        return "It comes with NVIDIA's driver: install that."
    wheel = wheel_for(library_of(soname), cuda_version)
    if wheel is None:
        return "Install the CUDA toolkit that has this file, or add its folder to LD_LIBRARY_PATH."
    return f"Add its folder to LD_LIBRARY_PATH, or install it:\n  {pip_install_command(wheel)}"


def _paths(soname: str, recorded_dirs: Sequence[str], cuda_version: Sequence[int]) -> Iterator[str]:
    prefix = glob.escape(sys.prefix)
    homes = [glob.escape(os.environ[n]) for n in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(n)]
    patterns = [f"{glob.escape(entry)}/nvidia/*/lib" for entry in sys.path if entry]
    patterns += [f"{prefix}/lib", f"{prefix}/targets/*/lib", *map(glob.escape, recorded_dirs)]
    for home in (*homes, "/usr/local/cuda*", "/opt/cuda"):
        patterns += [f"{home}/lib64", f"{home}/lib", f"{home}/targets/*/lib"]
    for pattern in patterns:
        for path in sorted(glob.glob(f"{pattern}/{soname}")):
            # Some sonames, such as libcurand.so.10, are the same in several major versions.
            # TensorFlow would get the wrong copy too, because a process loads a soname once.
            folder = os.path.dirname(path)
            majors = cuda_majors(folder) if cuda_version and folder not in recorded_dirs else ()
            if not majors or cuda_version[0] in majors:
                yield path
    yield soname


def cuda_majors(folder: str) -> set[int]:
    """Return the major versions of CUDA that a folder of libraries belongs to, if it shows them."""
    component = os.path.dirname(folder)
    nvidia, name = os.path.split(component)
    # From CUDA 13 the wheels share the folder cu13. Before, the version is in a wheel's name.
    wheels = glob.glob(f"{glob.escape(f'{nvidia}_{name}')}_cu[0-9]*.dist-info")
    runtimes = glob.glob(f"{glob.escape(folder)}/libcudart.so.*")
    names = "\n".join(map(os.path.basename, [component, *wheels, *runtimes]))
    pattern = r"(?:^cu|^cuda-|_cu|^libcudart\.so\.)(\d\d)\b"
    return {int(major) for major in re.findall(pattern, names, re.MULTILINE)}
