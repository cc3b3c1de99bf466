"""Command lines that link on Linux."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._config.flags import links_tensorflow
from .._config.settings import Settings
from .._model import LibraryPlan, Target
from .._shared._nvidia_packages import library_of
from .._util.files import digest
from .._util.process import path_list
from .._util.step import Step
from .common import link_step

# These come closest to the symbol pass, which a user's script cannot run.
_BIND_VARIABLES = (
    "-Wl,-Bsymbolic",
    *("-Xlinker", f"--dynamic-list={Path(__file__).with_name('shared_symbols.list')}"),
)


def plan_link(
    objects: Sequence[Step], target: Target, settings: Settings, folder: Path
) -> LibraryPlan:
    stubs = [_stub_step(library, target, folder) for library in target.tensorflow_libraries]
    libraries = [*_cuda_files(target), *(stub.output for stub in stubs)]
    command = (*target.host.cxx, *_arguments(target, settings, objects, libraries))
    step = link_step(command, objects, libraries, target, folder)
    link = dataclasses.replace(
        step,
        depfile=step.output.with_suffix(".d"),
        search_path=tuple(map(Path, path_list(settings.environ, "LIBRARY_PATH"))),
        real_libraries=target.tensorflow.libraries,
    )
    return LibraryPlan(target, (*objects, *stubs), link)


def driver_link_flags(target: Target, settings: Settings) -> list[str]:
    """These name TensorFlow's real library, because a Makefile outlives the cache and its stubs."""
    return _arguments(target, settings, (), [*_cuda_files(target), target.tensorflow.framework])


def set_run_paths(patchelf: str, run_paths: Sequence[str]) -> list[str]:
    return [patchelf, "--set-rpath", ":".join(run_paths)]


def run_path_step(library: Path, run_paths: Sequence[str], patchelf: str) -> Step:
    """Plan a copy of a library that has only these run paths."""
    output = library.parent / "published" / library.name
    command = (*set_run_paths(patchelf, run_paths), "--output", str(output), str(library))
    return Step(f"removing this machine's folders from {library.name}", command, output, (library,))


def _stub_step(library: Path, target: Target, folder: Path) -> Step:
    """Plan an empty library with the soname of one of TensorFlow's.

    Linking against the real one takes GNU ld many seconds, and binds CUDA calls to the stubs that
    it exports. The load check then finds any symbol that is missing.
    """
    command = (*target.host.cxx, "-shared", "-nostdlib", f"-Wl,-soname,{library.name}")
    output = folder / f"stub-{digest(command, target.host.fingerprint)}" / library.name
    return Step(
        f"preparing the link to {library.name}",
        (*command, "-x", "c", os.devnull, "-o", str(output)),
        output,
    )


def _cuda_files(target: Target) -> list[Path]:
    """These come before TensorFlow's library, so that they are searched before its CUDA stubs."""
    return [*target.cuda_files, *target.cuda.runtime] if target.cuda else []


def _arguments(
    target: Target, settings: Settings, objects: Sequence[Step], libraries: Sequence[Path]
) -> list[str]:
    spec = target.spec
    run_paths = [*spec.runtime_library_dirs, *_cuda_run_paths(target)]
    return [
        *("-shared", "-pthread"),
        # Otherwise a function named like one of glibc's, such as `step`, would bind to that.
        "-Wl,-Bsymbolic-functions",
        *(_BIND_VARIABLES if target.is_for_script else ()),
        "-Wl,--build-id",  # By that the op header knows a second copy of a library.
        *(["-nostdlib++"] if target.uses_libcxx else []),  # TensorFlow exports its own copy
        *(word for word in settings.ldflags if not links_tensorflow(word)),
        *(str(step.output) for step in objects),
        *(f"-L{path}" for path in spec.library_dirs),
        *_link_inputs(target),
        *(f"-Wl,--undefined={symbol}" for symbol in spec.export_symbols),
        *(word for path in run_paths for word in _run_path_flags(path)),
        "-Wl,--push-state,--no-as-needed",
        *map(str, libraries),
        "-Wl,--pop-state",
        *(["-ldl", "-lrt"] if target.cuda else []),
        # Stub libraries define nothing, so a -z defs would fail every link. The load check does
        # its job.
        *(["-Wl,--unresolved-symbols=ignore-all"] if objects else []),
    ]


def _run_path_flags(path: str) -> list[str]:
    return ["-Xlinker", "-rpath", "-Xlinker", path] if "," in path else [f"-Wl,-rpath,{path}"]


def _link_inputs(target: Target) -> Iterator[str]:
    for link_input in target.link_inputs:
        if link_input.whole:
            yield from ("-Wl,--push-state,--whole-archive", link_input.argument, "-Wl,--pop-state")
        else:
            yield link_input.argument


def _cuda_run_paths(target: Target) -> list[str]:
    """By default these lead to NVIDIA's wheels, for a tf.load_op_library before any import."""
    if target.cuda is None or target.finds_cuda_by_run_path:
        return list(map(str, target.cuda_library_dirs))
    site_packages = "$ORIGIN" + "/.." * target.spec.depth
    major = target.cuda.toolkit.version[0]
    wheels = (f"cu{major}" if major >= 13 else library_of(path.name) for path in target.cuda_files)
    return [f"{site_packages}/nvidia/{wheel}/lib" for wheel in dict.fromkeys(wheels)]
