"""The macros and include folders that every compiler gets."""

from __future__ import annotations

import re
from pathlib import Path

from .._toolchain import Target


def macro_flags(target: Target) -> list[str]:
    """Return one -D or -U for each macro. The user's word is the last."""
    major, minor, patch, suffix = re.findall(r"(\d+)\.(\d+)\.(\d+)(.*)", target.tensorflow.version)[
        0
    ]
    macros: dict[str, str | None] = {
        **dict(target.tensorflow.macros),
        # In a debug build too: TensorFlow's inline code has to agree with its library.
        "NDEBUG": None,
        # The headers no longer define these from 2.20 on.
        "TF_MAJOR_VERSION": major,
        "TF_MINOR_VERSION": minor,
        "TF_PATCH_VERSION": patch,
        "TF_VERSION_SUFFIX": f'"{suffix}"',
        **({"GOOGLE_CUDA": "1"} if target.cuda else {}),
        **dict(target.spec.define_macros),
    }
    undefined = target.spec.undef_macros
    return [
        *(
            f"-D{name}" if value is None else f"-D{name}={value}"
            for name, value in macros.items()
            if name not in undefined
        ),
        *(f"-U{name}" for name in undefined),
    ]


def system_include_dirs(target: Target) -> list[Path]:
    """Return the folders whose headers print no warnings, apart from the toolkit's own."""
    libraries = target.cuda.libraries if target.cuda else ()
    folders = [
        *target.system_include_dirs,
        *target.tensorflow.include_dirs,
        *(library.include_dir for library in libraries if library.include_dir),
    ]
    return list(dict.fromkeys(folders))


def include_flags(target: Target) -> list[str]:
    system = system_include_dirs(target)
    return [
        *(f"-I{folder}" for folder in target.spec.include_dirs),
        *(f"-isystem{folder}" for folder in system),
    ]
