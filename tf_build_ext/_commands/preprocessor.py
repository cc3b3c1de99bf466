"""The macros and include folders that every compiler gets."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from .._config.settings import Settings
from .._model import PUBLIC_HEADERS, Target


def macro_flags(target: Target, settings: Settings) -> list[str]:
    """Return one -D or -U for each macro. The user's definitions override the defaults."""
    version = target.tensorflow.version
    major, minor, patch, suffix = re.findall(r"(\d+)\.(\d+)\.(\d+)(.*)", version)[0]
    macros: dict[str, str | None] = {
        **dict(target.tensorflow.macros),
        # Debug builds need this too, because TensorFlow's inline code must match its library.
        "NDEBUG": None,
        # The headers no longer define these from 2.20 on.
        "TF_MAJOR_VERSION": major,
        "TF_MINOR_VERSION": minor,
        "TF_PATCH_VERSION": patch,
        "TF_VERSION_SUFFIX": f'"{suffix}"',
        **({"GOOGLE_CUDA": "1"} if target.cuda else {}),
        **({"TFOP_SEPARATE_RUNTIME": None} if target.includes_op_header else {}),
        **({"TFOP_CHECK_BOUNDS": None} if settings.debug or settings.sanitize else {}),
        **dict(target.overlay.macros),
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
    """Return the folders to include as system headers, apart from the CUDA toolkit's."""
    libraries = target.cuda.libraries if target.cuda else ()
    folders = [
        *target.system_include_dirs,
        *target.overlay.first,
        *target.tensorflow.include_dirs,
        *(library.include_dir for library in libraries if library.include_dir),
        *target.overlay.last,
        PUBLIC_HEADERS,
    ]
    return list(dict.fromkeys(map(target.relocated, folders)))


def include_flags(target: Target) -> list[str]:
    return [
        *(f"-I{folder}" for folder in target.spec.include_dirs),
        *(f"-isystem{folder}" for folder in system_include_dirs(target)),
    ]


def prefix_map_flags(target: Target, settings: Settings, folder: Path) -> list[str]:
    return prefix_maps(machine_folders(target, settings, folder))


def machine_folders(target: Target, settings: Settings, folder: Path) -> dict[str, str]:
    """Map each folder that must not appear in a published library, as in __FILE__, to a name."""
    if not settings.publish:
        return {}
    folders: list[str | Path] = [
        *target.spec.include_dirs,
        *(os.path.dirname(source.path) for source in target.sources),
        *system_include_dirs(target),
        *(target.cuda.toolkit.include_dirs if target.cuda else ()),
        *([target.cuda.toolkit.root] if target.cuda else ()),
    ]
    return {str(folder): "build", **short_names(folders, settings.root)}


def short_names(folders: Iterable[str | Path], root: Path) -> dict[str, str]:
    """Return a name for each absolute folder that is the same on every machine."""
    outside = (
        str(path) for path in folders if os.path.isabs(path) and not Path(path).is_relative_to(root)
    )
    return {**dict.fromkeys(outside, "include"), str(root): "."}


def prefix_maps(names: Mapping[str, str]) -> list[str]:
    # The compiler uses the last map that matches, so the longest path goes last.
    return [f"-ffile-prefix-map={path}={names[path]}" for path in sorted(names, key=len)]
