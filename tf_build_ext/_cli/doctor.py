"""tf-build-ext doctor"""

import argparse
import logging
import os
import sys
from collections.abc import Callable
from typing import TypeVar

from .._build.session import Session
from .._config.options import parse_spec
from .._model import BuildRequest, Cuda, HostCompiler, TensorFlow, dotted
from .._shared._gpus import find_gpus
from .._toolchain.cuda import find_cuda
from .._toolchain.host import find_host_compiler
from .._util.errors import BuildError, disk_errors
from .._util.files import digest, write_files
from .._util.step import StepFailed
from .options import add_python

LOG_LEVEL = logging.ERROR
_T = TypeVar("_T")
_TRIALS = {
    "trial": ("trial.cc", b"#include <string>\nstd::string Trial() { return {}; }\n"),
    "CUDA trial": ("trial.cu", b"__global__ void Kernel() {}\n"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It exits with status 1 only if not even a CPU op can be built."
    add_python(parser)


def run(arguments: argparse.Namespace, session: Session) -> None:
    settings = session.settings
    _row("Python", f"{sys.version.split()[0]} at {sys.executable}")
    cache = _check("cache", lambda: session.cache, str)
    tensorflows = cache and _check("TensorFlow", lambda: session.tensorflows, _tensorflows)
    host = _check(
        "compiler", lambda: session.host if tensorflows else find_host_compiler(settings), _compiler
    )
    gpus = find_gpus(os.environ)
    _row("GPUs", ", ".join(f"sm_{gpu.capability}" for gpu in gpus) or "none that nvidia-smi shows")
    if gpus and gpus[0].driver:
        _row("driver", gpus[0].driver)
    if not (host and tensorflows and _trial(session, "trial")):
        raise BuildError("No op can be built here until that is fixed.")

    def cuda_with(*libraries: str) -> Cuda:
        spec = parse_spec("op", ["trial.cu"], {"cuda_libraries": libraries})
        return find_cuda(spec, settings, tensorflows[0], host, session.cache)

    if settings.need_cuda is False:
        _row("CUDA", "not used, because TF_NEED_CUDA=0")
    elif _check("CUDA", cuda_with, _cuda):
        _check("cuFFT", lambda: cuda_with("cufft"), lambda cuda: str(cuda.libraries[0].path))
        _trial(session, "CUDA trial")


def _check(label: str, find: Callable[[], _T], describe: Callable[[_T], str]) -> _T | None:
    try:
        with disk_errors():
            found = find()
    except BuildError as error:
        if isinstance(error.__cause__, StepFailed):
            print(error.__cause__.result.output.rstrip(), file=sys.stderr)
        _row(label, f"problem: {error}")
        return None
    _row(label, describe(found))
    return found


def _row(label: str, text: str) -> None:
    print(f"{label:12}" + text.replace("\n", "\n" + " " * 12), flush=True)


def _trial(session: Session, label: str) -> bool:
    """Build and load a small library, because a compiler that is found may still not work."""
    name, text = _TRIALS[label]
    source = session.cache / "scripts" / digest("doctor") / name
    spec = parse_spec("trial", [source], {"cuda": "required" if name.endswith(".cu") else "off"})

    def build() -> bool:
        write_files({source: text})
        session.override(force=True)
        with session.build([BuildRequest(spec, source.parent)], workspace=digest("doctor")):
            return True

    return bool(_check(label, build, lambda _: "builds and loads"))


def _compiler(host: HostCompiler) -> str:
    return f"{host.label} at {' '.join(host.cxx)}"


def _tensorflows(tensorflows: list[TensorFlow]) -> str:
    return "\n".join(
        f"{tf.version} at {tf.interpreter.tensorflow_dir}\n{tf.standard}, C++11 ABI "
        f"{tf.cxx11_abi}, CUDA {dotted(tf.cuda_version) if tf.cuda_version else 'none'}"
        for tf in tensorflows
    )


def _cuda(cuda: Cuda) -> str:
    return (
        f"{dotted(cuda.toolkit.version)} at {cuda.toolkit.root}\nfor {', '.join(cuda.code_names)}"
    )
