"""Choose the GPU architectures to compile for."""

from collections.abc import Sequence

from .._config.architectures import Architecture, ArchitectureChoice, architectures_in_flags, merge
from .._config.settings import Settings
from .._config.spec import Spec
from .._model import TensorFlow, Toolkit, dotted
from .._shared._gpus import find_gpus
from .._util import log
from .._util.errors import BuildError

# Blackwell is newer than TensorFlow's list. PTX would run on it only with a driver as new as the
# toolkit, so it gets machine code.
_RECENT_GPUS = (100, 120)


def choose_architectures(
    spec: Spec, settings: Settings, tensorflow: TensorFlow, toolkit: Toolkit
) -> tuple[Architecture, ...]:
    if not spec.has_cuda_sources:
        return ()
    choice = settings.architectures or spec.cuda_archs
    # nvcc builds these too, so the manifest has to know of them.
    flagged = architectures_in_flags([*settings.cudaflags, *spec.extra_nvcc_args])
    if flagged:
        listed = merge([*flagged, *(choice.listed if choice else ())])
        choice = ArchitectureChoice(listed, native=bool(choice and choice.native))
    if choice is None:
        gpus = [] if settings.publish else _supported_gpus(settings, toolkit)
        recent = [capability for capability in _RECENT_GPUS if capability in toolkit.capabilities]
        usual = [*tensorflow.capabilities, *recent] if tensorflow.capabilities else []
        return (
            nearest_supported(gpus, toolkit.capabilities)
            or nearest_supported(usual, toolkit.capabilities)
            or (Architecture(toolkit.capabilities[0], ptx=True),)
        )

    known = f"This nvcc knows {', '.join(f'sm_{number}' for number in toolkit.capabilities)}."
    for architecture in choice.listed:
        if architecture.capability not in toolkit.capabilities:
            raise BuildError(
                f"{spec.name}: nvcc {dotted(toolkit.version)} does not know the architecture "
                f"sm_{architecture.code}.",
                f"{known} Change cuda_archs or TF_CUDA_COMPUTE_CAPABILITIES, or use another nvcc.",
            )
    if not choice.native:
        return choice.listed
    native = nearest_supported(_supported_gpus(settings, toolkit), toolkit.capabilities)
    if not native:
        raise BuildError(
            f'{spec.name}: the architecture "native" needs a GPU that nvcc supports, and '
            "nvidia-smi shows none.",
            f"Name the architectures in TF_CUDA_COMPUTE_CAPABILITIES. {known}",
        )
    return merge([*choice.listed, *native])


def _supported_gpus(settings: Settings, toolkit: Toolkit) -> list[int]:
    """Return the visible GPUs, except those that are too old for the toolkit."""
    gpus, oldest = [gpu.capability for gpu in find_gpus(settings.environ)], toolkit.capabilities[0]
    if too_old := sorted({gpu for gpu in gpus if gpu < oldest}):
        log.notice(
            f"nvcc {dotted(toolkit.version)} starts at sm_{oldest}, so the op will not run on this "
            f"machine's sm_{too_old[0]}. For that GPU, set CUDA_HOME to an older toolkit."
        )
    return [gpu for gpu in gpus if gpu >= oldest]


def nearest_supported(wanted: Sequence[int], supported: Sequence[int]) -> tuple[Architecture, ...]:
    """Cover the wanted capabilities as far as an nvcc can, with PTX for the newest."""
    chosen = []
    for capability in wanted:
        if older := [number for number in supported if number <= capability]:
            chosen.append(Architecture(max(older), ptx=max(older) // 10 != capability // 10))
        elif min(supported) // 10 == capability // 10:
            # Code for 7.0 would also have run on 7.5, which is the oldest that CUDA 13 supports.
            chosen.append(Architecture(min(supported)))
    if chosen:
        chosen.append(Architecture(max(chosen).capability, ptx=True))
    return merge(chosen)
