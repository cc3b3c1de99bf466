"""Command lines for g++ and clang++ with an ELF linker."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._declare.settings import Settings
from .._declare.spec import Source
from .._digest import digest
from .._files import MARKER
from .._toolchain import Target
from .preprocessor import include_flags, macro_flags
from .steps import Step, object_path, source_step

# The stand-ins define nothing, so these would fail every link. The load check does their job.
_NO_UNDEFINED = ("-Wl,-z,defs", "-Wl,--no-undefined")


def compile_step(source: Source, target: Target, settings: Settings, folder: Path) -> Step:
    is_cxx = source.language == "c++"
    toolkit_dirs = target.cuda.toolkit.include_dirs if target.cuda else ()
    command = (
        *(target.host.cxx if is_cxx else target.host.cc),
        *([f"-std={target.tensorflow.standard}"] if is_cxx else []),
        *(["-O0", "-g"] if settings.debug else ["-O2"]),
        *("-fPIC", "-pthread", "-Wall"),
        *(["-fvisibility=hidden"] if target.spec.pybind11 else []),
        *macro_flags(target),
        *include_flags(target),
        *(f"-isystem{each}" for each in toolkit_dirs),
        *settings.cppflags,
        *(settings.cxxflags if is_cxx else settings.cflags),
        *(word for word in target.spec.extra_compile_args if _suits(word, is_cxx)),
        *("-x", source.language, "-c", as_operand(source.path)),
    )
    return source_step(source, command, target, settings.root, folder)


def as_operand(path: str) -> str:
    """Keep a file's name from being read as an option or a response file."""
    return os.path.join(os.curdir, path) if path.startswith(("-", "@")) else path


def _suits(argument: str, is_cxx: bool) -> bool:
    """One list serves C and C++ files, and a standard applies to one of them."""
    return not re.match(r"--?std=", argument) or ("++" in argument) == is_cxx


def marker_step(target: Target, folder: Path) -> Step:
    """Plan the object that marks a library as generated."""
    source = folder / "marker.c"
    command = (*target.host.cxx, "-fPIC", "-x", "c", "-c", str(source))
    output = object_path(folder, source.name, command, target)
    # An ELF note survives strip and --gc-sections.
    text = (
        '__attribute__((used, aligned(4), section(".note.tf-build-ext")))\n'
        "static const struct { int name_size, data_size, type; char name[32]; }\n"
        f'marker = {{{len(MARKER) + 1}, 4, 0, "{MARKER}"}};\n'
    )
    return Step("preparing the link", (*command, "-o", str(output)), output, files={source: text})


def stand_in_step(library: Path, target: Target, folder: Path) -> Step:
    """Plan an empty library with the soname of one of TensorFlow's.

    Linking against the real one takes GNU ld many seconds, and binds CUDA calls to the stubs that
    it exports. The load check then finds any symbol that is missing.
    """
    command = (*target.host.cxx, "-shared", "-nostdlib", f"-Wl,-soname,{library.name}")
    output = folder / f"stand-in-{digest(command, target.host.fingerprint)}" / library.name
    return Step(
        f"preparing the link to {library.name}",
        (*command, "-x", "c", os.devnull, "-o", str(output)),
        output,
    )


def link_step(
    objects: Sequence[Path],
    stand_ins: Sequence[Path],
    target: Target,
    settings: Settings,
    folder: Path,
) -> Step:
    spec, cuda = target.spec, target.cuda
    cuda_files = [*(each.path for each in cuda.libraries), *cuda.runtime] if cuda else []
    run_paths = [*spec.runtime_library_dirs, *_wheel_run_paths(target)]
    command = (
        *target.host.cxx,
        *("-shared", "-pthread"),
        *(word for word in settings.ldflags if word not in _NO_UNDEFINED),
        *map(str, objects),
        *(f"-L{each}" for each in spec.library_dirs),
        *_link_inputs(target),
        *(f"-Wl,--undefined={symbol}" for symbol in spec.export_symbols),
        *(word for path in run_paths for word in ("-Xlinker", "-rpath", "-Xlinker", path)),
        # CUDA comes first, so that at run time too it is searched before TensorFlow's stubs.
        "-Wl,--push-state,--no-as-needed",
        *map(str, [*cuda_files, *stand_ins]),
        "-Wl,--pop-state",
        *(["-ldl", "-lrt"] if cuda else []),
    )
    output = folder / f"lib-{digest(spec.name, command)}" / f"{spec.basename}.so"
    named = [each.path for each in target.link_inputs if each.path]
    return Step(
        f"linking {spec.name}",
        (*command, "-o", str(output)),
        output,
        inputs=(*objects, *stand_ins, *cuda_files, *named, *target.link_files),
    )


def _link_inputs(target: Target) -> Iterator[str]:
    for each in target.link_inputs:
        if each.whole:
            yield from ("-Wl,--push-state,--whole-archive", each.argument, "-Wl,--pop-state")
        elif each.argument not in _NO_UNDEFINED:
            yield each.argument


def _wheel_run_paths(target: Target) -> list[str]:
    """Lead to NVIDIA's wheels, for a tf.load_op_library that comes before any import."""
    if target.cuda is None:
        return []
    site_packages = "$ORIGIN" + "/.." * target.spec.name.count(".")
    major = target.cuda.toolkit.version[0]
    wheels = (
        f"cu{major}" if major >= 13 else each.path.name.partition(".")[0].removeprefix("lib")
        for each in target.cuda.libraries
    )
    return [f"{site_packages}/nvidia/{wheel}/lib" for wheel in dict.fromkeys(wheels)]
