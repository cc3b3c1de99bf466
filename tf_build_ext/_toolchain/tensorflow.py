"""Ask an installed TensorFlow how to build against it."""

import re
from pathlib import Path
from typing import Any

from .._config.portable import OLDEST_TENSORFLOW
from .._model import HEADERS, Interpreter, TensorFlow
from .._shared._absl import absl_namespace
from .._shared._file_state import state_of
from .._shared._manifest import release
from .._util.errors import BuildError
from .._util.files import cached_json, digest
from . import probes

# tf.sysconfig is of no help here: on Windows it names a library that does not exist.
_LIBRARIES = {
    "linux": ["libtensorflow_framework.so.[0-9]", "libtensorflow_framework.so"],
    "darwin": ["libtensorflow_framework.[0-9].dylib", "libtensorflow_framework.so"],
    "win32": [
        "python/_pywrap_tensorflow_common.dll.if.lib",  # from 2.20
        "python/_pywrap_tensorflow_internal.lib",
    ],
}


def describe_tensorflow(interpreter: Interpreter, cache: Path) -> TensorFlow:
    """Describe the interpreter's TensorFlow. It is asked once for each installation."""
    folder = interpreter.tensorflow_dir
    assert folder is not None
    # 1.15 keeps its libraries in tensorflow_core.
    files = [folder / "__init__.py", *sorted(folder.parent.glob(f"{folder.name}*/libtensorflow_*"))]
    fingerprint = digest(folder, [state_of(file).signature for file in files])
    reported = cached_json(
        cache / "tensorflow" / digest(folder) / "reported.json",
        fingerprint,
        lambda: _ask(interpreter),
    )
    flags: list[str] = reported["compile_flags"]
    include_dirs = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
    macros = [flag[2:].partition("=") for flag in flags if flag.startswith("-D")]
    standards = [flag.partition("=")[2] for flag in flags if flag.lstrip("-").startswith("std=")]
    usual_standard = "c++17" if release(reported["version"]) >= (2, 10) else "c++14"
    cuda_version, capabilities = _cuda_config(include_dirs[0], reported)
    if reported["version"].startswith("2.19.") and cuda_version:
        include_dirs.append(HEADERS / "llvm_shims")
    include_dirs += find_shared_headers(include_dirs[0], Path(interpreter.prefix))
    include_dirs += find_unlisted_headers(include_dirs[0])
    framework, cc = find_libraries(Path(reported["library_dir"]), interpreter.system)
    runs_op_header = release(reported["version"]) >= release(OLDEST_TENSORFLOW)
    return TensorFlow(
        interpreter=interpreter,
        version=reported["version"],
        cxx11_abi=reported["cxx11_abi"],
        include_dirs=tuple(include_dirs),
        macros=tuple((name, value if equals else None) for name, equals, value in macros),
        standard=standards[-1] if standards else usual_standard,
        framework=framework,
        cc=cc,
        cuda_version=cuda_version,
        capabilities=capabilities,
        fingerprint=fingerprint,
        has_libcxx=interpreter.system == "linux" and "-stdlib=libc++" in flags,
        absl=absl_namespace(include_dirs),
        op_names=reported["op_names"] if runs_op_header else (),
    )


def _ask(interpreter: Interpreter) -> dict[str, Any]:
    answer = probes.Probe(interpreter.executable, interpreter.environ, "describe").ask_tensorflow()
    if "imported" not in answer.values:
        raise import_failure(f"The TensorFlow in {interpreter.tensorflow_dir}", interpreter, answer)
    return answer.values


def import_failure(name: str, interpreter: Interpreter, answer: probes.ProbeResult) -> BuildError:
    return BuildError(
        f"{name} cannot be imported: Python {answer.result.ending}.\n{answer.result.tail(4)}",
        f'Reinstall it, until `{interpreter.executable} -c "import tensorflow"` works.',
    )


def _cuda_config(
    include_dir: Path, reported: dict[str, Any]
) -> tuple[tuple[int, int] | None, tuple[int, ...]]:
    """Return the CUDA version and capabilities. New TensorFlows have them only in a header."""
    header = include_dir / "third_party/gpus/cuda/cuda_config.h"
    text = header.read_text("utf-8") if header.is_file() else ""
    version = re.search(r'#define TF_CUDA_VERSION "(\d+)\.?(\d*)', text) or re.match(
        r"(\d+)\.(\d+)", reported["cuda_version"]
    )
    if version is None or not reported["is_cuda_build"]:
        return None, ()
    listed = "".join(re.findall(r"#define TF_CUDA_COMPUTE_CAPABILITIES(.*)", text))
    return (int(version[1]), int(version[2] or 0)), tuple(map(int, re.findall(r"\d+", listed)))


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


def find_unlisted_headers(include_dir: Path) -> list[Path]:
    """Return folders that the nightlies of 2.23 include from, and leave out of their flags."""
    patterns = ("external/protobuf+/third_party/utf8_range", "external/*+ml_dtypes_py")
    return [folder for pattern in patterns for folder in sorted(include_dir.glob(pattern))]
