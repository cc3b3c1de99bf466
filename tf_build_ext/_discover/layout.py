"""Where an installed TensorFlow keeps what an op is built with, on each system."""

from __future__ import annotations

from pathlib import Path

from .._errors import BuildError

# tf.sysconfig is of no help here: on Windows it names a library that does not exist.
_LIBRARIES = {
    "linux": ["libtensorflow_framework.so.[0-9]", "libtensorflow_framework.so"],
    "darwin": ["libtensorflow_framework.[0-9].dylib", "libtensorflow_framework.so"],
    "win32": [
        "python/_pywrap_tensorflow_common.dll.if.lib",  # from 2.20
        "python/_pywrap_tensorflow_internal.lib",
    ],
}


def find_libraries(folder: Path, system: str) -> tuple[Path, Path | None]:
    """Return the library that every op links, and libtensorflow_cc if there is one."""
    if system not in _LIBRARIES:
        raise BuildError(f"Ops cannot be built on {system}.", "Use Linux, macOS or Windows.")
    for pattern in _LIBRARIES[system]:
        for framework in folder.glob(pattern):
            cc = framework.with_name(framework.name.replace("_framework", "_cc"))
            return framework, cc if cc != framework and cc.is_file() else None
    raise BuildError(
        f"The TensorFlow in {folder} has no {_LIBRARIES[system][0]} to link against.",
        "Use a build of TensorFlow that is not monolithic, such as the one on PyPI.",
    )


def find_shared_headers(include_dir: Path, prefix: Path) -> list[Path]:
    """Return the environment's include folder, if TensorFlow's headers need it.

    conda-forge's TensorFlow takes absl and protobuf from packages of their own.
    """
    shared = prefix / "include"
    needed = (
        not (include_dir / header).is_file() and (shared / header).is_file()
        for header in ("absl/base/config.h", "google/protobuf/message.h")
    )
    return [shared] if any(needed) else []


def find_stray_headers(include_dir: Path) -> list[Path]:
    """Return folders that the nightlies of 2.23 include from, and leave out of their flags."""
    patterns = ("external/protobuf+/third_party/utf8_range", "external/*+ml_dtypes_py")
    return [folder for pattern in patterns for folder in sorted(include_dir.glob(pattern))]
