"""Describe this machine's GPUs and driver without starting CUDA.

Once CUDA has started, a program can neither fork nor change CUDA_VISIBLE_DEVICES.
"""

from __future__ import annotations

import ctypes
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

# The Linux driver series that came with each CUDA version, from NVIDIA's release notes.
_DRIVERS: dict[tuple[int, ...], int] = {
    (12, 0): 525,
    (12, 1): 530,
    (12, 2): 535,
    (12, 3): 545,
    (12, 4): 550,
    (12, 5): 555,
    (12, 6): 560,
    (12, 8): 570,
    (12, 9): 575,
    (13, 0): 580,
    (13, 1): 590,
}


class Gpu(NamedTuple):
    uuid: str
    capability: int  # 80 for 8.0
    driver: str  # such as 580.65.06, or empty if it is unknown


def find_gpus(environ: Mapping[str, str]) -> list[Gpu]:
    """Return each GPU that CUDA may show to a process with these variables."""
    program = shutil.which("nvidia-smi", path=environ.get("PATH"))
    if program is None:
        return []
    query = [program, "--query-gpu=index,uuid,compute_cap,driver_version", "--format=csv,noheader"]
    try:
        output = subprocess.run(
            query, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=10
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    rows = re.findall(r"^\d+, (\S+), (\d+)\.(\d)\b(?:, (\d[\d.]*))?", output, re.MULTILINE)
    gpus = [Gpu(uuid, int(major + minor), driver) for uuid, major, minor, driver in rows]
    if "CUDA_VISIBLE_DEVICES" not in environ:
        return gpus
    in_bus_order = environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    visible: set[Gpu] = set()
    for word in environ["CUDA_VISIBLE_DEVICES"].split(","):
        named = _named_by(word.strip(), gpus, in_bus_order)
        if not named:  # CUDA ignores everything from the first invalid entry on.
            break
        visible.update(named)
    return [gpu for gpu in gpus if gpu in visible]


def _named_by(word: str, gpus: Sequence[Gpu], in_bus_order: bool) -> Sequence[Gpu]:
    """Return the GPUs that an entry of CUDA_VISIBLE_DEVICES can stand for."""
    if word.isdecimal() and int(word) < len(gpus):
        # nvidia-smi counts in bus order. CUDA by default puts the fastest first, by its own rule.
        return [gpus[int(word)]] if in_bus_order else gpus
    if word.startswith("MIG-"):
        # Only the older spelling, MIG-GPU-uuid/1/0, names the GPU that the instance is part of.
        return [gpu for gpu in gpus if word.startswith(f"MIG-{gpu.uuid}/")] or gpus
    return [gpu for gpu in gpus if word.startswith("GPU-") and gpu.uuid.startswith(word)]


def driver_supports(gpu: Gpu, cuda_version: tuple[int, ...]) -> bool:
    """Tell whether the driver is as new as this CUDA version. An unknown driver counts as new."""
    # The library comes first: NVIDIA's compatibility package makes it newer than the kernel's part.
    supported = _libcuda_version()
    if supported:
        return supported >= cuda_version
    needed = (series for version, series in _DRIVERS.items() if version <= cuda_version)
    return not gpu.driver or int(gpu.driver.partition(".")[0]) >= max(needed, default=0)


def driver_for(cuda_version: tuple[int, ...]) -> str:
    """Name the oldest driver that supports this CUDA version."""
    series = _DRIVERS.get(cuda_version)
    if series is None:
        return f"a driver for CUDA {'.'.join(map(str, cuda_version))}"
    return f"driver {series} or later"


def _libcuda_version() -> tuple[int, int] | None:
    version = ctypes.c_int()
    try:
        # Unlike most calls, this one works before cuInit.
        failed = ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except (OSError, AttributeError):
        return None
    return None if failed else (version.value // 1000, version.value % 1000 // 10)
