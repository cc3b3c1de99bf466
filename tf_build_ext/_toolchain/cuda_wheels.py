"""Decide whether the backend asks the installer for NVIDIA's compiler."""

import platform
import sys
from collections.abc import Iterable, Sequence

from .._config.settings import Settings
from .._config.spec import Spec
from .._model import Interpreter
from .._shared._gpus import Gpu, driver_supports, find_gpus
from .._shared._nvidia_packages import CUDA_13_WHEELS, wheel_for
from .._shipped._cuda import OLDEST_GPU
from .toolkits import places


def runs_cuda_13(gpus: Iterable[Gpu]) -> bool:
    return all(gpu.capability >= OLDEST_GPU[13] and driver_supports(gpu, (13, 0)) for gpu in gpus)


def cuda_requirements(
    specs: Sequence[Spec], settings: Settings, interpreter: Interpreter
) -> list[str]:
    """Return the wheels of CUDA 13 if there is no toolkit, and the GPUs here can run its code.

    A published wheel is for other machines, whose drivers are unknown.
    """
    wanting = [
        spec
        for spec in specs
        if spec.wants_cuda and (spec.cuda == "required" or settings.need_cuda is not False)
    ]
    is_supported = sys.platform == "linux" and platform.machine() == "x86_64"
    if not (wanting and is_supported) or settings.publish or settings.nvcc:
        return []
    if any(programs for _, programs in places(settings, interpreter)):
        return []
    gpus = find_gpus(settings.environ)
    if not (gpus and runs_cuda_13(gpus)):
        return []
    libraries = (wheel_for(name, (13,)) for spec in wanting for name in spec.cuda_libraries)
    return [CUDA_13_WHEELS, *dict.fromkeys(filter(None, libraries))]
