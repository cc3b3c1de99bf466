"""What is inside a library, according to binutils and cuobjdump."""

import re
import sysconfig
from pathlib import Path

from .shell import run

CUDA13 = Path(sysconfig.get_path("purelib"), "nvidia/cu13")


def dynamic(library, tag):
    return re.findall(rf"\({tag}\).*\[(.*)\]", run("readelf", "-d", library))


def imported(library):
    """Return the undefined symbols, each with its version."""
    lines = run("nm", "--dynamic", "--undefined-only", library).splitlines()
    return [line.split()[-1] for line in lines]


def device_code(library):
    listing = run(CUDA13 / "bin/cuobjdump", "--list-elf", "--list-ptx", library)
    machine_code = re.findall(r"(sm_\w+)\.cubin", listing)
    return {*machine_code, *(f"compute_{n}" for n in re.findall(r"sm_(\w+)\.ptx", listing))}
