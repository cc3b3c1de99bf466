"""Find a host compiler that nvcc accepts."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator

from .._declare.settings import Settings
from .._errors import BuildError
from .._process import capture
from .._toolchain import Cuda, dotted


def explain_too_new(failed: str, output: str, cuda: Cuda, settings: Settings) -> BuildError | None:
    """Return None unless nvcc has refused its host compiler's version."""
    if found := re.search(r"gcc versions later than (\d+) are not supported", output):
        name, newest = "g++", int(found[1])
    elif found := re.search(r"clang version must be less than (\d+)", output):
        name, newest = "clang++", int(found[1]) - 1
    else:
        return None
    fitting = [
        (version, program)
        for version, program in _installed(name, settings)
        if version <= newest and not os.path.samefile(program, cuda.host_compiler)
    ]
    return BuildError(
        f"{failed}: {cuda.host_compiler} is too new for nvcc {dotted(cuda.toolkit.version)}, which "
        f"takes {name} {newest} or earlier.",
        f"This one fits: set CUDAHOSTCXX={max(fitting, key=lambda each: each[0])[1]}"
        if fitting
        else f"Install {name} {newest} or earlier and name it in CUDAHOSTCXX, or use a newer CUDA.",
    )


def _installed(name: str, settings: Settings) -> Iterator[tuple[int, str]]:
    """Yield the major version and the path of each such compiler."""
    folders = [*map(glob.escape, settings.path.split(os.pathsep)), "/opt/rh/*/root/usr/bin"]
    for folder in filter(None, folders):
        for program in (*glob.glob(f"{folder}/{name}"), *glob.glob(f"{folder}/{name}-[0-9]*")):
            answer = capture([program, "-dumpversion"], settings.environ)
            if answer.ok and (major := re.match(r"\d+", answer.output)):
                yield int(major[0]), program
