"""What macOS adds to a compile, and the command line of Apple's linker."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from .._config.flags import links_tensorflow
from .._config.settings import Settings
from .._model import LibraryPlan, Target, dotted
from .._util.step import Step
from .common import link_step

OLDEST_MACOS = (12, 0)  # TensorFlow's own libraries need this version.


def target_flags(target: Target, settings: Settings) -> list[str]:
    if target.tensorflow.system != "darwin":
        return []
    oldest = dotted(max(OLDEST_MACOS, settings.deployment_target))
    return ["-arch", target.tensorflow.interpreter.machine, f"-mmacosx-version-min={oldest}"]


def plan_link(
    objects: Sequence[Step], target: Target, settings: Settings, folder: Path
) -> LibraryPlan:
    command = (*target.host.cxx, *driver_link_flags(target, settings, objects))
    link = link_step(command, objects, target.tensorflow_libraries, target, folder)
    return LibraryPlan(target, tuple(objects), link)


def driver_link_flags(
    target: Target, settings: Settings, objects: Sequence[Step] = ()
) -> list[str]:
    spec = target.spec
    site_packages = "$ORIGIN" + "/.." * spec.name.count(".")
    to_tensorflow = [f"{site_packages}/tensorflow"] if target.tensorflow_libraries else []
    run_paths = [*spec.runtime_library_dirs, *to_tensorflow]
    return [
        "-dynamiclib",
        *target_flags(target, settings),
        # The default install name would be the output's path in the cache.
        f"-Wl,-install_name,@rpath/{spec.basename}.so",
        *(word for word in settings.ldflags if not links_tensorflow(word)),
        *(str(step.output) for step in objects),
        *(f"-L{path}" for path in spec.library_dirs),
        *_link_inputs(target),
        *(f"-Wl,-u,_{symbol}" for symbol in spec.export_symbols),
        *(word for path in run_paths for word in _for_linker("-rpath", _from_loader(path))),
        # These go by path, because this linker has no -l: and the files' names have versions.
        *map(str, target.tensorflow_libraries),
        "-Wl,-headerpad_max_install_names",
        # Python's symbols come from the process.
        *(["-Wl,-undefined,dynamic_lookup"] if spec.pybind11 else []),
    ]


def _link_inputs(target: Target) -> Iterator[str]:
    for item in target.link_inputs:
        yield from _for_linker("-force_load", str(item.path)) if item.whole else [item.argument]


def _from_loader(path: str) -> str:
    return path.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", "@loader_path")


def _for_linker(option: str, value: str) -> list[str]:
    return ["-Xlinker", option, "-Xlinker", value]
