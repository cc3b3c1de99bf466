"""Usage: CUOBJDUMP IMAGE OUTPUT KERNEL. Compiles the kernel, or if it is "" lists the variables."""

import os
import subprocess
import sys
from pathlib import Path

from .module import Module
from .translate import translate

FAT_BINARY = b"\x50\xed\x55\xba"
# A GPU's integers wrap, and it fuses a product and a sum only where the PTX says so.
FLAGS = ["-std=c++17", "-O1", "-w", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off"]


def _partial(path):
    """Other processes share the folder, so a file gets its name only when it is whole."""
    return path.with_name(f"{path.name}.{os.getpid()}")


def _read_module(cuobjdump, image):
    if not image.read_bytes().startswith(FAT_BINARY):
        return Module(image.read_text())
    dump = image.with_suffix(".ptx")
    if not dump.exists():
        _partial(dump).write_bytes(subprocess.check_output([cuobjdump, "-ptx", image]))
        _partial(dump).rename(dump)
    text = dump.read_text()
    modules = sorted(map(Module, text.split("Fatbin ptx code")), key=lambda x: x.architecture)
    # Machine code that fits the GPU is run from the PTX of a later one, as TensorFlow's has to be.
    has_machine_code = "arch = sm_80\n" in text
    fitting = [module for module in modules if module.architecture <= 80]
    return modules[-1] if has_machine_code and not fitting[-1].architecture else fitting[-1]


def main(cuobjdump, image, output, kernel):
    module, output = _read_module(cuobjdump, Path(image)), Path(output)
    if not kernel:
        _partial(output).write_text(module.list_variables())
    elif not module.function(kernel):
        sys.exit(f"emulated GPU: there is no PTX for {kernel}. Build it for 8.0+PTX.")
    else:
        source = _partial(output).with_suffix(f".{os.getpid()}.cc")
        source.write_text(translate(module, kernel))
        command = ["g++", *FLAGS, "-shared", "-fPIC", f"-I{Path(__file__).parent}", source]
        subprocess.run([*command, "-o", _partial(output)], check=True)
        source.rename(output.with_suffix(".cc"))
    _partial(output).rename(output)


main(*sys.argv[1:])
