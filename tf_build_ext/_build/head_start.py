"""Compile the op header's runtime while an empty cache waits for TensorFlow's flags."""

import contextlib
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent import futures
from pathlib import Path

from .._commands.plan import runtime_step
from .._config.portable import includes_op_header
from .._config.settings import Settings
from .._model import BuildRequest, Interpreter, Target, TensorFlow
from .._toolchain.host import find_host_compiler
from .._toolchain.target import with_settings
from .._util.cache import entries
from .._util.runner import prepare
from .execute import Executor

# What the runtime's command takes from each release on Linux. If the real one differs, the build's
# own step has another command, and so does not use this object.
_USUAL = TensorFlow(
    interpreter=Interpreter("", {}, "", "", (), None),
    version="",
    cxx11_abi=1,
    include_dirs=(),
    macros=(("_GLIBCXX_USE_CXX11_ABI", "1"),),
    standard="c++17",
    framework=Path(),
    cc=None,
    cuda_version=None,
    capabilities=(),
    fingerprint="",
)


@contextlib.contextmanager
def compiling_runtime(
    requests: Sequence[BuildRequest], settings: Settings, cache: Path, header_root: Path
) -> Iterator[None]:
    """The build's own step then waits for the shared object, and reports any error."""
    is_known = any(entries(cache, "tensorflow"))
    if is_known or sys.platform != "linux" or settings.jobs == 1 or settings.force:
        yield
        return
    cancel = threading.Event()

    def compile_first(folder: Path) -> None:
        specs = (with_settings(request.spec, settings) for request in requests)
        spec = next((spec for spec in specs if includes_op_header(spec, settings.root)), None)
        if spec and not (spec.wants_cuda or spec.has_cuda_sources):
            host = find_host_compiler(settings)
            target = Target(spec, _USUAL, host, includes_op_header=True, header_root=header_root)
            if (step := runtime_step(target, settings, folder)).is_shared:
                prepare(step)
                Executor(folder, settings, cache).execute(step, cancel)

    with tempfile.TemporaryDirectory() as folder, futures.ThreadPoolExecutor(1) as pool:
        pool.submit(compile_first, Path(folder))
        try:
            yield
        finally:
            cancel.set()
